package kortix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

func merge(_, project []adapter.Item) adapter.Settings {
	settings := manifest.Merge(nil, project)
	var tools []string
	lists := adapter.Select(project, manifestName, "tools")
	for _, item := range lists {
		tools = append(tools, item.Value.Strings()...)
	}
	settings.Set("tools", policy.Grants{Members: tools, All: len(lists) == 0, AllIfUnset: true}, lists...)
	agents := blocks(project, "agents")
	mergeAgents(settings, project, agents)
	mergeConnectors(settings, project, agents)
	mergeRules(settings, project, defaultAgent(project))
	return settings
}

func defaultAgent(project []adapter.Item) []adapter.Item {
	return adapter.Select(project, manifestName, "default_agent")
}

// block is the items of one agent or connector, by the rest of their key.
type block struct {
	name  string
	items map[string][]adapter.Item
}

func blocks(project []adapter.Item, section string) []*block {
	var found []*block
	byName := map[string]*block{}
	for _, item := range project {
		if _, isRules := opencode.AgentOf(item); len(item.Key) < 2 || item.Key[0] != section || item.Table != manifestName && !isRules {
			continue
		}
		b, field := byName[item.Key[1]], strings.Join(item.Key[2:], ".")
		if b == nil {
			b = &block{item.Key[1], map[string][]adapter.Item{}}
			byName[b.name], found = b, append(found, b)
		}
		b.items[field] = append(b.items[field], item)
	}
	return found
}

func (b *block) get(field string) *parse.Value { return adapter.Last(b.items[field]) }

// sources returns the IDs of the items of the named fields, or of all if none is named.
func (b *block) sources(fields string) []string {
	var ids []string
	for field, items := range b.items {
		if fields == "" || wordlist.In(field, fields) {
			ids = append(ids, adapter.IDs(items)...)
		}
	}
	return ids
}

// grant joins the spellings of one list. A string is everything or nothing.
func (b *block) grant(spellings string, allIfOmitted bool) policy.Grants {
	var grant policy.Grants
	omitted := true
	for field := range strings.FieldsSeq(spellings) {
		value := b.get(field)
		word := strings.ToLower(strings.TrimSpace(value.Str()))
		omitted, grant.All = omitted && value == nil, grant.All || word == "all" || word == "*"
		for _, member := range value.Elements() {
			name := strings.TrimSpace(member.Text)
			grant.Members, grant.All = append(grant.Members, name), grant.All || name == "*"
		}
	}
	grant.All = grant.All || omitted && allIfOmitted
	return grant
}

func (b *block) tools() policy.Rules {
	value := b.get("tools")
	rules := policy.Rules{Default: policy.Allow, Samples: []policy.Call{{Tool: "tool", Subject: "bash"}}}
	add := func(level policy.Level, names ...string) {
		for _, name := range names {
			// A wildcard is known to grant everything, but not to exclude it.
			if level == policy.Allow || !strings.Contains(name, "*") {
				rules.List = append(rules.List, policy.Rule{Tool: "tool", Subject: name, Level: level})
			}
		}
	}
	if value.Is(parse.List) || value.Str() == "none" {
		rules.List = []policy.Rule{{Tool: "tool", Subject: "*", Level: policy.Deny}}
	}
	if value.Is(parse.List) {
		add(policy.Allow, value.Strings()...)
	}
	for _, field := range value.Members() {
		if field.Value.IsFalse() {
			add(policy.Deny, field.Key)
		}
		add(policy.Deny, field.Value.Strings()...)
	}
	return rules
}

func (b *block) enabled() bool {
	return !b.get("enabled").IsFalse() && (b.get("enabled") != nil || !b.get("disable").IsTrue())
}

// repository keeps a checkout that is asked for apart from one that comes by default, as it does before version 3.
func (b *block) repository(version string) policy.Grants {
	workspace, access := b.get("workspace"), b.get("repository_access")
	switch {
	case workspace.Str() == "branch" || workspace.Get("project_repository").IsTrue() || access.IsTrue():
		return policy.Grants{Members: []string{"a checkout of the repository", "a request for it"}}
	case (workspace == nil || workspace.IsEmpty()) && access == nil && version != "3" && version != unnumbered:
		return policy.Grants{Members: []string{"a checkout of the repository"}}
	}
	return policy.Grants{}
}

// power is one thing that an agent has, and the fields that decide it.
type power struct {
	name, fields string
	value        policy.Value
}

func onOrOff(on bool) policy.Rank {
	rank := policy.Rank{Value: "off", Default: "on", Chains: [][]string{{"off", "on"}, {"off", "only"}}}
	if on {
		rank.Value = "on"
	}
	return rank
}

