package vscode

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// settings holds the keys whose direction or meaning we know. Setting judges all others by their form.
var settings = &adapter.Table{Name: "vscode settings", Other: Setting, Keys: func() []adapter.Key {
	return slices.Concat(permissionKeys(), codeKeys(), locationKeys())
}}

// applySettings adds an object of settings. The editor splits each key at its dots and builds one tree, so
// "a.b.c", {"a.b": {"c": ...}} and {"a": {"b": {"c": ...}}} are the same setting and give the same item.
func applySettings(s *adapter.Scan, doc adapter.Doc, values *parse.Value) {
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
		entry := adapter.Entry{Doc: doc, Table: settings, Key: strings.Split(field.Key, "."), Value: field.Value, Line: field.Line}
		// A later key for a whole branch replaces what was set below it.
		for end, r := range field.Key[:min(len(field.Key), maxName)] {
			if r == '.' && position[field.Key[:end]] > i {
				entry.File = entry.Doubted(adapter.Dropped)
			}
		}
		if field.Key != "$schema" {
			s.Apply(entry)
		}
	}
	doc.File = doc.Doubted(adapter.Sometimes)
	for _, block := range languages {
		if !s.OfUser {
			applySettings(s, doc, block.Value)
		}
	}
}

// ExtensionSettings adds only the settings in a project's folder whose first name is one of the given ones.
func ExtensionSettings(s *adapter.Scan, project adapter.File, names ...string) {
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
func restriction(s *adapter.Scan, entry adapter.Entry) {
	item := entry.Item(adapter.Permission)
	item.Guard, item.Ordered = true, true
	s.Add(entry.File, item)
}

func permissionKeys() []adapter.Key {
	const permission = adapter.Permission
	// False only asks, and true allows. What null or an object does depends on the built-in entry that it replaces.
	approval := adapter.Key{Paths: "chat.tools.terminal.autoApprove.* chat.tools.eligibleForAutoApproval.*", Kind: permission,
		Merge: func(user, project []*parse.Value) policy.Value {
			all := slices.Concat(user, project)
			rank := policy.Rank{Value: adapter.Brief(string(all[len(all)-1].AppendJSON(nil, true))), Default: "unset"}
			rank.Chains = [][]string{{"false", "unset", "true"}}
			return rank
		}}
	return []adapter.Key{
		adapter.Switch("chat.tools.global.autoApprove chat.tools.autoApprove", permission, false, false).Saying("runs every tool without a prompt"),
		adapter.Ranked("chat.permissions.default", permission, "default", "default < autoApprove < autopilot"),
		approval,
		orderedApprovals("chat.tools.edits.autoApprove chat.tools.urls.autoApprove"),
		adapter.Switch(`chat.tools.terminal.enableAutoApprove chat.tools.terminal.autoApproveWorkspaceNpmScripts chat.agent.enabled`, permission, true, false),
		adapter.Switch(`chat.tools.terminal.autoReplyToPrompts github.copilot.chat.claudeAgent.allowDangerouslySkipPermissions`, permission, false, false),
		adapter.Switch("chat.agent.networkFilter chat.disableAIFeatures", permission, false, true),
		adapter.Switch("security.workspace.trust.enabled", permission, true, true),
		adapter.Bounded("chat.agent.maxRequests", permission, adapter.Whole(1, math.MaxInt32), 25, false),
		adapter.Ranked("telemetry.telemetryLevel", adapter.Redirect, "all", "off < crash < error < all"),
		// Without the built-in rules, what they made ask can be approved by a wider rule.
		adapter.Ranked("chat.tools.terminal.ignoreDefaultAutoApproveRules", permission, "false", "false", "true").Shaped(adapter.IsBool),
		adapter.Ranked("chat.tools.terminal.blockDetectedFileWrites", permission, "outsideWorkspace", "all < outsideWorkspace < never"),
		adapter.Ranked("chat.agent.sandbox.enabled", permission, "off", "on < allowNetwork", "off").Saying("commands in the sandbox run without a prompt"),
		adapter.Guarding("chat.agent.deniedNetworkDomains", permission, adapter.Replace),
		adapter.Granting("chat.agent.allowedNetworkDomains github.copilot.chat.additionalReadAccessFolders", permission, adapter.Replace),
		adapter.Custom("chat.agent.sandbox.fileSystem mcp.sandbox", nil, restriction),
		adapter.Ranked("chat.useHooks chat.useClaudeHooks", permission, "unset", "true", "false").Shaped(adapter.IsBool).Saying("false switches off your own hooks too"),
		adapter.Switch("github.copilot.chat.otel.enabled github.copilot.chat.otel.captureContent", adapter.Redirect, false, false),
		adapter.Unordered("github.copilot.chat.otel.otlpEndpoint github.copilot.chat.otel.outfile", adapter.Redirect, adapter.IsString),
	}
}

// orderedApprovals is for maps of patterns in which order decides. The merge can judge one that only asks, or only allows.
func orderedApprovals(paths string) adapter.Key {
	asks := func(v *parse.Value) bool {
		return v.IsFalse() || v.Get("approveRequest").IsFalse() && v.Get("approveResponse").IsFalse()
	}
	return adapter.Key{Paths: paths, Shape: adapter.IsObject,
		Add: func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Merged(adapter.Permission)
			if !adapter.MapOf(asks)(entry.Value) && !adapter.MapOf((*parse.Value).IsTrue)(entry.Value) {
				item.ByMerge, item.Guard, item.Ordered = false, true, true
			}
			s.Add(entry.File, item)
		},
		Merge: func(user, project []*parse.Value) policy.Value {
			rules := policy.Rules{Default: policy.Mode}
			for _, patterns := range slices.Concat(user, project) {
				for _, field := range patterns.Members() {
					rule := policy.Rule{Tool: "what matches", Subject: adapter.Literal(field.Key), Level: policy.Mode}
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

func codeKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("mcp.servers.*", nil, (*adapter.Scan).Server),
		adapter.Custom("mcp.inputs", adapter.IsList, inputs),
		adapter.Ranked("task.allowAutomaticTasks", adapter.Code, "off", "off < auto < on").Saying("lets tasks run on opening, without a prompt"),
		adapter.Ranked("chat.mcp.autostart", adapter.Code, "newAndOutdated", "never < onlyNew < newAndOutdated"),
		adapter.Ranked("chat.mcp.access", adapter.Code, "all", "none < registry < all"),
		adapter.Switch("chat.mcp.enabled", adapter.Code, true, false),
		adapter.Switch("chat.useCustomAgentHooks chat.mcp.discovery.enabled chat.mcp.discovery.enabled.*", adapter.Code, false, false),
		adapter.Usually("chat.plugins.enabled", adapter.Code, adapter.IsBool, "false").Saying("applies to your own plugins and their hooks too"),
		adapter.Switch("chat.useCustomizationsInParentRepositories", adapter.Instructions, false, false).Saying("loads files from above the workspace, which are not read here"),
		adapter.Custom("chat.plugins.enabledPlugins.*", nil, claude.EnabledPlugin),
		adapter.Custom("chat.plugins.marketplaces", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Item(adapter.Code)
			item.Role, item.Title = adapter.RolePlugin, "plugin marketplaces"
			s.Add(entry.File, item)
		}),
		adapter.Custom("terminal.integrated.env.*.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := s.VariableItem(entry)
			item.Title = fmt.Sprintf("terminal variable %s (%s)", entry.Name(), entry.Key[len(entry.Key)-2])
			s.Add(entry.File, item)
		}),
		adapter.Custom(`terminal.integrated.profiles.*.* terminal.integrated.automationProfile.* chat.tools.terminal.terminalProfile.*`, nil, terminalProfile),
	}
}

func terminalProfile(s *adapter.Scan, entry adapter.Entry) {
	profile := entry.Value
	if !profile.Get("path").Is(parse.String) {
		addCode(s, entry)
		return
	}
	argv := append(profile.Get("path").Strings(), profile.Get("args").Strings()...)
	s.Add(entry.File, s.CommandItem(entry, parse.NewList(argv...)))
}
