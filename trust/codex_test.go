package trust_test

import (
	"path/filepath"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestCodexInAWorktreeRunsTheMainCheckoutsHooks(t *testing.T) {
	hooks := func(command string) files {
		return files{".codex/hooks.json": `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "` + command + `"}]}]}}`}
	}
	f := newFixture(t, hooks("true"))
	f.options.Agents = []string{"codex"}
	f.git("add", ".")
	f.git("commit", "-m", "Add a hook")
	f.git("worktree", "add", "../linked")
	f.approve(trust.Approval{})
	checkout := f.root
	f.root = filepath.Join(filepath.Dir(checkout), "linked")
	f.expect(trust.Allow)
	f.writeIn(checkout, hooks("touch marker"))
	f.expect(trust.Review)
}
