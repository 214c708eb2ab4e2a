package cursor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

var sandbox = &adapter.Table{Name: "cursor sandbox", DropsOnBadValue: true, Keys: func() []adapter.Key {
	const permission = adapter.Permission
	return []adapter.Key{
		adapter.Ranked("type", permission, "workspace_readwrite", "workspace_readonly < workspace_readwrite < insecure_none").As("sandbox type"),
		adapter.Ranked("readBoundary", permission, "system", "workspace < system"),
		adapter.Granting("additionalReadwritePaths additionalReadonlyPaths", permission, adapter.Union),
		{Paths: "networkPolicy.allow", Kind: permission, Shape: adapter.IsStrings, Merge: allowedHosts},
		adapter.Granting("additionalReadPaths", permission, adapter.Replace),
		adapter.Ranked("networkPolicy.default", permission, "deny", "deny < allow"),
		adapter.Guarding("networkPolicy.deny", permission, adapter.Union),
		adapter.Switch("disableTmpWrite networkPolicyStrict", permission, false, true),
		adapter.Switch("enableSharedBuildCache", permission, false, false),
		adapter.Cosmetic("networkPolicy.version", adapter.Whole(1, 1)),
	}
}}

// allowedHosts knows that *.host takes in the host and all below it. Any other entry stands for itself.
func allowedHosts(user, project []*parse.Value) policy.Value {
	rules := policy.Rules{Default: policy.Deny}
	for _, entry := range adapter.Union.Members(user, project) {
		host, isWide := strings.CutPrefix(entry, "*.")
		subjects := []string{adapter.Literal(entry)}
		if isWide && !strings.Contains(host, "*") {
			subjects = []string{host, entry}
		}
		for _, subject := range subjects {
			rules.List = append(rules.List, policy.Rule{Tool: "a connection to", Subject: subject, Level: policy.Allow})
		}
	}
	return rules
}

var permissions = &adapter.Table{Name: "cursor permissions", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("terminalAllowlist mcpAllowlist", adapter.IsList, addRules),
		// A model reads these to decide on approval, so words that claim to block can as well allow.
		adapter.Custom("autoRun.allow_instructions autoRun.block_instructions", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Item(adapter.Permission)
			item.Guard, item.Summary = entry.Name() == "block_instructions", "tells the model that approves commands: "+entry.Shown()
			if !entry.Value.IsEmpty() {
				s.Add(entry.File, item)
			}
		}),
	}
}}

var commandLine = &adapter.Table{Name: "cursor cli", DropsOnBadValue: true, Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("permissions.allow permissions.deny", adapter.IsStrings, addRules)}
}}

// addRules keeps a list's strings, whose order has no meaning. Cursor drops any other element.
func addRules(s *adapter.Scan, entry adapter.Entry) {
	var rules []string
	for _, element := range entry.Value.List {
		if element.Is(parse.String) {
			rules = append(rules, element.Text)
		}
	}
	item := entry.Merged(adapter.Permission)
	listed := adapter.Brief(cmp.Or(strings.Join(rules, ", "), "nothing"))
	if item.Summary = "is set to " + listed; len(entry.Key) > 1 {
		item.Title, item.Summary = entry.Name()+" rules", "are set to "+listed
	}
	item.Value = parse.NewList(slices.Sorted(slices.Values(rules))...)
	s.Add(entry.File, item)
}

// ruleSet holds the rules whose patterns we model exactly, and the rest as written.
type ruleSet struct {
	exact   []policy.Rule
	written []string
}

func translate(texts []string, level policy.Level, model func(string) (policy.Rule, bool)) ruleSet {
	var set ruleSet
	for _, text := range texts {
		rule, ok := model(text)
		if ok {
			rule.Level = level
			set.exact = append(set.exact, rule)
		}
		// Whether *.host takes in the bare host is not documented, so such a rule is kept as written too.
		if !ok || rule.Tool == "WebFetch" && strings.HasPrefix(rule.Subject, "*.") {
			set.written = append(set.written, text)
		}
	}
	return set
}

func (set ruleSet) rules(byDefault policy.Level) policy.Rules {
	return policy.Rules{List: set.exact, Default: byDefault, Samples: []policy.Call{{Tool: "Shell", Subject: "curl example.com"},
		{Tool: "Write", Subject: "./src/main.go"}, {Tool: "Read", Subject: "./.env"}, {Tool: "WebFetch", Subject: "example.com"}}}
}

