package gemini

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const (
	shellTool = "run_shell_command"
	// The tags of the user's policy files, and of a project's that only deny.
	userPolicyName = "gemini user policy"
	denyPolicyName = "gemini deny policy"
	// confirmationPriority is where tools.confirmationRequired stands among the user's own policy rules.
	confirmationPriority = 350
)

func toolKeys() []adapter.Key {
	// These lists are judged together, by mergeTools and mergeServerLists.
	together := adapter.Key{Paths: "tools.allowed tools.confirmationRequired mcp.excluded", Kind: adapter.Permission, Shape: adapter.IsStrings,
		Merge: func(_, _ []*parse.Value) policy.Value { return policy.Grants{} }}
	return []adapter.Key{
		together,
		adapter.Limiting("tools.core", adapter.Permission, adapter.Replace).Saying("limits the built-in tools, and lets the listed ones run without a prompt"),
		adapter.Guarding("tools.exclude", adapter.Permission, adapter.Union),
		adapter.Granting("mcp.allowed", adapter.Permission, adapter.Replace).Saying("lets the tools of these servers run without a prompt"),
	}
}

func lists(items []adapter.Item, path string) []*parse.Value {
	var values []*parse.Value
	for _, item := range adapter.Select(items, settingsName, path) {
		values = append(values, item.Value)
	}
	return values
}

// mergeTools builds the rules that Gemini makes of its tool lists, in rising priority.
func mergeTools(merged adapter.Settings, user, project []adapter.Item) {
	both := slices.Concat(user, project)
	rules := policy.Rules{Default: policy.Mode, Samples: []policy.Call{{Tool: shellTool, Subject: "curl example.com"},
		{Tool: "write_file", Subject: "src/main.go"}, {Tool: "web_fetch", Subject: "example.com"}}}
	add := func(tool, subject string, level policy.Level) {
		if tool != "*" {
			tool = adapter.Literal(tool)
		}
		rules.List = append(rules.List, policy.Rule{Tool: tool, Subject: subject, Syntax: policy.OptionalTail, Level: level})
	}
	allow := func(entries []string) {
		for _, entry := range entries {
			tool, subject := parseTool(entry)
			add(tool, subject, policy.Allow)
		}
	}
	if core := lists(both, "tools.core"); core != nil {
		add("*", "*", policy.Deny)
		allow(adapter.Replace.Members(core, nil))
	}
	allowed := adapter.Replace.Members(lists(both, "tools.allowed"), nil)
	// Allowing some shell commands denies all the others.
	if slices.ContainsFunc(allowed, func(entry string) bool { _, subject := parseTool(entry); return subject != "*" }) {
		add(shellTool, "*", policy.Deny)
	}
	allow(allowed)
	for _, tool := range adapter.Replace.Members(lists(both, "tools.confirmationRequired"), nil) {
		add(canonicalTool(tool), "*", policy.Ask)
	}
	for _, tool := range adapter.Union.Members(lists(both, "tools.exclude"), nil) {
		add(tool, "*", policy.Deny)
	}
	var sources []adapter.Item
	for _, list := range []string{"core", "allowed", "confirmationRequired", "exclude"} {
		sources = append(sources, adapter.Select(project, settingsName, "tools."+list)...)
	}
	merged.Set("tool rules", rules, sources...)
}

func canonicalTool(name string) string {
	if name == "ShellTool" {
		return shellTool
	}
	return name
}

// parseTool reads tool or tool(arguments). Only the shell heeds the arguments, as the start of a command.
func parseTool(entry string) (tool, subject string) {
	name, rest, found := strings.Cut(entry, "(")
	arguments, closed := strings.CutSuffix(rest, ")")
	isPlain := name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
	switch {
	case !found || !closed || !isPlain || strings.ContainsAny(arguments, "\r\n\u2028\u2029"):
		return canonicalTool(entry), "*"
	case canonicalTool(name) == shellTool:
		return shellTool, adapter.Literal(arguments) + " *"
	}
	return name, "*"
}

// mergeServerLists follows the lists of servers that may start.
func mergeServerLists(merged adapter.Settings, user, project []adapter.Item) {
	both := slices.Concat(user, project)
	var allowed []string
	for i, list := range lists(both, "mcp.allowed") {
		if i == 0 {
			allowed = list.Strings()
		}
		allowed = slices.DeleteFunc(allowed, func(name string) bool {
			return !slices.ContainsFunc(list.Strings(), func(other string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(other)) })
		})
	}
	// The lists are intersected, and an empty result is no limit at all.
	merged.Set("servers that may start", policy.Grants{Members: allowed, All: len(allowed) == 0, AllIfUnset: true}, adapter.Select(project, settingsName, "mcp.allowed")...)

	// A name keeps a server from starting, whichever layer lists it. A * only denies calls, and only from the strongest list.
	excluded := lists(both, "mcp.excluded")
	names := slices.DeleteFunc(adapter.Union.Members(excluded, nil), func(name string) bool { return name == "*" })
	merged.Set("excluded servers", policy.Guards{Members: append(names, adapter.Replace.Members(excluded, nil)...)}, adapter.Select(project, settingsName, "mcp.excluded")...)
}

