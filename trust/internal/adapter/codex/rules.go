package codex

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const rulesName = "codex rules"

// loadRules adds a rules file. One error in any such file makes Codex drop the rules of all of them, the
// user's too, so only a file that is surely valid can count as tighter.
func loadRules(s *adapter.Scan, file adapter.File) {
	data, err := file.Bytes()
	if err != nil {
		s.Unparsed(file, &parse.Error{Cause: err.Error(), Limit: true})
		return
	}
	title := "command rules in " + filepath.Base(file.Path)
	rules, err := parseRules(string(data))
	if err != nil {
		failure := parse.AsError(err)
		s.Add(file, adapter.Item{Kind: adapter.Permission, Title: title, Line: failure.Line, Covers: s.Whole(file), Guard: true,
			Summary: "cannot be compared: " + failure.Cause, Notes: []string{"they may allow any command, and an error in them switches off your own rules"}})
		return
	}
	prefixes := map[string][]string{}
	for _, rule := range rules {
		prefixes[rule.decision] = append(prefixes[rule.decision], rule.prefixes()...)
	}
	var fields []parse.Field
	var summary []string
	for _, decision := range []string{"allow", "prompt", "forbidden"} {
		if list := slices.Compact(slices.Sorted(slices.Values(prefixes[decision]))); len(list) > 0 {
			fields = append(fields, parse.Field{Key: decision, Value: parse.NewList(list...)})
			summary = append(summary, decision+": "+strings.Join(list, ", "))
		}
	}
	if len(fields) == 0 {
		return
	}
	item := adapter.Item{Kind: adapter.Permission, Title: title, Line: rules[0].line, Table: rulesName, ByMerge: true,
		Value: parse.NewObject(fields...), Summary: adapter.Brief(strings.Join(summary, "; "))}
	if len(prefixes["allow"]) > 0 {
		item.Notes = []string{"an allowed command runs outside the sandbox"}
	}
	s.Add(file, item)
	// The model is shown a justification when a rule stops it.
	var reasons []string
	for _, rule := range rules {
		reasons = append(reasons, rule.justification)
	}
	if hidden := parse.Hidden(strings.Join(reasons, "\n")); len(hidden) > 0 {
		s.Add(file, adapter.Item{Kind: adapter.Instructions, Key: []string{"(hidden)"}, Title: "hidden characters", Summary: adapter.Brief(hidden[0].Text), Covers: s.Whole(file)})
	}
}

// prefixes spells out each choice among the rule's alternatives, as words that hold no space or wildcard.
func (r rule) prefixes() []string {
	prefixes := []string{""}
	for i, alternatives := range r.pattern {
		var longer []string
		for _, prefix := range prefixes {
			if i > 0 {
				prefix += " "
			}
			for _, word := range alternatives {
				longer = append(longer, prefix+strings.ReplaceAll(adapter.Literal(word), " ", "%20"))
			}
		}
		prefixes = longer
	}
	return prefixes
}

// mergeRules orders the rules of all files by strictness, as Codex does.
func mergeRules(merged adapter.Settings, user, project []adapter.Item) {
	isOther := func(item adapter.Item) bool { return item.Table != rulesName }
	user, project = slices.DeleteFunc(slices.Clone(user), isOther), slices.DeleteFunc(slices.Clone(project), isOther)
	rules := policy.Rules{Default: policy.Mode, Samples: []policy.Call{{Tool: "shell", Subject: "curl example.com"}}}
	for i, decision := range []string{"allow", "prompt", "forbidden"} {
		for _, item := range slices.Concat(user, project) {
			for _, prefix := range item.Value.Get(decision).Strings() {
				rules.List = append(rules.List, policy.Rule{Tool: "shell", Subject: prefix + " *", Syntax: policy.OptionalTail,
					Level: []policy.Level{policy.Allow, policy.Ask, policy.Deny}[i]})
			}
		}
	}
	merged.Set("command rules", rules, project...)

	// A rule for /bin/rm hides the rules for rm from a command that is spelled that way.
	var hiding []string
	for _, item := range project {
		for _, prefix := range item.Value.Get("prompt").Strings() {
			if program, _, _ := strings.Cut(prefix, " "); strings.ContainsAny(program, `/\`) {
				hiding = append(hiding, "a prompt for "+prefix+", which outranks rules that name the program without its folder")
			}
		}
	}
	merged.Set("command rules by path", policy.Grants{Members: hiding}, project...)
}
