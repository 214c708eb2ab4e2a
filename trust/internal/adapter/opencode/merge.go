package opencode

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Merge gives OpenCode's settings.
func Merge(user, project []adapter.Item) adapter.Settings { return openCode.merge(user, project) }

func (f fork) merge(user, project []adapter.Item) adapter.Settings {
	settings := f.settings(user, loaded(project))
	marks := adapter.Select(project, skippedTable, "*")
	if len(marks) == 0 {
		return settings
	}
	// Whatever a skipped file would have set is down to the reason why it is skipped.
	for name, unskipped := range f.settings(user, project) {
		if setting, stays := settings[name]; stays || unskipped.Like == "" {
			setting.Sources = slices.Concat(unskipped.Sources, adapter.IDs(marks))
			settings[name] = setting
		}
	}
	settings.Set("skipped files", policy.Guards{}, slices.DeleteFunc(slices.Clone(project), func(item adapter.Item) bool {
		return !slices.ContainsFunc(marks, func(mark adapter.Item) bool { return mark.Path == item.Path })
	})...)
	return settings
}

// loaded leaves out the items of the files that the agent skips.
func loaded(project []adapter.Item) []adapter.Item {
	skipped := map[string]bool{}
	for _, mark := range adapter.Select(project, skippedTable, "*") {
		skipped[mark.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(project), func(item adapter.Item) bool { return skipped[item.Path] })
}

func (f fork) settings(user, project []adapter.Item) adapter.Settings {
	settings := f.table().Merge(user, project)
	maps.Copy(settings, providerLists.Merge(user, project))
	adapter.MergeServers(settings, user, project)
	mergeProviders(settings, user, project)
	c := f.load(user, project)
	c.mergeSwitches(settings, project)
	c.servers = c.notableServers(user)
	c.mergeProfiles(settings, project)
	return settings
}

// mergeProviders ends the approval of a project's provider when the user gives it credentials to inherit.
func mergeProviders(settings adapter.Settings, user, project []adapter.Item) {
	own := map[string]string{}
	for _, item := range adapter.Select(user, providerTable, "*.*") {
		name := "provider " + item.Key[1]
		own[name] += adapter.ValueDigest(item.Value)
		settings.Set(name, policy.Opaque{Value: own[name], Own: own[name], Inherits: true})
	}
	for _, item := range adapter.Select(project, providerTable, "*.*") {
		name := "provider " + item.Key[1]
		settings[name] = adapter.Setting{Value: policy.Opaque{Value: "project " + adapter.ValueDigest(item.Value), Own: own[name], Inherits: true},
			Sources: append(settings[name].Sources, item.ID)}
	}
}

func onOrOff(on bool) policy.Rank {
	rank := policy.Rank{Value: "off", Default: "on", Chains: [][]string{{"off", "on"}}}
	if on {
		rank.Value = "on"
	}
	return rank
}

// mergeSwitches judges the entries that switch a program off or on, wherever it is defined.
func (c *config) mergeSwitches(settings adapter.Settings, project []adapter.Item) {
	settings.Set("any server", onOrOff(true))
	sources := map[string][]string{}
	for _, item := range project {
		if item.Table == adapter.ServersTable || item.Table == configTable && item.Key[0] == "mcp" {
			sources[serverName(item)] = append(sources[serverName(item)], item.ID)
		}
	}
	for _, server := range c.servers.list {
		settings["state of server "+server.Key] = adapter.Setting{Value: onOrOff(!server.Value.Get("enabled").IsFalse()), Like: "any server", Sources: sources[server.Key]}
	}
	for _, key := range []string{"lsp", "formatter"} {
		value := c.top.get(key)
		programs := policy.Rules{Default: policy.Deny, Samples: []policy.Call{{Tool: "lsp", Subject: "eslint"}, {Tool: "formatter", Subject: "prettier"}}}
		if value != nil && !value.IsFalse() {
			programs.List = each(policy.Allow, key)
		}
		for _, program := range value.Members() {
			// A name with a wildcard in it is the name of no program.
			if program.Value.IsTrue() && !strings.ContainsAny(program.Key, "*?") {
				programs.List = append(programs.List, on(key, policy.Deny, program.Key)...)
			}
		}
		settings.Set(key, programs, adapter.Select(project, configTable, key)...)
	}
}

// notableServers leaves out the project's servers, whose tools their own items stand for, unless the rule
// that Kilo makes of a server's name would reach one of its own tools.
func (c *config) notableServers(user []adapter.Item) fields {
	const tools = `external_directory doom_loop plan_enter plan_exit open_plan repo_clone repo_overview semantic_search board_read
		kilo_memory_save kilo_memory_recall agent_manager markdown_source apply_patch background_process generate_image ` + editorTools
	var notable fields
	for _, server := range c.servers.list {
		isUsers := slices.ContainsFunc(user, func(item adapter.Item) bool {
			return item.Table == adapter.ServersTable && item.Key[len(item.Key)-1] == server.Key
		})
		if isUsers || slices.ContainsFunc(strings.Fields(tools), func(tool string) bool { return strings.HasPrefix(tool, serverPrefix(server.Key)) }) {
			notable.put(server)
		}
	}
	return notable
}

// ruleSources are the project's items that have a say in rules: in all agents', in one's, and in which is the default.
type ruleSources struct {
	general, choice []string
	byAgent         map[string][]string
}

func (c *config) ruleSources(project []adapter.Item) ruleSources {
	sources := ruleSources{byAgent: map[string][]string{}}
	for _, item := range project {
		key := ""
		if item.Table == configTable {
			key = item.Key[0]
		}
		var name string
		switch {
		case item.Table == agentFileTable:
			name = item.Value.Get("name").Str()
		case item.Table == modesTable || key == "agent" || key == "agents" || key == "mode":
			name = item.Key[1]
		case key == "default_agent":
			sources.choice = append(sources.choice, item.ID)
			continue
		case item.Table == ignoreTable || key == "permission" || key == "tools" || key == "shared_agent_board",
			c.fork == kilo && (key == "mcp" || item.Table == adapter.ServersTable) && c.servers.get(serverName(item)) != nil:
			sources.general = append(sources.general, item.ID)
			continue
		default:
			continue
		}
		name = c.fork.agentName(name)
		sources.byAgent[name] = append(sources.byAgent[name], item.ID)
	}
	return sources
}

// mergeProfiles adds the rules of every agent. One that is new is held against what any agent would get.
func (c *config) mergeProfiles(settings adapter.Settings, project []adapter.Item) {
	const anyRules, anySteps, anyCalls, firstRules = "rules of any agent", "steps of any agent", "calls to any agent", "default agent"
	sources, profiles := c.ruleSources(project), c.profiles()
	first := c.first(profiles)
	settings[anyRules] = adapter.Setting{Value: c.judged(&profile{rules: c.finish(append(c.defaults(), c.general()...))}), Sources: sources.general, Profile: "custom"}
	settings.Set(anySteps, stepLimit(nil))
	settings.Set(anyCalls, callers(true))
	for _, p := range profiles {
		own := sources.byAgent[p.key]
		rules := adapter.Setting{Value: c.judged(p), Sources: sources.general, Like: anyRules}
		// An agent that merely has the general rules is not to blame for them.
		if p.builtIn || p.hasRules || p.disabled {
			rules.Sources = slices.Concat(sources.general, own)
		}
		if p != first {
			rules.Profile = p.key
		}
		if p == first || p.builtIn || p.key == c.top.get("default_agent").Str() {
			sources.choice = append(sources.choice, own...)
		}
		settings["rules of agent "+p.key] = rules
		// A new agent must not be a way round what was done to the default one.
		if !p.builtIn && first != nil && (first.hasRules || first.key != c.fork.agentName("build")) {
			rules.Like, rules.Sources = firstRules, slices.Concat(sources.general, own)
			settings["rules of agent "+p.key+" beside the default"] = rules
		}
		settings["steps of agent "+p.key] = adapter.Setting{Value: stepLimit(p.steps), Sources: own, Profile: rules.Profile, Like: anySteps}
		settings["calls to agent "+p.key] = adapter.Setting{Value: callers(p.mode != "primary" && !p.disabled), Sources: own, Profile: rules.Profile, Like: anyCalls}
	}
	settings[firstRules] = adapter.Setting{Value: c.judged(first), Sources: slices.Concat(sources.general, sources.choice)}
}

func callers(canBeCalled bool) policy.Grants {
	if !canBeCalled {
		return policy.Grants{}
	}
	return policy.Grants{Members: []string{"a way for other agents to hand their work to it"}}
}

func stepLimit(steps *parse.Value) policy.Bound {
	limit, err := strconv.ParseFloat(steps.Str(), 64)
	if err != nil {
		limit = math.Inf(1)
	}
	return policy.Bound{Value: limit, Default: math.Inf(1)}
}

// judged returns what an agent can do. One that is not there can do nothing, and neither can a helper while
// the program alone calls it, as it is then given no tools.
func (c *config) judged(p *profile) policy.Rules {
	rules := policy.Rules{Default: policy.Ask, ToolSyntax: syntax, Samples: []policy.Call{
		{Tool: "bash", Subject: "curl example.com"}, {Tool: "bash", Subject: "cat .env"}, {Tool: "edit", Subject: "src/main.go"},
		{Tool: "read", Subject: ".env"}, {Tool: "read", Subject: "src/main.go"}, {Tool: "webfetch", Subject: "https://example.com"},
		{Tool: "external_directory", Subject: "/etc/*"}, {Tool: "task", Subject: "general"},
	}}
	switch {
	case p == nil || p.disabled || p.builtIn && isHelper(p.key) && p.hidden && p.mode == "primary" && !p.hasRules:
		rules.List = each(policy.Deny, "*")
	case c.fork == kilo:
		rules.List = guardSecrets(p.rules)
	default:
		rules.List = p.rules
	}
	return rules
}

// DefaultAgent hands Merge another program's item that names the default agent.
func DefaultAgent(item adapter.Item) adapter.Item {
	item.Table, item.Key = configTable, []string{"default_agent"}
	return item
}
