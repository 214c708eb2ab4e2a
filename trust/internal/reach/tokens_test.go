package reach

import (
	"strings"
	"testing"
)

func TestAScriptWithTooManyTokensIsNotReadForSure(t *testing.T) {
	for count, wantLine := range map[int]int{maxScriptTokens - 1: 0, maxScriptTokens + 1: 2} {
		if found, line := lex("\n"+strings.Repeat(";", count), javascript, nil); line != wantLine || len(found) > maxScriptTokens {
			t.Errorf("of %d tokens, %d are kept, and reading fails at line %d", count, len(found), line)
		}
	}
}
