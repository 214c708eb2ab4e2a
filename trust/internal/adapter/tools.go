package adapter

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// ServerTools describes the fields of a server's entry that say which of its tools may be used, and how.
// They are judged apart from what the server runs, so that narrowing a server asks for nothing.
type ServerTools struct {
	// Fields are those that the agent knows, and Cosmetic those that do not matter, separated by spaces.
	Fields, Cosmetic string
	// Fieldwise is true when an entry changes only the fields that it sets. Otherwise it replaces the earlier one.
	Fieldwise bool
	// EmptyListsAll is true when an empty list of enabled tools is no limit.
	EmptyListsAll bool
}

const toolsTable = "server tools"

func isToolField(field parse.Field) bool {
	isMode := OneOf("prompt writes auto approve")
	switch field.Key {
	case "enabled", "disabled", "trust":
		return IsBool(field.Value)
	case "default_tools_approval_mode":
		return isMode(field.Value)
	case "tools":
		return MapOf(func(v *parse.Value) bool { return len(v.Members()) == 1 && isMode(v.Get("approval_mode")) })(field.Value)
	}
	return IsStrings(field.Value)
}

// isCosmeticField is exact, since a value of the wrong type can make the agent skip the whole file.
func isCosmeticField(field parse.Field) bool {
	switch {
	case strings.HasSuffix(field.Key, "timeout_sec"):
		seconds, err := strconv.ParseFloat(field.Value.Str(), 64)
		return IsNumber(field.Value) && err == nil && seconds >= 0 && seconds <= math.MaxUint32
	case strings.Contains(field.Key, "timeout"):
		return Whole(0, math.MaxInt64)(field.Value)
	case field.Key == "description":
		return IsString(field.Value)
	}
	return IsBool(field.Value)
}

// Split adds the item of an entry's tool fields, and returns the entry without them and its cosmetic ones.
// It reports false if nothing is left that could start or change a server.
func (t ServerTools) Split(s *Scan, entry Entry) (Entry, bool) {
	if !entry.Value.Is(parse.Object) {
		return entry, true
	}
	var tools, rest []parse.Field
	for _, field := range entry.Value.Members() {
		switch {
		case wordlist.In(field.Key, t.Fields) && isToolField(field):
			tools = append(tools, field)
		case wordlist.In(field.Key, t.Cosmetic) && isCosmeticField(field):
		default:
			rest = append(rest, field)
		}
	}
	if len(tools) > 0 {
		limits := entry.Child(parse.Field{Key: "(tools)", Value: parse.NewObject(tools...), Line: tools[0].Line})
		item := limits.Item(Permission)
		item.Title, item.Table, item.ByMerge = fmt.Sprintf("tools of server %q", entry.Name()), toolsTable, true
		s.Add(entry.File, item)
	}
	entry.Value = parse.NewObject(rest...)
	return entry, len(rest) > 0 || len(tools) == 0 && !t.Fieldwise
}

// Server adds a server as two items: what it runs, and which of its tools may be used.
func (t ServerTools) Server(s *Scan, entry Entry) {
	if rest, ok := t.Split(s, entry); ok {
		s.Server(rest)
	}
}

// Merge does what MergeServers does, and adds a setting for the tools of each server.
func (t ServerTools) Merge(settings Settings, user, project []Item) {
	MergeServers(settings, user, project)
	type server struct {
		path    string
		fields  *parse.Value
		sources []string
	}
	servers := map[string]server{}
	for i, item := range slices.Concat(user, project) {
		var name string
		switch item.Table {
		case toolsTable:
			name = item.Key[len(item.Key)-2]
		case ServersTable:
			name = item.Key[len(item.Key)-1]
		default:
			continue
		}
		current := servers[name]
		if current.path != item.Path && !t.Fieldwise {
			current.fields = nil
		}
		if current.path = item.Path; item.Table == toolsTable {
			current.fields = Overlay(current.fields, item.Value)
		}
		if i >= len(user) {
			current.sources = append(current.sources, item.ID)
		}
		servers[name] = current
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		settings["tools of server "+name] = Setting{Value: t.rules(name, servers[name].fields), Sources: servers[name].sources, Like: "tools of any server"}
	}
}

func (t ServerTools) rules(server string, fields *parse.Value) policy.Rules {
	rules := policy.Rules{Default: policy.Mode, Samples: []policy.Call{{Tool: "MCP server " + server, Subject: "any tool"}}}
	add := func(subject string, level policy.Level, when string) {
		rules.List = append(rules.List, policy.Rule{Tool: "*", Subject: subject, Level: level, When: when})
	}
	if fields.Get("enabled").IsFalse() || fields.Get("disabled").IsTrue() {
		add("*", policy.Deny, "")
		return rules
	}
	usual := fields.Get("default_tools_approval_mode").Str()
	if fields.Get("trust").IsTrue() {
		usual = "approve"
	}
	offer := func(subject string, mode *parse.Value) {
		word := usual
		if mode != nil {
			word = mode.Text
		}
		switch word {
		case "prompt":
			add(subject, policy.Ask, "")
		case "approve":
			add(subject, policy.Allow, "")
		case "writes":
			add(subject, policy.Mode, "")
			add(subject, policy.Ask, "the tool writes")
		default:
			add(subject, policy.Mode, "")
		}
	}
	tools := fields.Get("enabled_tools").Strings()
	for _, tool := range fields.Get("includeTools").Strings() {
		name, _, _ := strings.Cut(tool, "(")
		tools = append(tools, name)
	}
	if len(tools) > 0 || !t.EmptyListsAll && (fields.Get("enabled_tools") != nil || fields.Get("includeTools") != nil) {
		add("*", policy.Deny, "")
	} else {
		offer("*", nil)
		tools = fields.Get("tools").Keys()
	}
	modes := map[string]*parse.Value{}
	for _, field := range fields.Get("tools").Members() {
		modes[field.Key] = field.Value.Get("approval_mode")
	}
	for _, tool := range tools {
		offer(Literal(tool), modes[tool])
	}
	for _, tool := range slices.Concat(fields.Get("disabled_tools").Strings(), fields.Get("excludeTools").Strings()) {
		add(Literal(tool), policy.Deny, "")
	}
	return rules
}

// Literal makes a name into a pattern that stands for that name alone. A star becomes the asterisk
// operator, so that a witness still reads as it was written.
func Literal(name string) string {
	name = strings.ReplaceAll(strings.ReplaceAll(name, "%", "%25"), "\u2217", "%E2%88%97")
	return strings.ReplaceAll(name, "*", "\u2217")
}

// Overlay merges objects field by field. Any other value replaces the one below it.
func Overlay(below, above *parse.Value) *parse.Value {
	if !below.Is(parse.Object) || !above.Is(parse.Object) {
		return above
	}
	fields, places := slices.Clone(below.Members()), map[string]int{}
	for i, field := range fields {
		places[field.Key] = i
	}
	for _, field := range above.Members() {
		if i, ok := places[field.Key]; ok {
			fields[i].Value = Overlay(fields[i].Value, field.Value)
		} else {
			fields = append(fields, field)
		}
	}
	return parse.NewObject(fields...)
}
