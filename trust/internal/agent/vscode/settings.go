package vscode

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// settings holds the keys whose direction or meaning we know. Setting judges all others by their form.
var settings = &agent.Table{Name: "vscode settings", Other: Setting, Keys: func() []agent.Key {
	return slices.Concat(permissionKeys(), codeKeys(), locationKeys())
}}

// applySettings adds an object of settings. The editor splits each key at its dots and builds one tree, so
// "a.b.c", {"a.b": {"c": ...}} and {"a": {"b": {"c": ...}}} are the same setting and give the same item.
func applySettings(s *agent.Scan, doc agent.Doc, values *parse.Value) {
	fields := values.Members()
	position := make(map[string]int, len(fields))
	for i, field := range fields {
		position[field.Key] = i
	}
	var languages []parse.Field
	for i, field := range fields {
		if strings.HasPrefix(field.Key, "[") && strings.HasSuffix(field.Key, "]") {
			languages = append(languages, field)
			continue
		}
		entry := agent.Entry{Doc: doc, Table: settings, Key: strings.Split(field.Key, "."), Value: field.Value, Line: field.Line}
		// A later key for a whole branch replaces what was set below it.
		for end, r := range field.Key[:min(len(field.Key), maxName)] {
			if r == '.' && position[field.Key[:end]] > i {
				entry.File = entry.Doubted(agent.Dropped)
			}
		}
		if field.Key != "$schema" {
			s.Apply(entry)
		}
	}
	doc.File = doc.Doubted(agent.Sometimes)
	for _, block := range languages {
		if !s.OfUser {
			applySettings(s, doc, block.Value)
		}
	}
}

// ExtensionSettings adds only the settings in a project's folder whose first name is one of the given ones.
func ExtensionSettings(s *agent.Scan, project agent.File, names ...string) {
	for _, file := range s.Below(project, ".vscode/settings.json") {
		doc, ok := open(s, file, project.Path)
		if !ok {
			continue
		}
		applySettings(s, doc, parse.NewObject(slices.DeleteFunc(slices.Clone(doc.Root.Members()), func(field parse.Field) bool {
			first, _, _ := strings.Cut(field.Key, ".")
			return !slices.Contains(names, first)
		})...))
	}
}

// restriction adds a key that can hold the agent back as well as free it, so that any change needs review.
func restriction(s *agent.Scan, entry agent.Entry) {
	item := entry.Item(agent.Permission)
	item.Guard, item.Ordered = true, true
	s.Add(entry.File, item)
}

func permissionKeys() []agent.Key {
	const permission = agent.Permission
	// False only asks, and true allows. What null or an object does depends on the built-in entry that it replaces.
	approval := agent.Key{Paths: "chat.tools.terminal.autoApprove.* chat.tools.eligibleForAutoApproval.*", Kind: permission,
		Merge: func(user, project []*parse.Value) policy.Value {
			all := slices.Concat(user, project)
			rank := policy.Rank{Value: agent.Brief(string(all[len(all)-1].AppendJSON(nil, true))), Default: "unset"}
			rank.Chains = [][]string{{"false", "unset", "true"}}
			return rank
		}}
	return []agent.Key{
		agent.Switch("chat.tools.global.autoApprove chat.tools.autoApprove", permission, false, false).Saying("runs every tool without a prompt"),
		agent.Ranked("chat.permissions.default", permission, "default", "default < autoApprove < autopilot"),
		approval,
		orderedApprovals("chat.tools.edits.autoApprove chat.tools.urls.autoApprove"),
		agent.Switch(`chat.tools.terminal.enableAutoApprove chat.tools.terminal.autoApproveWorkspaceNpmScripts chat.agent.enabled`, permission, true, false),
		agent.Switch(`chat.tools.terminal.autoReplyToPrompts github.copilot.chat.claudeAgent.allowDangerouslySkipPermissions`, permission, false, false),
		agent.Switch("chat.agent.networkFilter chat.disableAIFeatures", permission, false, true),
		agent.Switch("security.workspace.trust.enabled", permission, true, true),
		agent.Bounded("chat.agent.maxRequests", permission, agent.Whole(1, math.MaxInt32), 25, false),
		agent.Ranked("telemetry.telemetryLevel", agent.Redirect, "all", "off < crash < error < all"),
		// Without the built-in rules, what they made ask can be approved by a wider rule.
		agent.Ranked("chat.tools.terminal.ignoreDefaultAutoApproveRules", permission, "false", "false", "true").Shaped(agent.IsBool),
		agent.Ranked("chat.tools.terminal.blockDetectedFileWrites", permission, "outsideWorkspace", "all < outsideWorkspace < never"),
		agent.Ranked("chat.agent.sandbox.enabled", permission, "off", "on < allowNetwork", "off").Saying("commands in the sandbox run without a prompt"),
		agent.Guarding("chat.agent.deniedNetworkDomains", permission, agent.Replace),
		agent.Granting("chat.agent.allowedNetworkDomains github.copilot.chat.additionalReadAccessFolders", permission, agent.Replace),
		agent.Custom("chat.agent.sandbox.fileSystem mcp.sandbox", nil, restriction),
		agent.Ranked("chat.useHooks chat.useClaudeHooks", permission, "unset", "true", "false").Shaped(agent.IsBool).Saying("false switches off your own hooks too"),
		agent.Switch("github.copilot.chat.otel.enabled github.copilot.chat.otel.captureContent", agent.Redirect, false, false),
		agent.Unordered("github.copilot.chat.otel.otlpEndpoint github.copilot.chat.otel.outfile", agent.Redirect, agent.IsString),
	}
}

