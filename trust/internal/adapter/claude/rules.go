package claude

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

func addRules(s *adapter.Scan, entry adapter.Entry) {
	item := entry.Merged(adapter.Permission)
	rules := entry.Value.Strings()
	item.Title, item.Summary = entry.Name()+" rules", listRules(rules)
	item.SavedAnswers = entry.Name() == "allow" && strings.EqualFold(filepath.Base(entry.Path), "settings.local.json")
	// Order matters only around a ! pattern.
	if !slices.ContainsFunc(rules, isNegation) {
		item.Value = parse.NewList(slices.Sorted(slices.Values(rules))...)
	}
	s.Add(entry.File, item)
}

// listRules names every rule, each tool once. The list is not shortened, as the worst rule may be the last.
func listRules(rules []string) string {
	var tools []string
	specifiers := map[string][]string{}
	for _, rule := range rules {
		tool, specifier, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
		if specifier == "" {
			tool = rule
		} else {
			tool += ":"
		}
		if _, seen := specifiers[tool]; !seen {
			tools = append(tools, tool)
		}
		specifiers[tool] = append(specifiers[tool], specifier)
	}
	// A tool with no specifier is the widest rule, so those come first.
	slices.SortStableFunc(tools, func(a, b string) int { return strings.Count(a, ":") - strings.Count(b, ":") })
	for i, tool := range tools {
		tools[i] = strings.TrimSpace(tool + " " + strings.Join(specifiers[tool], ", "))
	}
	return strings.Join(tools, "; ")
}

func isNegation(rule string) bool { return strings.Contains(rule, "(!") }

// ruleSet holds rules in two parts: those whose patterns we model exactly, and the rest as written.
// The strictest matching rule wins, so judging the parts apart is sound.
type ruleSet struct {
	exact                  [policy.Allow + 1][]policy.Rule
	grants, guards, denies []string
}

// mergePermissions orders the rules of all files by strictness, as Claude Code does.
func mergePermissions(merged adapter.Settings, user, project []adapter.Item) {
	var set ruleSet
	var sources []adapter.Item
	for _, list := range []struct {
		name  string
		level policy.Level
	}{{"allow", policy.Allow}, {"ask", policy.Ask}, {"deny", policy.Deny}} {
		for _, item := range adapter.Select(user, settingsName, "permissions."+list.name) {
			set.add(item.Value.Strings(), list.level, "~/.claude")
		}
		for _, item := range adapter.Select(project, settingsName, "permissions."+list.name) {
			set.add(item.Value.Strings(), list.level, ".")
			sources = append(sources, item)
		}
	}
	merged.Set("permission rules", set.rules(), sources...)
	merged.Set("other allow rules", policy.Grants{Members: set.grants}, sources...)
	merged.Set("other deny and ask rules", policy.Guards{Members: set.guards}, sources...)
	merged.Set("other deny rules", policy.Guards{Members: set.denies}, sources...)
}

func (set *ruleSet) rules() policy.Rules {
	return policy.Rules{
		List:    slices.Concat(set.exact[policy.Allow], set.exact[policy.Ask], set.exact[policy.Deny]),
		Default: policy.Mode,
		Samples: []policy.Call{{Tool: "Bash", Subject: "curl example.com"}, {Tool: "Edit", Subject: "./src/main.go"},
			{Tool: "Read", Subject: "./.env"}, {Tool: "WebFetch", Subject: "example.com"}},
	}
}

// add takes in one file's list. Home is the folder that /x means in that file.
func (set *ruleSet) add(rules []string, level policy.Level, home string) {
	later := exceptionsAfter(rules)
	for i, text := range rules {
		if isNegation(text) && level != policy.Allow {
			continue
		}
		// A ! pattern carves an exception out of the earlier path rules of its own list.
		exceptions := ""
		if tool, _, _ := strings.Cut(text, "("); (tool == "Read" || tool == "Edit") && level != policy.Allow {
			exceptions = later[i]
		}
		exact, ok := translate(text, level, home)
		if strings.Contains(text, "(/") && !strings.Contains(text, "(//") && home != "." {
			text += " in your own settings"
		}
		switch {
		case ok && exceptions == "":
			set.exact[level] = append(set.exact[level], exact...)
		case level == policy.Allow:
			set.grants = append(set.grants, text)
		case exceptions != "":
			set.guards = append(set.guards, "the "+level.String()+" rule "+text+" except "+exceptions)
		case level == policy.Deny:
			// A deny also keeps the promise of an ask.
			set.guards, set.denies = append(set.guards, "the rule "+text), append(set.denies, "the deny of "+text)
		default:
			set.guards = append(set.guards, "the rule "+text)
		}
	}
}

// exceptionsAfter names, for each rule, the ! patterns that follow it. A long run of them goes by its digest.
func exceptionsAfter(rules []string) []string {
	const longest = 300
	later, patterns := make([]string, len(rules)), ""
	for i, text := range slices.Backward(rules) {
		if later[i] = patterns; isNegation(text) {
			if patterns = strings.TrimSpace(text + " " + patterns); len(patterns) > longest {
				patterns = adapter.ValueDigest(parse.NewString(patterns))
			}
		}
	}
	return later
}

