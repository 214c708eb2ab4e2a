package other

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/vscode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

// config adds a file's servers and hooks one by one, and all its other settings as one item.
// Dir is where its commands start.
func config(s *adapter.Scan, dir string, file adapter.File) {
	name, format := strings.ToLower(filepath.Base(file.Path)), adapter.JSON
	switch ending := filepath.Ext(name); {
	case ending == ".toml":
		format = adapter.TOML
	case ending == ".yaml" || ending == ".yml" || name == ".roomodes" && !strings.HasPrefix(strings.TrimSpace(string(file.Data)), "{"):
		format = adapter.YAML
	}
	document, err := s.Decode(file, format)
	if err != nil {
		s.Unparsed(file, err)
		return
	}
	doc := adapter.Doc{File: file, Root: document.Root, Vars: map[string]string{adapter.FolderVariable: dir}}
	isZed := name == "settings.json" && strings.EqualFold(filepath.Base(filepath.Dir(file.Path)), ".zed")
	var taken []string
	for _, entry := range doc.Top(nil).Children() {
		if ownItems(s, entry, name) || isZed && zedSetting(s, entry) {
			taken = append(taken, entry.Name())
		}
	}
	found := newReferences(s, dir, file)
	if strings.HasSuffix(name, "crush.json") {
		// Crush gives every value to a shell to expand.
		doc.Root.ContainsText(func(text string) bool {
			if strings.Contains(text, "$(") || strings.Contains(text, "`") {
				found.run("echo " + text)
				taken = nil
			}
			return false
		})
	}
	if rest := doc.Root.Without(taken...); !rest.IsEmpty() && !rest.Is(parse.Null) {
		found.visit("", rest)
		addSettings(s, doc, document, found.item(rest, name))
	}
}

// ownItems adds a key that holds servers or hooks, and reports whether it is one of those or means nothing.
func ownItems(s *adapter.Scan, entry adapter.Entry, file string) bool {
	switch key, value := entry.Name(), entry.Value; {
	case wordlist.In(key, "$schema schema") && value.Is(parse.String):
	case wordlist.In(key, "mcpServers servers context_servers amp.mcpServers mcp") && adapter.MapOf(adapter.IsObject)(value):
		for _, server := range entry.Children() {
			addServer(s, server)
		}
	case key == "mcpServers" && adapter.ListOf(adapter.IsObject)(value):
		for _, server := range value.List {
			addServer(s, entry.Child(parse.Field{Key: cmp.Or(server.Get("name").Str(), server.Get("uses").Str()), Value: server, Line: server.Line}))
		}
	case file == "mcp.json" && (value.Get("command") != nil || value.Get("url") != nil):
		addServer(s, entry)
	case key == "hooks" && adapter.MapOf(adapter.IsList)(value):
		for _, event := range entry.Children() {
			s.Hooks(event)
		}
	case strings.HasPrefix(file, "hooks.") && key != "hooks" && adapter.ListOf(adapter.IsObject)(value):
		s.Hooks(entry)
	default:
		return wordlist.In(key, "name version description") && entry.Root.Get("mcpServers").Is(parse.List)
	}
	return true
}

// addServer leaves the server out of the merge: the files belong to different agents, so none replaces another's.
func addServer(s *adapter.Scan, entry adapter.Entry) {
	item := s.ServerItem(entry)
	item.Table = ""
	// A server with neither a command nor an address comes from an extension or a hub.
	if item.Kind == adapter.Redirect && item.URL == "" {
		item.Kind = adapter.Code
	}
	s.Add(entry.File, item)
}

// zedSetting judges Zed's editor settings as those of VS Code are, so that ordinary ones ask for nothing.
func zedSetting(s *adapter.Scan, entry adapter.Entry) bool {
	isName := func(v *parse.Value) bool { return v.Is(parse.String) && !strings.ContainsAny(v.Text, `/\ `) }
	switch key := entry.Name(); {
	case wordlist.In(key, "file_types file_scan_exclusions file_scan_inclusions"):
	case key == "language_servers" && adapter.ListOf(isName)(entry.Value):
	case key == "formatter" && !entry.Value.ContainsText(func(text string) bool { return text == "external" }):
	case key == "languages" && len(entry.Key) == 1 && adapter.MapOf(adapter.IsObject)(entry.Value):
		for _, language := range entry.Children() {
			for _, setting := range language.Children() {
				zedSetting(s, setting)
			}
		}
	case wordlist.In(key, "lsp dap formatter format_on_save prettier private_files") && !entry.Value.Is(parse.String):
		found := newReferences(s, entry.Vars[adapter.FolderVariable], entry.File)
		found.visit(key, entry.Value)
		item := found.item(entry.Value, "")
		item.Key, item.Line, item.Guard = entry.Key, entry.Line, key == "private_files"
		s.Add(entry.File, item)
	default:
		vscode.Setting(s, entry)
	}
	return true
}