func resolve(s *adapter.Scan, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.Start, path)
}

// policyPaths adds a list of policy files and folders, which load at the user's tier or above it.
func policyPaths(s *adapter.Scan, entry adapter.Entry) {
	if entry.Value.IsEmpty() || s.OfUser {
		return
	}
	item, follower := entry.Merged(adapter.Permission), s.Follow(entry.File, nil)
	item.ByMerge, item.Guard = false, true
	item.Summary = "loads the policy rules in " + entry.Shown() + " in place of your own"
	if entry.Name() == "adminPolicyPaths" {
		item.Summary = "loads the policy rules in " + entry.Shown() + ", which outrank all of yours"
	}
	for _, name := range entry.Value.Strings() {
		path := resolve(s, name)
		switch folder := s.Read(entry.File, path); {
		case strings.Contains(name, "$") || folder.State == snapshot.Outside:
			follower.Note("%s may lie outside the workspace, and is not covered", adapter.Brief(name))
		case folder.State == snapshot.Folder:
			for _, file := range s.Below(folder, "*.toml") {
				follower.File(file.Path)
			}
		default:
			follower.File(path)
		}
	}
	s.Add(entry.File, item.Reaches(follower))
}

// workspacePolicy adds a project's policy file. The build that we know ignores .gemini/policies, but keeps the loader.
func workspacePolicy(s *adapter.Scan, file adapter.File) {
	doc, ok := s.Parse(file, adapter.Dialect{Format: adapter.TOML, Rejects: adapter.NotUTF8 | parse.BOM | parse.NewerTOML})
	if !ok || doc.Root.IsEmpty() {
		return
	}
	item := adapter.Item{Kind: adapter.Permission, Value: doc.Root, Guard: true, Summary: "holds policy rules: " + adapter.Brief(doc.Root.Redacted("").String())}
	if doc.Root.Without("rule").IsEmpty() && adapter.ListOf(isPlainDeny)(doc.Root.Get("rule")) {
		item.Table, item.ByMerge, item.Guard = denyPolicyName, true, false
	}
	s.Add(doc.File, item)
}

func isPlainDeny(rule *parse.Value) bool {
	isNames := adapter.Either(adapter.IsString, adapter.IsStrings)
	return rule.Get("decision").Str() == "deny" && adapter.Whole(0, 999)(rule.Get("priority")) && isNames(rule.Get("toolName")) &&
		adapter.MapOf(isNames)(rule.Without("priority")) && rule.Without("decision", "priority", "toolName", "commandPrefix", "mcpName").IsEmpty()
}

// userPolicies notes each of the user's policy files, with the tools that it denies at a priority that a forced prompt outranks.
func userPolicies(s *adapter.Scan, files []adapter.File) {
	for _, file := range files {
		var denied []string
		if document, err := s.Decode(file, adapter.TOML); err == nil {
			for _, rule := range document.Root.Get("rule").Elements() {
				priority, _ := strconv.ParseFloat(rule.Get("priority").Str(), 64)
				if rule.Get("decision").Str() != "deny" || priority > confirmationPriority {
					continue
				}
				if denied = append(denied, rule.Get("toolName").Strings()...); rule.Get("toolName") == nil || rule.Get("mcpName") != nil {
					denied = append(denied, "*")
				}
			}
		}
		s.Add(file, adapter.Item{Kind: adapter.Permission, Table: userPolicyName, Value: parse.NewList(denied...)})
	}
}

func mergePolicies(merged adapter.Settings, user, project []adapter.Item) {
	var files, denied []string
	for _, item := range user {
		if item.Table == userPolicyName {
			files, denied = append(files, "your policy file "+filepath.Base(item.Path)), append(denied, item.Value.Strings()...)
		}
	}
	paths := adapter.Select(project, settingsName, "policyPaths")
	if len(paths) > 0 {
		files = nil
	}
	merged.Set("your policies", policy.Guards{Members: files}, paths...)

	prompts := adapter.Select(project, settingsName, "tools.confirmationRequired")
	var softened []string
	for _, tool := range adapter.Last(adapter.Select(user, settingsName, "tools.confirmationRequired"), prompts).Strings() {
		if slices.ContainsFunc(denied, func(name string) bool {
			return canonicalTool(name) == canonicalTool(tool) || strings.Contains(name+tool, "*")
		}) {
			softened = append(softened, "a prompt for "+tool+", which outranks a deny in your policies")
		}
	}
	merged.Set("prompts over your policies", policy.Grants{Members: softened}, prompts...)

	var rules []string
	var sources []adapter.Item
	for _, item := range project {
		if item.Table == denyPolicyName {
			sources = append(sources, item)
			for _, rule := range item.Value.Get("rule").Elements() {
				rules = append(rules, string(rule.AppendJSON(nil, true)))
			}
		}
	}
	merged.Set("workspace policies", policy.Guards{Members: rules}, sources...)
}
