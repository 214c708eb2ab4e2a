package opencode

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// plugins adds each entry of a list: a spec, [spec, options] or {package, options}.
func plugins(s *adapter.Scan, list adapter.Entry) {
	if s.OfUser && !s.ReadsExtensions() {
		return
	}
	for _, value := range list.Value.Elements() {
		spec := cmp.Or(value.Str(), value.Get("package").Str())
		if len(value.Elements()) > 0 {
			spec = value.List[0].Str()
		}
		follower := s.FollowExtension(list.File, nil)
		name, summary := load(s, list.File, follower, spec)
		entry := list.Child(parse.Field{Key: name, Value: value, Line: value.Line})
		item := entry.Item(adapter.Code)
		item.Role, item.Name, item.Title, item.Summary = adapter.RolePlugin, name, fmt.Sprintf("plugin %q", adapter.Brief(name)), summary
		if !value.Is(parse.String) {
			item.Notes = []string{"is given as " + entry.Shown()}
			value.ContainsText(func(text string) bool { follower.Mentions(text); return false })
		}
		s.Add(list.File, item.Reaches(follower))
	}
}

// load follows a spec that names a package or a path. It returns a name that outlasts versions, and a summary.
func load(s *adapter.Scan, from adapter.File, follower *reach.Follower, spec string) (name, summary string) {
	if launch, isPackage := lockfile.Plugin(spec); isPackage {
		follower.Launch(launch)
		if launch.Ecosystem != lockfile.NPM {
			follower.Mentions(spec[strings.LastIndexByte(spec, ':')+1:])
		}
		return cmp.Or(launch.Name, spec), "installs " + adapter.Brief(spec) + " and runs it inside the agent"
	}
	path := pathOf(s, filepath.Dir(from.Path), spec)
	target := s.ViewOf(from).Stat(path)
	if target.State == snapshot.Outside && len(target.Links) == 0 {
		follower.Note("it is outside the workspace, and is not covered")
	}
	follower.Code(path)
	// A folder that holds the whole project is a plugin only as far as its entry point reaches.
	if target.State == snapshot.Folder && !userdir.Within(target.Real, s.Start) {
		Package(s, from, follower, path)
	}
	if target.State == snapshot.Regular {
		entryBeside(s, from, follower, filepath.Dir(path))
	}
	moduleSettings(s, from, follower, path)
	return spec, "runs " + adapter.Brief(spec) + " inside the agent"
}

// pathOf returns what a path or a file address in dir names.
func pathOf(s *adapter.Scan, dir, spec string) string {
	path := strings.TrimPrefix(spec, "file:")
	if address, err := url.Parse(spec); err == nil && strings.HasPrefix(spec, "file://") {
		if path = address.Path; filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
			path = path[1:]
		}
	}
	return loader{Scan: s}.locate(dir, path)
}

// Package covers a folder of code, but for the packages that were installed into it on this machine.
func Package(s *adapter.Scan, from adapter.File, follower *reach.Follower, dir string) {
	for _, child := range s.ViewOf(from).Find(dir, "*") {
		switch name := filepath.Base(child.Path); {
		case name == ".git" || name == "node_modules" && len(child.Links) == 0 && s.Untracked(child.Real):
		case child.State == snapshot.Folder:
			follower.Tree(child.Path)
		case !reach.IsByproduct(child.File):
			follower.Script(s.Read(from, child.Path).File)
		}
	}
}

// module adds a file that the agent imports because of where it lies.
func (l loader) module(file adapter.File, noun string, role adapter.Role, summary string) {
	follower, name := l.Follow(file, nil), filepath.Base(file.Path)
	follower.Script(file.File)
	if noun == "plugin" {
		entryBeside(l.Scan, file, follower, filepath.Dir(file.Path))
	}
	moduleSettings(l.Scan, file, follower, filepath.Dir(file.Path))
	l.Add(file, adapter.Item{Kind: adapter.Code, Role: role, Name: name, Title: fmt.Sprintf("%s %q", noun, name), Summary: summary}.Reaches(follower))
}

// entryBeside covers the entry point of a package.json in a plugin file's folder, which both programs import in place
// of that file.
func entryBeside(s *adapter.Scan, from adapter.File, follower *reach.Follower, dir string) {
	file := s.Read(from, filepath.Join(dir, "package.json"))
	if file.State == snapshot.Absent {
		return
	}
	document, err := s.Decode(file, adapter.JSON)
	if err != nil {
		follower.File(file.Path)
		return
	}
	entries := overlay(only(document.Root, "main"), only(document.Root.Get("exports"), "./server ./tui"))
	if entries.IsEmpty() {
		return
	}
	follower.Part(file.File, "plugin entry", entries.AppendJSON(nil, true))
	eachString(adapter.Entry{Value: entries}, func(entry adapter.Entry) {
		follower.Code(pathOf(s, dir, strings.TrimSpace(entry.Value.Text)))
	})
}

