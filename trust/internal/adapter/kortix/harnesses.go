package kortix

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const (
	legacyDir = ".kortix/opencode"
	// remote is why no pin can be enforced.
	remote = "Kortix fetches it in its own sandbox"
)

// harnesses adds the config folders of both harnesses. Besides the one that is chosen today, the other
// candidates count for what they loosen.
func (r *reader) harnesses(root *parse.Value) {
	var older []string
	for _, runtime := range root.Get("runtimes").Members() {
		older = append(older, safePath(runtime.Value.Get("config_dir").Str()))
	}
	configured, chosen := safePath(root.Get("opencode", "config_dir").Str()), false
	for _, dir := range slices.Concat([]string{configured, "harnesses/opencode", legacyDir}, older) {
		if dir == "" {
			continue
		}
		for _, folder := range r.Folders(r.Root, dir) {
			if chosen || configured != "" && dir != configured || dir != configured && len(r.Below(folder, "opencode.json", "opencode.jsonc")) == 0 {
				folder = folder.Doubted(adapter.Sometimes)
			}
			chosen = chosen || folder.Doubt == 0
			opencode.ConfigFolder(r.Scan, folder)
			r.bunInstall(folder)
		}
	}
	for _, dir := range slices.Concat([]string{safePath(root.Get("pi", "config_dir").Str()), "harnesses/pi", ".kortix/pi"}, older) {
		if dir != "" {
			for _, folder := range r.Folders(r.Root, dir) {
				r.pi(folder)
			}
		}
	}
}

// extensionFolder adds the folder that the manifest's own config_dir names. Its layout is not documented, so it counts whole.
func (r *reader) extensionFolder(root *parse.Value) {
	dir := strings.TrimSpace(root.Get("config_dir").Str())
	if dir == "" {
		return
	}
	for _, folder := range r.Folders(r.Root, path.Clean(dir)) {
		r.ScriptFolder(folder, "extension folder "+r.Name(folder.Path), adapter.RolePlugin)
	}
}

// bunInstall adds what the install at boot runs. Unlike OpenCode's own, it runs scripts.
func (r *reader) bunInstall(folder adapter.File) {
	for _, file := range r.Below(folder, "bun.lock", "bun.lockb", "bunfig.toml") {
		follower := r.Follow(file, nil)
		follower.Chdir(folder.Path)
		if filepath.Ext(file.Path) == ".toml" {
			follower.Mentions(string(file.Data))
		}
		r.Add(file, adapter.Item{Kind: adapter.Code, Summary: "decides which packages are installed at boot", Covers: r.Whole(file)}.Reaches(follower))
	}
	for _, file := range r.Below(folder, "package.json") {
		doc, ok := r.Parse(file, adapter.Dialect{})
		if !ok {
			continue
		}
		for _, script := range doc.Root.Get("scripts").Members() {
			if strings.HasSuffix(script.Key, "install") || strings.HasSuffix(script.Key, "prepare") {
				follower := r.Follow(file, nil)
				follower.Chdir(folder.Path)
				follower.Shell(script.Value.Str())
				r.Add(file, adapter.Item{Kind: adapter.Code, Key: []string{"scripts", script.Key}, Value: script.Value, Line: script.Line, Title: script.Key + " script",
					Command: []string{"sh", "-c", script.Value.Str()}, Summary: "runs " + adapter.Brief(script.Value.Str())}.Reaches(follower))
			}
		}
	}
}

func (r *reader) pi(folder adapter.File) {
	r.Load(r.Below(folder, "settings.json"), adapter.Dialect{}, piSettings)
	for _, extensions := range r.Folders(folder.Path, "extensions") {
		for _, found := range r.ViewOf(extensions).Find(extensions.Path, "*") {
			if file := r.Read(extensions, found.Path); r.Usable(file) && !reach.IsByproduct(file.File) {
				follower, name := r.Follow(file, nil), filepath.Base(file.Path)
				module(r.Scan, file, follower, file.Path)
				r.Add(file, adapter.Item{Kind: adapter.Code, Role: adapter.RolePlugin, Name: name, Title: fmt.Sprintf("pi extension %q", name),
					Summary: "runs inside the agent"}.Reaches(follower))
			}
		}
	}
	skills(r.Scan, r.Below(folder, "skills/**/SKILL.md"))
	r.Prose(r.Below(folder, "*.md", "prompts/**/*.md", "skills/*.md"), adapter.Text{})
}

// piSettings knows only what loads code or changes looks. Several of pi's other settings name commands.
var piSettings = &adapter.Table{Name: "kortix pi", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("packages extensions", adapter.IsList, packages),
		adapter.Custom("skills prompts", adapter.IsStrings, packages),
		adapter.Custom("shellPath shellCommandPrefix npmCommand", nil, (*adapter.Scan).Command),
		adapter.Additive("defaultProvider defaultModel enabledModels", adapter.Redirect, nil),
		adapter.Cosmetic("theme defaultThinkingLevel hideThinkingBlock quietStartup compaction retry", nil),
	}
}}