// orderedApprovals is for maps of patterns in which order decides. The merge can judge one that only asks, or only allows.
func orderedApprovals(paths string) agent.Key {
	asks := func(v *parse.Value) bool {
		return v.IsFalse() || v.Get("approveRequest").IsFalse() && v.Get("approveResponse").IsFalse()
	}
	return agent.Key{Paths: paths, Shape: agent.IsObject,
		Add: func(s *agent.Scan, entry agent.Entry) {
			item := entry.Merged(agent.Permission)
			if !agent.MapOf(asks)(entry.Value) && !agent.MapOf((*parse.Value).IsTrue)(entry.Value) {
				item.ByMerge, item.Guard, item.Ordered = false, true, true
			}
			s.Add(entry.File, item)
		},
		Merge: func(user, project []*parse.Value) policy.Value {
			rules := policy.Rules{Default: policy.Mode}
			for _, patterns := range slices.Concat(user, project) {
				for _, field := range patterns.Members() {
					rule := policy.Rule{Tool: "what matches", Subject: agent.Literal(field.Key), Level: policy.Mode}
					if asks(field.Value) {
						rule.Level = policy.Ask
					} else if field.Value.IsTrue() {
						rule.Level = policy.Allow
					}
					rules.List = append(rules.List, rule)
				}
			}
			return rules
		}}
}

func codeKeys() []agent.Key {
	return []agent.Key{
		agent.Custom("mcp.servers.*", nil, (*agent.Scan).Server),
		agent.Custom("mcp.inputs", agent.IsList, inputs),
		agent.Ranked("task.allowAutomaticTasks", agent.Code, "off", "off < auto < on").Saying("lets tasks run on opening, without a prompt"),
		agent.Ranked("chat.mcp.autostart", agent.Code, "newAndOutdated", "never < onlyNew < newAndOutdated"),
		agent.Ranked("chat.mcp.access", agent.Code, "all", "none < registry < all"),
		agent.Switch("chat.mcp.enabled", agent.Code, true, false),
		agent.Switch("chat.useCustomAgentHooks chat.mcp.discovery.enabled chat.mcp.discovery.enabled.*", agent.Code, false, false),
		agent.Usually("chat.plugins.enabled", agent.Code, agent.IsBool, "false").Saying("applies to your own plugins and their hooks too"),
		agent.Switch("chat.useCustomizationsInParentRepositories", agent.Instructions, false, false).Saying("loads files from above the workspace, which are not read here"),
		agent.Custom("chat.plugins.enabledPlugins.*", nil, claude.EnabledPlugin),
		agent.Custom("chat.plugins.marketplaces", nil, func(s *agent.Scan, entry agent.Entry) {
			item := entry.Item(agent.Code)
			item.Role, item.Title = agent.RolePlugin, "plugin marketplaces"
			s.Add(entry.File, item)
		}),
		agent.Custom("terminal.integrated.env.*.*", nil, func(s *agent.Scan, entry agent.Entry) {
			item := s.VariableItem(entry)
			item.Title = fmt.Sprintf("terminal variable %s (%s)", entry.Name(), entry.Key[len(entry.Key)-2])
			s.Add(entry.File, item)
		}),
		agent.Custom(`terminal.integrated.profiles.*.* terminal.integrated.automationProfile.* chat.tools.terminal.terminalProfile.*`, nil, terminalProfile),
	}
}

func terminalProfile(s *agent.Scan, entry agent.Entry) {
	profile := entry.Value
	if !profile.Get("path").Is(parse.String) {
		addCode(s, entry)
		return
	}
	argv := append(profile.Get("path").Strings(), profile.Get("args").Strings()...)
	s.Add(entry.File, s.CommandItem(entry, parse.NewList(argv...)))
}
