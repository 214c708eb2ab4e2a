package gemini

import (
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust/internal/parse"
)

func texts(spans []parse.Span) []string {
	var texts []string
	for _, span := range spans {
		texts = append(texts, span.Text)
	}
	return texts
}

func TestImports(t *testing.T) {
	for text, want := range map[string][]string{
		"@a.md and\t@./b\n@/c":       {"a.md", "./b", "/c"},
		"me@example.com @ @1 @~/a":   nil,
		"` @a ` ```\n@b\n```":        nil,
		"~~~\n@a\n~~~":               {"a"},
		"`\n\nthen ` @a ` is live":   {"a"},
		"``` @a `` @b":               {"b"},
		"```` @a ` @b, never closed": {"a", "b,"},
	} {
		if got := texts(imports(text)); !slices.Equal(got, want) {
			t.Errorf("%q imports %q, want %q", text, got, want)
		}
	}
}

func TestInjections(t *testing.T) {
	for text, want := range map[string][]string{
		"a !{ b {{args}} } c !{d}": {"b {{args}}", "d"},
		"! {a} @{b}":               nil,
		"!{a {b}":                  {"a {b}"},
	} {
		if got := texts(injections(parse.NewString(text), "!{")); !slices.Equal(got, want) {
			t.Errorf("%q runs %q, want %q", text, got, want)
		}
	}
}

// FuzzPrompts holds codeLength against the backtracking search that it stands for.
func FuzzPrompts(f *testing.F) {
	f.Add("`` @a ` !{b} ```")
	f.Add("```` !{{")
	f.Fuzz(func(t *testing.T, text string) {
		for _, span := range append(imports(text), injections(parse.NewString(text), "!{")...) {
			if !strings.Contains(text, span.Text) {
				t.Errorf("%q is not in %q", span.Text, text)
			}
		}
		text = "`" + text
		want := 0
		for run := len(text) - len(strings.TrimLeft(text, "`")); run > 0 && want == 0; run-- {
			if at := strings.Index(text[run:], text[:run]); at >= 0 {
				want = at + 2*run
			}
		}
		if got := codeLength(text); got != want {
			t.Errorf("the code in %q is %d bytes, want %d", text, got, want)
		}
	})
}
