package claude

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const (
	skillHeaderName = "claude skill"
	agentHeaderName = "claude agent"
)

// sharedWords are front matter keys that skills written for any agent carry, and that grant nothing here.
const sharedWords = `name description title version author authors tags category license compatibility metadata color model effort
	when_to_use argument-hint arguments disable-model-invocation user-invocable paths background keywords homepage`

var skillHeader = &adapter.Table{Name: skillHeaderName, Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Words(sharedWords + " tools"),
		adapter.Additive("context agent shell", adapter.Instructions, nil),
		adapter.Custom("allowed-tools", nil, ToolList("allows ")),
		adapter.Custom("disallowed-tools", nil, ToolList("forbids ")),
		adapter.Custom("hooks.*", nil, (*adapter.Scan).Hooks),
	}
}}

// ownLimits are the keys, besides its tools, that can hold one of the user's agents back.
var ownLimits = [...]string{"permissionMode", "hooks"}

var agentHeader = &adapter.Table{Name: agentHeaderName, Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Words(sharedWords + " maxTurns skills isolation initialPrompt"),
		adapter.Custom("name", nil, func(s *adapter.Scan, entry adapter.Entry) {
			// An agent is known by this name, and takes the place of the user's agent of the same one.
			item := entry.Merged(adapter.Permission)
			item.Value = parse.NewObject(parse.Field{Key: "name", Value: entry.Value},
				parse.Field{Key: "tools", Value: entry.Root.Get("tools")}, parse.Field{Key: "disallowedTools", Value: entry.Root.Get("disallowedTools")})
			if s.OfUser {
				// A project's agent of this name would replace these too.
				for _, key := range ownLimits {
					if value := entry.Root.Get(key); value != nil {
						item.Value.Fields = append(item.Value.Fields, parse.Field{Key: key, Value: parse.NewBool(true)})
					}
				}
			}
			item.Key, item.Title, item.Summary = []string{"tools"}, "tools", "may use "+adapter.Brief(describeTools(item.Value))
			s.Add(entry.File, item)
		}),
		adapter.Words("tools disallowedTools"),
		adapter.Custom("permissionMode", nil, func(s *adapter.Scan, entry adapter.Entry) {
			// Without a mode of its own the agent takes the session's, which may be looser.
			item := entry.Item(adapter.Permission)
			item.Guard = entry.Value.Str() != "bypassPermissions"
			s.Add(entry.File, item)
		}),
		adapter.Custom("memory", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Item(adapter.Permission)
			item.Summary = "keeps notes in the " + entry.Shown() + " scope, and gets the tools to write them"
			s.Add(entry.File, item)
		}),
		adapter.Custom("hooks.*", nil, (*adapter.Scan).Hooks),
		adapter.Custom("mcpServers", nil, FrontMatterServers),
	}
}}

// ToolList adds a list of tools in front matter, for a merge to judge. Says begins its summary.
func ToolList(says string) func(*adapter.Scan, adapter.Entry) {
	return func(s *adapter.Scan, entry adapter.Entry) {
		tools := adapter.SplitTools(entry.Value)
		item := entry.Merged(adapter.Permission)
		item.Value, item.Summary = parse.NewList(slices.Sorted(slices.Values(tools))...), says+listRules(tools)
		s.Add(entry.File, item)
	}
}

func describeTools(value *parse.Value) string {
	tools := "every tool"
	if listed := adapter.SplitTools(value.Get("tools")); len(listed) > 0 {
		tools = strings.Join(listed, ", ")
	}
	if forbidden := adapter.SplitTools(value.Get("disallowedTools")); len(forbidden) > 0 {
		tools += " except " + strings.Join(forbidden, ", ")
	}
	return tools
}

// FrontMatterServers adds the servers that an agent defines. A bare name only refers to one defined elsewhere.
func FrontMatterServers(s *adapter.Scan, entry adapter.Entry) {
	for _, definitions := range append([]*parse.Value{entry.Value}, entry.Value.List...) {
		for _, field := range definitions.Members() {
			item := s.ServerItem(entry.Child(field))
			item.Table = ""
			s.Add(entry.File, item)
		}
	}
}

// mergeAgents judges what skills grant, and what a project's agent may use against the agent that it replaces.
// A new agent is free to have every tool: the permission rules still apply to each call.
func mergeAgents(merged adapter.Settings, user, project []adapter.Item) {
	for _, item := range adapter.Select(project, skillHeaderName, "allowed-tools") {
		var set ruleSet
		set.add(item.Value.Strings(), policy.Allow, ".")
		merged.Set(item.ID, set.rules(), item)
		merged.Set(item.ID+" as written", policy.Grants{Members: set.grants}, item)
	}
	for _, item := range adapter.Select(project, skillHeaderName, "disallowed-tools") {
		merged.Set(item.ID, policy.Guards{Members: item.Value.Strings()}, item)
	}
	own := adapter.Select(user, agentHeaderName, "tools")
	for i, item := range slices.Concat(own, adapter.Select(project, agentHeaderName, "tools")) {
		name := "agent " + item.Value.Get("name").Str()
		tools := adapter.SplitTools(item.Value.Get("tools"))
		grants := policy.Grants{Members: tools, All: len(tools) == 0 || slices.Contains(tools, "*"), AllIfUnset: true}
		guards := policy.Guards{Members: adapter.SplitTools(item.Value.Get("disallowedTools"))}
		for _, key := range ownLimits {
			if item.Value.Get(key) != nil {
				guards.Members = append(guards.Members, "the "+key+" of your own "+name)
			}
		}
		sources := merged[name].Sources
		if len(sources) > 0 {
			// Which of two project files of one name wins is not documented, so the looser counts.
			earlier := merged[name].Value.(policy.Grants)
			grants.Members, grants.All = append(grants.Members, earlier.Members...), grants.All || earlier.All
			guards.Members = slices.DeleteFunc(guards.Members, func(tool string) bool {
				return !slices.Contains(merged[name+" forbids"].Value.(policy.Guards).Members, tool)
			})
		}
		if i >= len(own) {
			sources = append(slices.Clip(sources), item.ID)
		}
		merged[name] = adapter.Setting{Value: grants, Sources: sources, Like: "any agent"}
		merged[name+" forbids"] = adapter.Setting{Value: guards, Sources: sources, Like: "any agent forbids"}
	}
}
