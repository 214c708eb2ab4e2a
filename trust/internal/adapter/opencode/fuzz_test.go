package opencode

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Whatever a variable holds, text with plain tokens must keep its keys.
func FuzzPlainTokens(f *testing.F) {
	for _, text := range []string{`{"a": "x{env:A}y"}`, "{\n// {env:A}\n\"a\": 1}", `{"a{env:A}": 1}`, `{/* *{env:A}/ "a": 1 /* */}`,
		`{/* {env:A */ "a": 1 /* } */}`, "{/*\n// *{env:A}/ \"a\": 1 /*\n*/}", `{"a": "{file:x}", "b": ["{env:B}"]}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parse.JSON([]byte(text))
		if err != nil || !tokensArePlain(text, before.Root) {
			return
		}
		after, err := parse.JSON([]byte(withoutVariables(text)))
		if err != nil || !slices.Equal(before.Root.Keys(), after.Root.Keys()) {
			t.Errorf("%q counts as plain, but reads as %q (%v)", text, withoutVariables(text), err)
		}
	})
}

// A widened glob must match every name that the glob does.
func FuzzWiden(f *testing.F) {
	for _, seed := range [][2]string{{"rule-?.md", "rule-1.md"}, {"[a-c]*.md", "b1.md"}, {`a\*b`, "a*b"}, {"*/x[0-9]y[0-9]z", "d/x1y2z"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		patterns := widen(glob)
		// Go's matcher knows no braces, and lets a class or an escape stand for a slash.
		matched, _ := path.Match(glob, name)
		if !matched || strings.ContainsAny(glob, "{}") || path.Clean(name) != name || strings.Contains(name, "..") ||
			strings.Count(glob, "/") != strings.Count(name, "/") || strings.Contains(glob, "/") && strings.ContainsAny(glob, `[\`) {
			return
		}
		if matched, _ = path.Match(patterns[0], name); !matched {
			t.Errorf("%q matches %q, but %q does not", glob, name, patterns)
		}
	})
}
