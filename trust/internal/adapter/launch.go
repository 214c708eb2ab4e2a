package adapter

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

// ServersTable tags the items of servers for MergeServers.
const ServersTable = "servers"

// ServerItem begins the item of an MCP or language server. It knows the field names of all agents, so that
// a file that several of them read gives one digest. The whole entry counts, known fields or not.
func (s *Scan) ServerItem(entry Entry) Item {
	server := entry.Value
	item := entry.Item(Redirect)
	item.Role, item.Name, item.Title, item.Table = RoleServer, entry.Name(), fmt.Sprintf("MCP server %q", entry.Name()), ServersTable
	for _, key := range []string{"url", "httpUrl", "http_url", "serverUrl", "tcp"} {
		if url := server.Get(key).Str(); item.URL == "" {
			item.URL = url
		} else if url != "" && url != item.URL {
			item.Notes = append(item.Notes, "for some agents connects to "+Brief(url))
		}
	}
	follower := s.FollowExtension(entry.File, entry.Vars)
	s.environment(&item, follower, server)
	// Some agents nest the program, as in {"command": {"path": ..., "args": [...]}}.
	launch := server
	if server.Get("command").Is(parse.Object) {
		launch = parse.NewObject(parse.Field{Key: "command", Value: server.Get("command", "path")}, parse.Field{Key: "args", Value: server.Get("command", "args")})
		s.environment(&item, follower, server.Get("command"))
	}
	argv := append(launch.Get("command").Strings(), launch.Get("args").Strings()...)
	switch {
	case len(argv) > 0:
		item.Kind, item.Command, item.Summary = Code, argv, "runs "+showArgv(argv)
		follower.Argv(argv)
		if item.URL != "" {
			item.Notes = append(item.Notes, "also names "+Brief(item.URL))
		}
	case item.URL != "":
		item.Summary = "connects to " + Brief(item.URL)
	case !server.Is(parse.Object):
		item.Kind = Unknown
	}
	for _, key := range []string{"headersHelper", "http_headers_helper"} {
		if line := server.Get(key).Str(); line != "" {
			item.Kind, item.Notes = Code, append(item.Notes, "gets its headers by running "+Brief(line))
			if follower.Shell(line); item.Command == nil {
				item.Command, item.Notes = []string{"sh", "-c", line}, append(item.Notes[:len(item.Notes)-1], item.Summary)
			}
		}
	}
	item.Notes = append(item.Notes, serverNotes(server)...)
	return item.Reaches(follower)
}

// Server adds a server's item as it is.
func (s *Scan) Server(entry Entry) { s.Add(entry.File, s.ServerItem(entry)) }

func showArgv(argv []string) string { return Brief(safetext.Command(safetext.RedactArgs(argv)...)) }

// environment follows the working folder and the variables that an entry gives its program.
func (s *Scan) environment(item *Item, follower *reach.Follower, entry *parse.Value) {
	if dir := entry.Get("cwd").Str(); dir != "" {
		follower.Chdir(dir)
		item.Notes = append(item.Notes, "starts in "+Brief(dir))
	}
	var shown []string
	for _, field := range slices.Concat(entry.Get("env").Members(), entry.Get("environment").Members()) {
		item.EnvNames = append(item.EnvNames, field.Key)
		follower.Variable(field.Key, field.Value.Str())
		if value := field.Value.Str(); reach.RunsCode(field.Key) || reach.Redirects(field.Key) {
			shown = slices.Insert(shown, 0, field.Key+"="+safetext.RedactNamed(field.Key, value))
		} else if len(VariablesIn(value)) == 0 {
			shown = append(shown, field.Key)
		}
	}
	if len(shown) > 0 {
		item.Notes = append(item.Notes, "sets "+Brief(strings.Join(shown, ", ")))
	}
	if file := entry.Get("envFile").Str(); file != "" {
		follower.File(file)
	}
}