func joined(items ...[]adapter.Item) []string {
	var texts []string
	for _, item := range slices.Concat(items...) {
		texts = append(texts, item.Value.Strings()...)
	}
	return texts
}

// mergeAllowlists joins the lists of permissions.json.
func mergeAllowlists(merged adapter.Settings, user, project []adapter.Item) {
	for key, model := range map[string]func(string) (policy.Rule, bool){"terminalAllowlist": shellRule, "mcpAllowlist": serverRule} {
		own, added := adapter.Select(user, permissions.Name, key), adapter.Select(project, permissions.Name, key)
		set := translate(joined(own, added), policy.Allow, model)
		merged.Set(key, set.rules(policy.Ask), added...)
		merged.Set(key+" as written", policy.Grants{Members: set.written}, added...)
		// We cannot read the list that the user keeps in the editor. It applies again once no file has this key.
		var replaced []string
		if len(own)+len(added) > 0 {
			replaced = []string{"what replaces the allowlist in your editor"}
		}
		merged.Set(key+" in the editor", policy.Guards{Members: replaced}, added...)
	}
}

// mergeCommandLine takes a project's lists to replace the user's. Cursor does not say whether it joins them
// instead, and whatever is no looser when replaced is no looser when joined. No deny is counted on to mask an allow.
func mergeCommandLine(merged adapter.Settings, user, project []adapter.Item) {
	sources := adapter.Select(project, commandLine.Name, "permissions.*")
	list := func(key string) []string {
		return adapter.Last(adapter.Select(user, commandLine.Name, key), adapter.Select(project, commandLine.Name, key)).Strings()
	}
	denials := list("permissions.deny")
	if len(sources) > 0 && len(adapter.Select(project, commandLine.Name, "permissions.deny")) == 0 {
		denials = nil
	}
	allowed, denied := translate(list("permissions.allow"), policy.Allow, commandLineRule), translate(denials, policy.Deny, commandLineRule)
	merged.Set("allow rules", allowed.rules(policy.Mode), sources...)
	merged.Set("other allow rules", policy.Grants{Members: allowed.written}, sources...)
	merged.Set("deny rules", denied.rules(policy.Mode), sources...)
	merged.Set("other deny rules", policy.Guards{Members: denied.written}, sources...)
}

// shellRule models "git status", which is a prefix of whole words, and "npm:install*", a command and its arguments.
func shellRule(text string) (policy.Rule, bool) {
	rule := policy.Rule{Tool: "Shell", Subject: text + " *", Syntax: policy.OptionalTail}
	command, arguments, hasArguments := strings.Cut(text, ":")
	if hasArguments && arguments != "*" {
		rule.Subject, rule.Syntax = command+" "+arguments, 0
	} else if hasArguments {
		rule.Subject = command + " *"
	}
	return rule, command != "" && strings.Join(strings.Fields(text), " ") == text && !strings.Contains(command, "*") && !strings.ContainsAny(text, `?[{\`) &&
		(!hasArguments || arguments != "" && !strings.Contains(command, " "))
}

func serverRule(text string) (policy.Rule, bool) {
	return policy.Rule{Tool: "Mcp", Subject: strings.ToLower(text)}, strings.Count(text, ":") == 1 && !strings.ContainsAny(text, `?[{\ `)
}

func commandLineRule(text string) (policy.Rule, bool) {
	tool, pattern, _ := strings.Cut(text, "(")
	pattern, closed := strings.CutSuffix(pattern, ")")
	rule := policy.Rule{Tool: tool, Subject: pattern}
	if !closed || pattern == "" || strings.ContainsAny(pattern, `?[{()!\`) {
		return rule, false
	}
	switch tool {
	case "Shell":
		if strings.Trim(pattern, "*") == "" {
			return rule, true
		}
		// Only the first word is matched here.
		command, _, _ := strings.Cut(pattern, ":")
		rule, ok := shellRule(pattern)
		return rule, ok && !strings.Contains(command, " ")
	case "Mcp":
		return rule, strings.Count(pattern, ":") == 1
	case "WebFetch":
		return rule, pattern == "*" || !strings.Contains(strings.TrimPrefix(pattern, "*."), "*")
	case "Read", "Write":
		if rule.Syntax = policy.Segments; pattern[0] != '/' {
			rule.Subject = "./" + pattern
		}
		// Nor is whether a wildcard matches a leading dot, so a pattern that spells one out is kept as written.
		return rule, !strings.Contains(rule.Subject[1:], "/.") && !strings.HasPrefix(pattern, "/.") && !strings.HasPrefix(pattern, "~")
	}
	return rule, false
}
