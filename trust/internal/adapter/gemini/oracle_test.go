//go:build oracle

package gemini

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

const legacy = `{"tools": {"approvalMode": "auto_edit", "useRipgrep": true}, "general": {"disableAutoUpdate": true, "disableUpdateNag": true},
	"ui": {"accessibility": {"disableLoadingPhrases": true}}, "context": {"fileFiltering": {"disableFuzzySearch": false}},
	"experimental": {"plan": false, "worktrees": false, "cliHelpAgentSettings": {"enabled": false},
		"codebaseInvestigatorSettings": {"enabled": true, "maxNumTurns": 3, "maxTimeMinutes": 4, "model": "m", "thinkingBudget": 5}}}`

// TestOracleMigration lets the real Gemini CLI rewrite a file with every legacy key, and compares the result with ours.
func TestOracleMigration(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{".gemini/settings.json": {Data: []byte(legacy)}}); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), testtool.Need(t, "bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		testtool.Need(t, "gemini"), "mcp", "list")
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GEMINI_CLI_TRUST_WORKSPACE=true"}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	saved, err := os.ReadFile(filepath.Join(dir, ".gemini", "settings.json"))
	if err != nil {
		t.Fatal(err)
	}
	before, _ := parse.JSON([]byte(legacy))
	after, err := parse.JSON(saved)
	if err != nil {
		t.Fatal(err)
	}
	if ours := migrate(before.Root); adapter.ValueDigest(ours) != adapter.ValueDigest(after.Root) {
		t.Errorf("Gemini saved\n%s\nand we expect\n%s", after.Root.AppendJSON(nil, true), ours.AppendJSON(nil, true))
	}
}
