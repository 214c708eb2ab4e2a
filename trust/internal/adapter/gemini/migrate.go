package gemini

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// migrate moves legacy keys as Gemini does when it starts. It saves the result over the repository's file,
// which then gives the same items as before. A legacy key that clashes with its new form is left to be judged too.
func migrate(root *parse.Value) *parse.Value {
	const (
		oldInvestigator = "experimental.codebaseInvestigatorSettings."
		investigator    = "agents.overrides.codebase_investigator."
	)
	for _, move := range []struct {
		from, to string
		negated  bool
	}{
		{"general.disableAutoUpdate", "general.enableAutoUpdate", true},
		{"general.disableUpdateNag", "general.enableAutoUpdateNotification", true},
		{"ui.accessibility.disableLoadingPhrases", "ui.accessibility.enableLoadingPhrases", true},
		{"context.fileFiltering.disableFuzzySearch", "context.fileFiltering.enableFuzzySearch", true},
		{"tools.approvalMode", "general.defaultApprovalMode", false},
		{"experimental.plan", "general.plan.enabled", false},
		{"experimental.cliHelpAgentSettings.enabled", "agents.overrides.cli_help.enabled", false},
		{oldInvestigator + "enabled", investigator + "enabled", false},
		{oldInvestigator + "maxNumTurns", investigator + "runConfig.maxTurns", false},
		{oldInvestigator + "maxTimeMinutes", investigator + "runConfig.maxTimeMinutes", false},
		{oldInvestigator + "model", investigator + "modelConfig.model", false},
		{oldInvestigator + "thinkingBudget", investigator + "modelConfig.generateContentConfig.thinkingConfig.thinkingBudget", false},
	} {
		from, to := strings.Split(move.from, "."), strings.Split(move.to, ".")
		value := root.Get(from...)
		if value == nil || !isFree(root, to) || move.negated && !value.Is(parse.Bool) {
			continue
		}
		if line := value.Line; move.negated {
			value = parse.NewBool(value.IsFalse())
			value.Line = line
		}
		root = with(without(root, from), to, value)
	}
	if phrases, key := root.Get("ui", "accessibility", "enableLoadingPhrases"), []string{"ui", "loadingPhrases"}; phrases.IsFalse() && isFree(root, key) {
		root = with(root, key, parse.NewString("off"))
	}
	return root
}

// isFree reports whether a key is unset, with only objects on the way to it.
func isFree(value *parse.Value, key []string) bool {
	return value == nil || len(key) > 0 && value.Is(parse.Object) && isFree(value.Get(key[0]), key[1:])
}

func with(root *parse.Value, key []string, value *parse.Value) *parse.Value {
	line := value.Line
	for _, name := range slices.Backward(key) {
		value = parse.NewObject(parse.Field{Key: name, Value: value, Line: line})
	}
	return adapter.Overlay(root, value)
}

// without removes a key, and the objects that held nothing else.
func without(object *parse.Value, key []string) *parse.Value {
	fields := slices.Clone(object.Members())
	for i, field := range fields {
		if field.Key != key[0] {
			continue
		}
		if fields[i].Value = nil; len(key) > 1 {
			if rest := without(field.Value, key[1:]); !rest.IsEmpty() {
				fields[i].Value = rest
			}
		}
	}
	return parse.NewObject(fields...)
}