// powers returns what an agent has under a version of the manifest, given the project's own harness settings.
func (b *block) powers(version string, codemode, plugins *parse.Value) []power {
	var powers []power
	for name := range strings.FieldsSeq(grantNames) {
		fields := strings.ReplaceAll(name, "/", " ")
		powers = append(powers, power{name, fields, b.grant(fields, version == "1")})
	}
	mode := onOrOff(true)
	mode.Value = cmp.Or(b.get("codemode").Str(), b.get("harnesses.pi.codemode").Str(), codemode.Str(), "on")
	// Whether an agent's plugins replace the project's or add to them is not documented, so both count.
	const pluginsField, excludeFields = "harnesses.opencode.plugins", "harnesses.pi.exclude harnesses.opencode.exclude"
	instead := b.grant(pluginsField, plugins == nil)
	if b.get(pluginsField) == nil {
		instead.Members = plugins.Strings()
	}
	return append(powers,
		power{"skills", "skills", b.grant("skills", true)},
		power{"tools", "tools", b.tools()},
		power{"repository", "workspace repository_access", b.repository(version)},
		power{"codemode", "codemode harnesses.pi.codemode", mode},
		power{"plugins", pluginsField, instead},
		power{"excluded packages", excludeFields, policy.Guards{Members: b.grant(excludeFields, false).Members}})
}

// mergeAgents adds what each agent has. A new one is held against an agent whose entry says nothing, and
// the default against whichever was the default before.
func mergeAgents(settings adapter.Settings, project []adapter.Item, agents []*block) {
	version := adapter.Select(project, manifestName, "kortix_version")
	codemode, plugins := adapter.Select(project, manifestName, "harnesses.pi.codemode"), adapter.Select(project, manifestName, "harnesses.opencode.plugins")
	powersOf := func(b *block) []power {
		return b.powers(adapter.Last(version).Str(), adapter.Last(codemode), adapter.Last(plugins))
	}
	for _, p := range powersOf(&block{}) {
		// Version 1 grants all to an agent that says nothing, which is no reason to let one in unseen.
		if grant, ok := p.value.(policy.Grants); ok && grant.All && strings.Contains(grantNames, p.name) {
			p.value = policy.Grants{}
		}
		settings.Set(p.name+" of any agent", p.value)
	}
	settings.Set("state of any agent", onOrOff(true))
	chosen := defaultAgent(project)
	first := slices.IndexFunc(agents, func(b *block) bool { return b.name == strings.TrimSpace(adapter.Last(chosen).Str()) && b.enabled() })
	// With no default, any agent may be the one that starts.
	unnamed := policy.Grants{All: first < 0, AllIfUnset: true}
	var declarations []string
	for i, b := range agents {
		declarations = append(declarations, adapter.IDs(b.items[""])...)
		settings["state of agent "+b.name] = adapter.Setting{Value: onOrOff(b.enabled()), Sources: b.sources("enabled disable"), Like: "state of any agent"}
		for _, p := range powersOf(b) {
			sources := b.sources(p.fields)
			if len(sources) == 0 {
				sources = adapter.IDs(slices.Concat(b.items[""], version))
			}
			settings[p.name+" of agent "+b.name] = adapter.Setting{Value: p.value, Sources: sources, Like: p.name + " of any agent", Profile: b.name}
			if i == first {
				settings[p.name+" of the default agent"] = adapter.Setting{Value: p.value, Sources: slices.Concat(sources, adapter.IDs(chosen)), Like: p.name + " of any agent"}
			}
		}
	}
	sources := adapter.IDs(chosen)
	if first >= 0 {
		sources = slices.Concat(sources, agents[first].sources("enabled disable"), adapter.IDs(agents[first].items[""]))
	}
	settings["choice of the default agent"] = adapter.Setting{Value: unnamed, Sources: sources}
	// In version 1, the agents of a project that declares none have everything.
	if adapter.Last(version).Str() == "1" && len(agents) > 0 {
		settings["declared agents"] = adapter.Setting{Value: policy.Guards{Members: []string{"the limits on all agents"}}, Sources: declarations}
	}
}

// mergeRules judges the agents' permission rules by OpenCode's merge. The pi harness does not read OpenCode's
// config, and versions differ in whether an agent's file or its entry holds its rules, so none of the three
// may count on another to hide what it loosens.
func mergeRules(settings adapter.Settings, project, chosen []adapter.Item) {
	var all, entries, files []adapter.Item
	place := map[string]int{}
	for _, item := range project {
		name, isAgent := opencode.AgentOf(item)
		switch at, seen := place[name]; {
		case item.Table == manifestName:
		case isAgent && item.Key[0] == "agents":
			entries = append(entries, item)
		case isAgent && seen:
			// Only one file is read, and it was added last.
			all, files[at] = append(all, item), item
		case isAgent:
			all, place[name], files = append(all, item), len(files), append(files, item)
		default:
			all = append(all, item)
		}
	}
	for _, world := range []struct {
		name  string
		items []adapter.Item
	}{{"", slices.Concat(all, entries)}, {"by its file, ", files}, {"by its entry, ", entries}} {
		for _, item := range chosen {
			world.items = append(slices.Clip(world.items), opencode.DefaultAgent(item))
		}
		for name, setting := range opencode.Merge(nil, world.items) {
			if setting.Like != "" {
				setting.Like = "OpenCode, " + world.name + setting.Like
			}
			settings["OpenCode, "+world.name+name] = setting
		}
	}
}
