package server

import (
	"slices"
	"strings"
	"testing"
)

// FuzzUnquote holds that a server's words are known again, in each way that an agent may quote them.
func FuzzUnquote(f *testing.F) {
	f.Add("a\r\nb", `it's \ "$x"`)
	f.Add("", "\xff!")
	f.Fuzz(func(t *testing.T, first, second string) {
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`", "!", `\!`)
		for _, quoted := range []func(string) string{
			quote,
			func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'" },
			func(word string) string { return `"` + escape.Replace(word) + `"` },
		} {
			line := "node " + quoted(first) + " " + quoted(second)
			if got := unquote(line); !slices.Equal(got, []string{"node", first, second}) {
				t.Errorf("%q is read as %q", line, got)
			}
		}
		unquote(first)
	})
}