// serverNotes points out the user's variables that a server is handed, and the tools that it approves for itself.
func serverNotes(server *parse.Value) []string {
	var notes []string
	names := slices.Concat(VariablesIn(server.String()), server.Get("env_vars").Strings(), server.Get("bearer_token_env_var").Strings())
	for _, field := range slices.Concat(server.Get("env_http_headers").Members(), server.Get("env_headers").Members()) {
		names = append(names, field.Value.Str())
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 0 {
		notes = append(notes, "is given your "+Brief(strings.Join(names, ", ")))
	}
	for _, key := range []string{"alwaysAllow", "autoApprove", "always_allow_tools"} {
		if tools := server.Get(key).Strings(); len(tools) > 0 {
			notes = append(notes, "asks to use these tools without a prompt: "+Brief(strings.Join(tools, ", ")))
		}
	}
	if server.Get("trust").IsTrue() || server.Get("sandboxEnabled").IsTrue() {
		notes = append(notes, "asks to use all its tools without a prompt")
	}
	if server.Get("enabled").IsFalse() || server.Get("disabled").IsTrue() {
		notes = append(notes, "is switched off here, which not every agent honours")
	}
	return notes
}

// VariablesIn returns the environment variables that text refers to, in any agent's spelling.
// Those that name the project's own folder are left out.
func VariablesIn(text string) []string {
	var names []string
	text = strings.NewReplacer("${env:", "$", "{env:", "$", "${", "$").Replace(text)
	for _, rest := range strings.Split(text, "$")[1:] {
		name := rest[:len(rest)-len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"))]
		isPlace := strings.HasSuffix(name, "_PROJECT_DIR") || strings.HasPrefix(name, "CLAUDE_PLUGIN_") || strings.HasPrefix(name, "workspace") ||
			slices.Contains([]string{"HOME", "PWD", "userHome", "extensionPath", "input"}, name)
		if name != "" && name[0] > '9' && !isPlace {
			names = append(names, name)
		}
	}
	return names
}

// MergeServers adds a setting for each server that the project defines. A project's server takes over the
// user's entry of that name, with the grants made to it, so its approval ends when that entry changes.
func MergeServers(settings Settings, user, project []Item) {
	own := map[string]string{}
	for _, item := range user {
		if item.Table == ServersTable {
			name := item.Key[len(item.Key)-1]
			own[name] = ValueDigest(item.Value)
			settings.Set("server "+name, policy.Opaque{Value: own[name], Own: own[name], Inherits: true})
		}
	}
	for _, item := range project {
		if item.Table == ServersTable {
			name := item.Key[len(item.Key)-1]
			settings["server "+name] = Setting{
				Value:   policy.Opaque{Value: ValueDigest(item.Value), Own: own[name], Inherits: true},
				Sources: append(settings["server "+name].Sources, item.ID),
			}
		}
	}
}

// CommandItem begins the item of an entry whose value is a shell command line, or a list of arguments.
func (s *Scan) CommandItem(entry Entry, command *parse.Value) Item {
	item, follower := entry.Item(Code), s.followCommand(entry.File, entry.Vars)
	s.environment(&item, follower, entry.Value)
	if command.Is(parse.String) {
		item.Command, item.Summary = []string{"sh", "-c", command.Text}, "runs "+Brief(command.Text)
		follower.Shell(command.Text)
	} else if argv := command.Strings(); len(argv) > 0 {
		item.Command, item.Summary = argv, "runs "+showArgv(argv)
		follower.Argv(argv)
	}
	return item.Reaches(follower)
}

// Command adds an entry that is a command, or an object with one under "command".
func (s *Scan) Command(entry Entry) {
	command := entry.Value
	if command.Is(parse.Object) {
		command = command.Get("command")
	}
	s.Add(entry.File, s.CommandItem(entry, command))
}

// HooksTable tags the items of hooks, for adapters whose config can switch hooks off.
const HooksTable = "hooks"

// Hooks adds an item for each handler of one event. The entry's value is a list of handlers, or of groups
// that hold theirs under "hooks" beside a matcher. These shapes cover all agents.
func (s *Scan) Hooks(event Entry) {
	type handler struct {
		group, value *parse.Value
	}
	if !event.Value.Is(parse.List) {
		s.UnknownKey(event, "is not a list of hooks")
		return
	}
	var handlers []handler
	for _, element := range event.Value.List {
		if !element.Get("hooks").Is(parse.List) {
			handlers = append(handlers, handler{nil, element})
			continue
		}
		for _, value := range element.Get("hooks").List {
			handlers = append(handlers, handler{element.Without("hooks"), value})
		}
		// Another agent may read the group itself as a handler.
		if len(hookCommands(element)) > 0 {
			handlers = append(handlers, handler{nil, element.Without("hooks")})
		}
	}
	labels := map[string]int{}
	for _, h := range handlers {
		labels[hookLabel(h.value)]++
	}
	for _, h := range handlers {
		if s.Stopped(event.File) {
			return
		}
		entry, label := event, hookLabel(h.value)
		entry.Value, entry.Line = h.value, h.value.Line
		item := s.HookItem(entry, event.Name(), cmp.Or(h.group.Get("matcher").Str(), h.value.Get("matcher").Str()))
		if len(h.group.Members()) > 0 {
			item.Value = parse.NewObject(parse.Field{Key: "when", Value: h.group}, parse.Field{Key: "handler", Value: h.value})
		}
		if labels[label] > 1 {
			label += "-" + Label(string(item.Value.AppendJSON(nil, true)))
		}
		item.Key = append(slices.Clip(event.Key), label)
		s.Add(event.File, item)
	}
}

// HookItem begins the item of one hook handler.
func (s *Scan) HookItem(entry Entry, event, matcher string) Item {
	handler := entry.Value
	item, follower := entry.Item(Code), s.followCommand(entry.File, entry.Vars)
	follower.Hook()
	item.Role, item.Table, item.Event, item.Title = RoleHook, HooksTable, event, event+" hook"
	if matcher != "" && matcher != "*" {
		item.Matcher = Brief(matcher)
		item.Notes = append(item.Notes, "on "+item.Matcher)
	}
	s.environment(&item, follower, handler)
	var does []string
	if url := handler.Get("url").Str(); url != "" {
		item.URL, does = url, append(does, "sends each event to "+Brief(url)+", and obeys the reply")
	}
	if prompt := handler.Get("prompt").Str(); prompt != "" {
		does = append(does, "asks a model, and obeys the reply: "+Brief(prompt))
	}
	if tool := handler.Get("tool").Str(); tool != "" {
		does = append(does, "calls the tool "+Brief(tool+" of "+handler.Get("server").Str()+" with "+handler.Get("input").String()))
	}
	for i, line := range hookCommands(handler) {
		command := []string{"sh", "-c", line}
		if args := handler.Get("args"); args != nil {
			// An agent that does not know "args" gives the command alone to a shell.
			command = append([]string{line}, args.Strings()...)
			if follower.Argv(command); strings.ContainsAny(line, ";&|`(\n") {
				follower.Shell(line)
			}
			line = safetext.Command(safetext.RedactArgs(command)...)
		} else {
			follower.Shell(line)
		}
		if i == 0 {
			item.Command, item.Summary = command, "runs "+Brief(line)
		} else {
			item.Notes = append(item.Notes, "on other systems runs "+Brief(line))
		}
	}
	// Which field counts depends on the type and the agent, so none may stand in front of another.
	if item.Command == nil && len(does) > 0 {
		item.Summary, does, item.Reach = does[0], does[1:], Covered
	}
	item.Notes = append(item.Notes, does...)
	return item.Reaches(follower)
}

func hookCommands(handler *parse.Value) []string {
	var lines []string
	for _, key := range []string{"command", "bash", "linux", "osx", "windows", "powershell", "commandWindows", "command_windows"} {
		if line := handler.Get(key).Str(); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if handler.Is(parse.String) {
		lines = append(lines, handler.Text)
	}
	return lines
}

// hookLabel names a handler after the script or program that it runs, so that an edit shows as a change.
func hookLabel(handler *parse.Value) string {
	isPlain := func(r rune) bool {
		return r == '-' || r == '_' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
	}
	lines := hookCommands(handler)
	if len(lines) == 0 {
		lines = []string{handler.Get("type").Str()}
	}
	words := strings.FieldsFunc(safetext.Redact(lines[0]), func(r rune) bool { return !isPlain(r) && r != '.' && r != '/' })
	if len(words) == 0 {
		return "hook"
	}
	word := words[0]
	if i := slices.IndexFunc(words[:min(len(words), 6)], func(w string) bool { return strings.Contains(w, "/") && path.Ext(w) != "" }); i >= 0 {
		word = words[i]
	}
	word, _, _ = strings.Cut(strings.TrimLeft(path.Base(word), "./"), ".")
	return cmp.Or(word[:min(len(word), 40)], "hook")
}

// Variable adds an environment variable that config sets for the agent and all that it starts.
func (s *Scan) Variable(entry Entry) { s.Add(entry.File, s.VariableItem(entry)) }

// VariableItem begins the item of an environment variable.
func (s *Scan) VariableItem(entry Entry) Item {
	item, follower := entry.Item(Redirect), s.Follow(entry.File, entry.Vars)
	item.Variable, item.Title = entry.Name(), "variable "+entry.Name()
	if reach.RunsCode(entry.Name()) {
		item.Kind = Code
	}
	follower.Variable(entry.Name(), entry.Value.Str())
	return item.Reaches(follower)
}

// namedFiles follows the strings of a value that we do not understand as if each were a command,
// so that its approval does not outlive a script that it names.
func (s *Scan) namedFiles(entry Entry) *reach.Follower {
	follower := s.Follow(entry.File, entry.Vars)
	entry.Value.ContainsText(func(text string) bool {
		follower.Mentions(text)
		return false
	})
	return follower
}

// CodeValue adds an entry that may run code in ways that we do not model, with the scripts that it names.
func (s *Scan) CodeValue(entry Entry) {
	s.Add(entry.File, entry.Item(Code).Reaches(s.namedFiles(entry)))
}
