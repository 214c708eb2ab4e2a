//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

func TestClaudeMakesAWorktreeBehindTheGate(t *testing.T) {
	eachAgent(t, "claude", func(t *testing.T, f *fixture) {
		hook := func(marker string) map[string]string {
			command := "pwd > " + filepath.Join(f.base, marker)
			return map[string]string{".claude/settings.json": `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "` + command + `"}]}]}}`}
		}
		ranIn := func(marker string) string {
			folder, _ := os.ReadFile(filepath.Join(f.base, marker))
			return strings.TrimSpace(string(folder))
		}
		// A worktree starts from the remote's branch, which has another hook than the one that is approved.
		f.write(f.repoDir, hook("remote-ran"))
		f.commit()
		f.must("git", "clone", "-q", "--bare", ".", "../remote")
		f.must("sh", "-c", "git remote add origin ../remote && git fetch -q origin && git remote set-head origin -a")
		f.write(f.repoDir, hook("approved-ran"))
		f.commit()
		f.approve()
		if f.exits(1, append(f.gated(), "--worktree", "one")...); ranIn("remote-ran") != "" {
			t.Fatal("the remote's hook ran")
		}
		f.must("sh", "-c", "git push -q origin HEAD")
		if f.must(append(f.gated(), "--worktree", "two")...); !strings.HasSuffix(ranIn("approved-ran"), "/.claude/worktrees/two") {
			t.Errorf("the approved hook ran in %q", ranIn("approved-ran"))
		}
	})
}

func TestClaudeRemovesAServerWithoutStartingAnything(t *testing.T) {
	testtool.Need(t, "strace")
	eachAgent(t, "claude", func(t *testing.T, f *fixture) {
		f.write(f.repoDir, map[string]string{".mcp.json": `{"mcpServers": {"a": {"command": "true"}, "b": {"command": "true"}}}`})
		f.must("strace", "-fqq", "-e", "trace=execve", "-e", "signal=none", "-o", "../trace", "trust", "run", "--", "claude", "mcp", "remove", "a")
		trace, err := os.ReadFile(filepath.Join(f.base, "trace"))
		f.check(err)
		for line := range strings.Lines(string(trace)) {
			if strings.Contains(line, "execve(") && !strings.Contains(line, `"mcp", "remove", "a"`) {
				t.Errorf("it started %s", line)
			}
		}
		if left := f.read(".mcp.json"); strings.Contains(left, `"a"`) || !strings.Contains(left, `"b"`) {
			t.Errorf("the file is now %s", left)
		}
	})
}