// translate gives the patterns of one rule, or false if we cannot be sure of what it matches.
func translate(text string, level policy.Level, home string) ([]policy.Rule, bool) {
	tool, specifier, hasSpecifier := strings.Cut(text, "(")
	specifier, closed := strings.CutSuffix(specifier, ")")
	// Claude Code skips a rule that it finds malformed, so an odd one must not count as a restriction.
	if hasSpecifier != closed || !isToolName(tool) || hasSpecifier && (specifier == "" || strings.ContainsAny(specifier, `\()`) || specifier != strings.TrimSpace(specifier)) {
		return nil, false
	}
	rule := policy.Rule{Tool: tool, Subject: "*", Level: level}
	switch {
	case strings.HasPrefix(tool, "mcp__") && !hasSpecifier:
		if strings.Count(tool, "__") == 1 && !strings.Contains(tool, "*") {
			rule.Tool += "__*"
		}
		return []policy.Rule{rule}, true
	case !hasSpecifier || specifier == "*" && tool == "Bash":
		// Some old names are aliases, and we do not know them all.
		return []policy.Rule{rule}, !slices.Contains([]string{"Task", "Cd", "KillShell", "BashOutput"}, tool)
	case tool == "Bash":
		return bashRule(rule, specifier)
	case tool == "WebFetch":
		host, ok := strings.CutPrefix(strings.ToLower(specifier), "domain:")
		rule.Subject = strings.TrimSuffix(host, ".")
		return []policy.Rule{rule}, ok && host != "" && (host == "*" || !strings.ContainsAny(strings.TrimPrefix(host, "*."), "*/:"))
	case tool == "Read" || tool == "Edit":
		return pathRule(rule, specifier, home)
	}
	return nil, false
}

func isToolName(name string) bool {
	rest := strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-*")
	return rest == "" && name != "" && !strings.Contains(name, " ") && (name[0] >= 'A' && name[0] <= 'Z' || name[0] == '*' || strings.HasPrefix(name, "mcp__"))
}

// needsOwnRule reports whether a wildcard that matches a command's text may still not allow it. Claude Code
// splits a command at its operators, and holds back programs that run others, unless a rule spells it all out.
func needsOwnRule(command string) bool {
	return strings.ContainsAny(command, ";&|<>`$\n\r") || slices.ContainsFunc(strings.Fields(command), func(word string) bool {
		return strings.HasPrefix(word, "-exec") || slices.Contains([]string{"-delete", "-ok", "-okdir", "watch", "setsid", "ionice", "flock"}, word)
	})
}

func bashRule(rule policy.Rule, specifier string) ([]policy.Rule, bool) {
	if rule.Level == policy.Allow && needsOwnRule(specifier) {
		return nil, false
	}
	if prefix, ok := strings.CutSuffix(specifier, ":*"); ok {
		if prefix == "" || strings.Contains(prefix, "*") {
			return nil, false
		}
		specifier = prefix + " *"
	}
	rule.Subject = specifier
	// The ending is optional only when it is the pattern's one wildcard.
	if strings.Count(specifier, "*") == 1 {
		rule.Syntax = policy.OptionalTail
	}
	word, _, _ := strings.Cut(specifier, " ")
	// Bash(name:value) may be a rule on a parameter.
	return []policy.Rule{rule}, !strings.Contains(specifier, ":*") && (rule.Level == policy.Allow || !strings.Contains(word, ":")) &&
		(strings.Count(specifier, "*") <= 1 || !strings.HasSuffix(specifier, " *"))
}

// pathRule models a gitignore pattern over paths that begin with /, ~/ or ./.
//
// One file can be named in more than one of these ways, and we treat the names as different files. That
// only ever hides a cover: a deny that masks a new allow, or an allow that already held it.
func pathRule(rule policy.Rule, pattern, home string) ([]policy.Rule, bool) {
	base, rest := ".", strings.TrimPrefix(pattern, "./")
	anchored := strings.Contains(strings.TrimSuffix(rest, "/"), "/")
	switch {
	case strings.HasPrefix(pattern, "//"):
		base, rest = "", pattern[2:]
	case strings.HasPrefix(pattern, "~/"):
		base, rest = "~", pattern[2:]
	case strings.HasPrefix(pattern, "/"):
		base, rest, anchored = home, pattern[1:], true
	case rest != pattern && !anchored:
		// Whether ./x also matches deeper down is not documented.
		return nil, false
	}
	folder, isTree := strings.CutSuffix(rest, "/**")
	if base == "." && rest == pattern && isTree && !strings.Contains(folder, "/") && rule.Level != policy.Allow {
		anchored = false
	}
	if base != "." {
		anchored = true
	}
	if rest == "" || path.Clean(rest) != rest || strings.ContainsAny(rest, "[]{}!#?") || strings.HasPrefix(rest, "..") || strings.HasPrefix(rest, "~") {
		return nil, false
	}
	for segment := range strings.SplitSeq(rest, "/") {
		if segment != "**" && strings.Contains(segment, "**") {
			return nil, false
		}
	}
	if rule.Syntax, rule.Subject = policy.Segments, base+"/"+rest; !anchored {
		rule.Subject = base + "/**/" + rest
	}
	// A pattern that matches a folder matches all that is in it.
	inside := rule
	inside.Subject += "/**"
	if strings.HasSuffix(rest, "**") {
		return []policy.Rule{rule}, true
	}
	return []policy.Rule{rule, inside}, true
}