// module covers a file or a package folder in the repository.
func module(s *adapter.Scan, from adapter.File, follower *reach.Follower, path string) {
	// All that a pattern can match lies below its first wildcard.
	if at := strings.IndexAny(path[min(len(s.Root), len(path)):], "*?[{"); at >= 0 {
		path = filepath.Dir(path[:len(s.Root)+at] + "x")
	}
	follower.Code(path)
	if target := s.ViewOf(from).Stat(path); target.State == snapshot.Folder && target.Real != s.Root {
		opencode.Package(s, from, follower, path)
	}
}

// packages adds each of a list of pi packages.
func packages(s *adapter.Scan, list adapter.Entry) {
	for _, value := range list.Value.Elements() {
		source := cmp.Or(value.Str(), value.Get("source").Str())
		name := source
		if launch, ok := lockfile.Plugin(strings.TrimPrefix(source, "npm:")); ok && strings.HasPrefix(source, "npm:") {
			name = cmp.Or(launch.Name, source)
		}
		extension(s, list.Child(parse.Field{Key: name, Value: value, Line: value.Line}), "pi package", source)
	}
}

// extension adds code that runs inside the agent. Each source is npm:NAME@VERSION, a git address or a path.
func extension(s *adapter.Scan, entry adapter.Entry, noun string, sources ...string) {
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, nil)
	item.Role, item.Name, item.Title = adapter.RolePlugin, entry.Name(), fmt.Sprintf("%s %q", noun, adapter.Brief(entry.Name()))
	item.Summary = "runs " + adapter.Brief(strings.Join(sources, ", ")) + " inside the agent"
	for _, source := range sources {
		spec, isPackage := strings.CutPrefix(source, "npm:")
		if launch, ok := lockfile.Plugin(spec); ok && (isPackage || strings.Contains(source, ":")) {
			launch.Bypass = remote
			follower.Launch(launch)
		} else if strings.EqualFold(filepath.Ext(entry.Path), ".json") {
			module(s, entry.File, follower, filepath.Join(filepath.Dir(entry.Path), source))
		} else {
			module(s, entry.File, follower, filepath.Join(s.Root, source))
		}
	}
	s.Add(entry.File, item.Reaches(follower))
}

// built adds a sandbox template or an app, which Kortix builds and runs.
func built(s *adapter.Scan, entry adapter.Entry, noun string) {
	value := entry.Value
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, nil)
	item.Title, item.Summary = fmt.Sprintf("%s %q", noun, entry.Name()), "is built and run from "+entry.Shown()
	if len(entry.Key) == 1 {
		item.Title, item.Summary = "choice of "+noun, "is set to "+entry.Shown()
	}
	dir := filepath.Join(s.Root, value.Get("path").Str())
	follower.Chdir(s.Root)
	follower.Chdir(dir)
	if image := value.Get("image").Str(); image != "" {
		for _, launch := range lockfile.Launches([]string{"docker", "run", image}) {
			launch.Bypass = remote
			follower.Launch(launch)
		}
	}
	if value.Get("dockerfile") != nil || value.Get("path") != nil || value.Get("type").Str() == "dockerfile" {
		for _, base := range slices.Compact([]string{s.Root, dir}) {
			dockerfile := s.Read(entry.File, filepath.Join(base, cmp.Or(value.Get("dockerfile").Str(), "Dockerfile")))
			if base == dir || value.Get("dockerfile") != nil {
				follower.File(dockerfile.Path)
				follower.Mentions(string(dockerfile.Data))
			}
		}
		if dir == s.Root {
			follower.Note("its build can read the whole repository, which is not covered")
		} else {
			opencode.Package(s, entry.File, follower, dir)
		}
	}
	commands := []*parse.Value{value.Get("install_command"), value.Get("build_command"), value.Get("deploy", "release_command")}
	for _, process := range value.Get("processes").Members() {
		commands = append(commands, process.Value)
	}
	for _, command := range append(commands, value.Get("entrypoint"), value.Get("command")) {
		if command.Is(parse.List) {
			item.Command = command.Strings()
			follower.Argv(item.Command)
		} else if command.Str() != "" {
			item.Command = []string{"sh", "-c", command.Text}
			follower.Shell(command.Text)
		}
	}
	if secrets := value.Get("secrets"); secrets != nil {
		item.Notes = []string{"is given the secrets " + adapter.Brief(strings.Join(append(secrets.Keys(), secrets.Strings()...), ", "))}
	}
	s.Add(entry.File, item.Reaches(follower))
}