// moduleSettings covers the import aliases that hold in dir. Both programs run on Bun, where an alias in
// tsconfig.json can turn the import of a package into the import of any file.
func moduleSettings(s *adapter.Scan, from adapter.File, follower *reach.Follower, dir string) {
	const maxExtends = 8
	view := s.ViewOf(from)
	for ; userdir.Within(view.Bound, dir); dir = filepath.Dir(dir) {
		for _, name := range []string{"tsconfig.json", "jsconfig.json"} {
			file := s.Read(from, filepath.Join(dir, name))
			for hops := 0; file.State == snapshot.Regular && hops < maxExtends; hops++ {
				document, err := s.Decode(file, adapter.JSON)
				if err != nil {
					follower.File(file.Path)
					break
				}
				aliases(follower, file, document.Root.Get("compilerOptions"))
				parent := document.Root.Get("extends").Str()
				file = s.Read(from, filepath.Join(filepath.Dir(file.Path), strings.TrimSuffix(parent, ".json")+".json"))
			}
		}
		// The user's view has no bound.
		if dir == view.Bound || dir == filepath.Dir(dir) {
			break
		}
	}
}

func aliases(follower *reach.Follower, file adapter.File, options *parse.Value) {
	if options = only(options, "baseUrl paths"); options.IsEmpty() {
		return
	}
	follower.Part(file.File, "aliases", options.AppendJSON(nil, true))
	for _, alias := range options.Get("paths").Members() {
		for _, target := range alias.Value.Strings() {
			if !strings.Contains(target, "*") {
				follower.Code(filepath.Join(filepath.Dir(file.Path), options.Get("baseUrl").Str(), target))
			}
		}
	}
}

// providerLists are the parts of a provider that can be compared.
var providerLists = &adapter.Table{Name: "opencode provider lists", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Limiting("provider.*.whitelist", adapter.Redirect, adapter.Replace).Shaped(literal(adapter.IsStrings)),
		adapter.Guarding("provider.*.blacklist", adapter.Redirect, adapter.Replace).Shaped(literal(adapter.IsStrings)),
	}
}}

// bundledProviders are the provider packages that both programs carry, and so never install.
const bundledProviders = `alibaba amazon-bedrock amazon-bedrock/mantle anthropic azure cerebras cohere deepinfra gateway github-copilot
	google google-vertex google-vertex/anthropic groq mistral openai openai-compatible perplexity togetherai vercel xai
	@openrouter/ai-sdk-provider gitlab-ai-provider venice-ai-sdk-provider`

func isBundled(spec string) bool {
	name, scoped := strings.CutPrefix(spec, "@ai-sdk/")
	return wordlist.In(name, bundledProviders) && scoped != strings.HasSuffix(name, "-provider")
}

func provider(s *adapter.Scan, entry adapter.Entry) {
	if entry.Key[0] == "provider" {
		lists := entry
		lists.Table, lists.Value = providerLists, only(entry.Value, "whitelist blacklist")
		s.Apply(lists)
		entry.Value = entry.Value.Without("whitelist", "blacklist")
	}
	if entry.Value.IsEmpty() {
		return
	}
	item, follower := entry.Item(adapter.Redirect), s.Follow(entry.File, nil)
	item.Table, item.Title = providerTable, fmt.Sprintf("provider %q", entry.Name())
	if s.OfUser {
		// What matters is that the user has credentials here for a project to inherit, not what they are.
		item.Value = parse.NewList(append(entry.Value.Keys(), entry.Value.Get("options").Keys()...)...)
		s.Add(entry.File, item)
		return
	}
	if address := cmp.Or(entry.Value.Get("options", "baseURL").Str(), entry.Value.Get("api").Str()); address != "" {
		item.Summary = "sends your prompts, and any key that you have for it, to " + adapter.Brief(address)
		if names := append(adapter.VariablesIn(entry.Value.String()), entry.Value.Get("env").Strings()...); len(names) > 0 {
			item.Notes = []string{"is given your " + adapter.Brief(strings.Join(names, ", "))}
		}
	}
	specs := []string{entry.Value.Get("npm").Str(), entry.Value.Get("api", "package").Str()}
	for _, model := range entry.Value.Get("models").Members() {
		specs = append(specs, model.Value.Get("provider", "npm").Str(), model.Value.Get("api", "package").Str())
	}
	slices.Sort(specs)
	for _, spec := range slices.Compact(specs) {
		if spec != "" && !isBundled(spec) {
			_, summary := load(s, entry.File, follower, spec)
			item.Kind, item.Role, item.Name, item.Notes = adapter.Code, adapter.RolePlugin, entry.Name(), append(item.Notes, summary)
		}
	}
	s.Add(entry.File, item.Reaches(follower))
}
