package codex

import (
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust/internal/parse"
)

// ruleFiles maps a rules file to its prefixes, or to "" if it may not count as valid.
var ruleFiles = map[string]string{
	`prefix_rule(pattern=["a"])`:                                                       "allow a",
	`prefix_rule(['a', ["b", "c",],], "prompt",)`:                                      "prompt a b; prompt a c",
	"# c\r\nprefix_rule(\r\n  pattern = [\"a\"], # c\r\n  decision = 'forbidden'\r\n)": "forbidden a",
	"prefix_rule([\"a\"]) # c\n\n  # c\nprefix_rule([\"b\"], \"prompt\")\n":            "allow a; prompt b",
	`prefix_rule(["a b", "*", "\"\\"])`:                                                `allow a%20b ∗ "\`,
	`prefix_rule(["a", "b c"], match=["a 'b c' d", ["a", "b c"]], not_match=["a b"])`:  "allow a b%20c",
	`prefix_rule(["a"], "forbidden", justification="no")`:                              "forbidden a",

	`prefix_rule()`:                               "",
	`prefix_rule([])`:                             "",
	`prefix_rule("a")`:                            "",
	`prefix_rule(["a", []])`:                      "",
	`prefix_rule(["a", [["b"]]])`:                 "",
	`prefix_rule(["a" "b"])`:                      "",
	`prefix_rule(["a"], "deny")`:                  "",
	`prefix_rule(["a"], ["forbidden"])`:           "",
	`prefix_rule(["a"], justification=" ")`:       "",
	`prefix_rule(["a"], justification=["x"])`:     "",
	`prefix_rule(["a"], pattern=["b"])`:           "",
	`prefix_rule(pattern=["a"], "prompt")`:        "",
	`prefix_rule(["a"], "prompt", "x")`:           "",
	`prefix_rule(["a"], patterns=["b"])`:          "",
	`prefix_rule(["a"], match=["b"])`:             "",
	`prefix_rule(["a"], match="a")`:               "",
	`prefix_rule(["a"], match=["a 'b"])`:          "",
	`prefix_rule(["a"], match=[["a", ["b"]]])`:    "",
	`prefix_rule(["a"], not_match=["a b"])`:       "",
	`prefix_rule(["a"], not_match=["/bin/a"])`:    "",
	`prefix_rule(["a"], not_match=[""])`:          "",
	`prefix_rule(["\x61"])`:                       "",
	`prefix_rule(["""a"""])`:                      "",
	`prefix_rule(["a"]) prefix_rule(["b"])`:       "",
	`prefix_rule(["a"]); prefix_rule(["b"])`:      "",
	` prefix_rule(["a"])`:                         "",
	"prefix_rule(\n\t[\"a\"])":                    "",
	"prefix_rule([\"a\nb\"])":                     "",
	"\ufeffprefix_rule([\"a\"])":                  "",
	"# c\rprefix_rule([\"a\"])":                   "",
	"prefix_rule([\"\xff\"])":                     "",
	`prefix_rule(["a"]`:                           "",
	`host_executable(name="a", paths=["/bin/a"])`: "",
}

func TestParseRules(t *testing.T) {
	for source, want := range ruleFiles {
		rules, err := parseRules(source)
		var got []string
		for _, rule := range rules {
			for _, prefix := range rule.prefixes() {
				got = append(got, rule.decision+" "+prefix)
			}
		}
		if strings.Join(got, "; ") != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v, want %q", source, got, err, want)
		}
	}
}

func TestAlternativesHaveALimit(t *testing.T) {
	_, err := parseRules("\nprefix_rule([" + strings.Repeat(`["a", "b"],`, maxPatternWords) + "])")
	if err == nil || parse.AsError(err).Line != 2 || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v, want the limit named at line 2", err)
	}
}

func FuzzParseRules(f *testing.F) {
	for source := range ruleFiles {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		rules, err := parseRules(source)
		if err != nil {
			return
		}
		for _, rule := range rules {
			isWhole := func(prefix string) bool {
				return strings.Count(prefix, " ") == len(rule.pattern)-1 && !strings.Contains(prefix, "*")
			}
			if prefixes := rule.prefixes(); len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(prefix string) bool { return !isWhole(prefix) }) {
				t.Errorf("%q gives the prefixes %q", rule.pattern, prefixes)
			}
		}
	})
}
