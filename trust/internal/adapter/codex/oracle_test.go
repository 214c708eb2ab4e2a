//go:build oracle

package codex

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// TestOracleRules gives the real Codex rules files that we take for valid: the written ones, and seeded edits
// of them. One that it rejected would switch off the user's rules unseen.
func TestOracleRules(t *testing.T) {
	if _, err := realDecision(t, `prefix_rule(["a"], "deny")`, []string{"a"}); err == nil {
		t.Fatal("the control, an unknown decision, was not rejected")
	}
	seeds := slices.Sorted(maps.Keys(ruleFiles))
	pieces := []string{"", " ", "\n", "\r\n", "\t", ",", "#", "\"", "'", "\\", "\\n", "[", "]", "(", ")", "=", "/", "\f", "\u00a0", "\u2028", "\x01", "{", "a", `"b",`, `["b"],`}
	random, tried := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for i := 0; len(tried) < 300; i++ {
		source := seeds[i%len(seeds)]
		for range min(i/len(seeds), 1+random.IntN(2)) {
			at := random.IntN(len(source))
			source = source[:at] + pieces[random.IntN(len(pieces))] + source[at+random.IntN(2):]
		}
		rules, err := parseRules(source)
		if err != nil || len(rules) == 0 || tried[source] {
			continue
		}
		tried[source] = true
		last := rules[len(rules)-1]
		var command []string
		for _, alternatives := range last.pattern {
			command = append(command, alternatives[0])
		}
		if got, err := realDecision(t, source, command); err != nil || got != last.decision {
			t.Errorf("%q: Codex gives %q and %v for %q, and we give %q", source, got, err, command, last.decision)
		}
	}
}

func realDecision(t *testing.T, source string, words []string) (string, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.rules"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), testtool.Need(t, "bwrap"), append([]string{"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		testtool.Need(t, "codex"), "execpolicy", "check", "--rules", "a.rules", "--"}, words...)...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	output, err := command.Output()
	if err != nil {
		return "", err
	}
	var result struct{ Decision string }
	err = json.Unmarshal(output, &result)
	return result.Decision, err
}