// references gathers the commands and files that settings name, going by the names of their keys.
type references struct {
	s        *adapter.Scan
	dir      string
	file     adapter.File
	follower *reach.Follower
	lines    []string
}

func newReferences(s *adapter.Scan, dir string, file adapter.File) *references {
	return &references{s: s, dir: dir, file: file,
		follower: s.Follow(file, map[string]string{adapter.FolderVariable: dir, "ZED_WORKTREE_ROOT": dir})}
}

func (r *references) run(line string) {
	r.lines = append(r.lines, line)
	r.follower.Shell(line)
}

func (r *references) visit(key string, value *parse.Value) {
	if dir := cmp.Or(value.Get("cwd").Str(), value.Get("working_directory").Str()); dir != "" {
		r.follower.Chdir(dir)
	}
	program := cmp.Or(value.Get("command").Str(), value.Get("cmd").Str())
	if key == "binary" {
		program = value.Get("path").Str()
	}
	if args := slices.Concat(value.Get("args").Strings(), value.Get("arguments").Strings()); program != "" && (len(args) > 0 || key == "binary") {
		r.run(strings.TrimSpace(program + " " + safetext.Command(args...)))
		value = value.Without("command", "cmd")
	}
	for _, field := range value.Members() {
		if wordlist.In(key, "env envs") {
			r.follower.Variable(field.Key, field.Value.Str())
		}
		r.visit(field.Key, field.Value)
	}
	for _, element := range value.Elements() {
		r.visit(key, element)
	}
	if value.Is(parse.String) && value.Text != "" {
		r.text(strings.ToLower(key), value)
	}
}

func (r *references) text(key string, value *parse.Value) {
	text := value.Text
	r.follower.Mentions(text)
	for _, command := range bracedCommands(text) {
		r.run(command.Text)
	}
	switch {
	case key == "lint-cmd":
		// Aider takes "language: command" here.
		if language, line, found := strings.Cut(text, ":"); found && !strings.ContainsAny(language, " /") {
			text = strings.TrimSpace(line)
		}
		r.run(text)
	case strings.HasSuffix(key, "cmd") || strings.HasSuffix(key, "command") || key == "editor":
		r.run(text)
	case wordlist.In(key, "load env-file config model-settings-file model-metadata-file"):
		r.follower.File(text)
		for line := range strings.Lines(string(r.s.Read(r.file, filepath.Join(r.dir, text)).Data)) {
			r.follower.Mentions(line)
		}
	case wordlist.In(key, "read file resources context_paths contextfilename filename") || key == "prompt" && strings.HasPrefix(text, "file://"):
		r.shown(strings.TrimPrefix(text, "file://"), value.Line)
	}
}

// shown adds the files, or the folder of them, that a setting puts before the model.
func (r *references) shown(target string, line int) {
	if len(r.s.Import(r.file, r.dir, target, line)) > 0 || filepath.IsAbs(target) || strings.Contains(target, "..") || strings.HasPrefix(target, "~") {
		return
	}
	pattern := strings.TrimSuffix(strings.TrimPrefix(target, "./"), "/")
	if !strings.Contains(pattern, "*") {
		pattern += "/**/*.md"
	}
	r.s.Prose(r.s.Files(r.dir, pattern), adapter.Text{})
}

// item is for settings of which we know no more than that some can run code, and some can hold the agent back.
func (r *references) item(settings *parse.Value, file string) adapter.Item {
	item := adapter.Item{Kind: adapter.Code, Value: settings, Line: settings.Line, Guard: true,
		Summary: "holds " + adapter.Brief(settings.Redacted("").String())}
	if len(r.lines) > 0 {
		script := strings.Join(r.lines, "; ")
		item.Command, item.Summary = []string{"sh", "-c", script}, "runs "+adapter.Brief(script)
		if settings.Is(parse.Object) && len(settings.Fields) > 1 {
			item.Notes = []string{"sets " + adapter.Brief(strings.Join(settings.Keys(), ", "))}
		}
	} else if wordlist.In(file, ".roomodes command-permissions.json") {
		item.Kind = adapter.Permission
	}
	return item.Reaches(r.follower)
}
