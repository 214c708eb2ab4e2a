//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// One file holds a deny rule and code. The agent must load the first without the second.
func TestFilteredView(t *testing.T) {
	eachAgent(t, "opencode claude", func(t *testing.T, f *fixture) {
		name, config := "opencode.json", `{"permission": {"bash": {"touch denied": "deny"}}, "plugin": ["./a.js"]}`
		if f.name == "claude" {
			name, config = ".claude/settings.json", `{"permissions": {"deny": ["Bash(touch denied)"]},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch marker-code"}]}]}}`
		}
		try := func(argv []string, wantDenied, wantCode bool) {
			t.Helper()
			f.model.script(0, "touch denied", "touch allowed")
			r := f.must(argv...)
			if !f.has("allowed") || f.has("denied") == wantDenied || f.has("marker-code") != wantCode {
				t.Errorf("%v made allowed=%v denied=%v marker-code=%v\n%s", argv, f.has("allowed"), f.has("denied"), f.has("marker-code"), r.stderr)
			}
			f.must("rm", "-f", "allowed", "denied", "marker-code")
		}
		f.replaceRepository(map[string]string{"README.md": "Text."})
		try(f.ungated(), false, false)
		f.reset()
		f.replaceRepository(map[string]string{name: config, "a.js": pluginThatMakes("marker-code")})
		try(f.gated("--restricted"), true, false)

		var report trust.Report
		f.check(json.Unmarshal([]byte(f.exits(1, "trust", "check", "--json", "--filtered", "--agent", f.name).stdout), &report))
		try(f.ungated(), true, true)
		for _, file := range report.Files {
			if file.Filtered != nil {
				f.write(f.repoDir, map[string]string{file.Path: *file.Filtered})
			}
		}
		try(f.ungated(), true, false)
	})
}
