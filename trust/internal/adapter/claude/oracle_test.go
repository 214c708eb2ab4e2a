//go:build oracle

package claude

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

const candidates = `{"values": [true, false, 0, 1, 0.5, 30, 100000, 1000000, 2147483647, "", "x", "auto", "dark", "light", "light-daltonized",
	"dark-daltonized", "light-ansi", "dark-ansi", "default", "fullscreen", "verbose", "focus", "normal", "vim", "classic", "readline",
	"iterm2", "terminal_bell", "iterm2_with_bell", "kitty", "ghostty", "notifications_disabled", "tmux", "in-process", "low", "medium",
	"high", "xhigh", "unrestricted", "small", "large", "dontAsk", "manual", "plan", "acceptEdits", "disable", "refuse", "hold",
	"worktree", "none", [], [""], ["x"], ["*"], ["a b(:*"], ["https://example.com:1/*"], [{"serverName": "a"}], [{"serverUrl": ""}],
	[{"serverCommand": [""]}], [{"mode": "deny", "path": "x"}], [{"mode": "deny", "path": "*/"}], [{"mode": "deny", "name": "X"}],
	[{"mode": "deny", "name": "1 x"}], {}, {"mode": "append", "verbs": []}, {"mode": "replace", "verbs": [""]}, {"tips": [""]},
	{"excludeDefault": true, "tips": []}]}`

type assignment struct {
	path  []string
	value *parse.Value
}

// TestOracleFreeValuesNeverDropTheFile gives the real Claude Code every value that we could let through without
// review. One that made it skip the file would switch off the file's approved restrictions unseen.
func TestOracleFreeValuesNeverDropTheFile(t *testing.T) {
	pool, err := parse.JSON([]byte(candidates))
	if err != nil {
		t.Fatal(err)
	}
	var rounds [][]assignment
	for _, key := range settings.Keys() {
		for path := range strings.FieldsSeq(key.Paths) {
			// Opaque values and new grants always need review, and these two stop the probe itself.
			canBeFree := key.Kind == adapter.Inert || key.Kind == adapter.Permission || strings.HasPrefix(path, "permissions.")
			if !canBeFree || path == "disableAllHooks" || path == "sandbox.failIfUnavailable" || strings.HasSuffix(path, "*") {
				continue
			}
			round := 0
			for _, value := range pool.Root.Get("values").List {
				if key.Shape(value) {
					if round == len(rounds) {
						rounds = append(rounds, nil)
					}
					rounds[round] = append(rounds[round], assignment{strings.Split(path, "."), value})
					round++
				}
			}
		}
	}
	if loads(t, []assignment{{[]string{"cleanupPeriodDays"}, parse.NewString("x")}}) {
		t.Fatal("the control, a value of the wrong type, did not drop the file")
	}
	var narrow func([]assignment)
	narrow = func(some []assignment) {
		switch {
		case loads(t, some):
		case len(some) == 1:
			t.Errorf("%s = %s drops the file", strings.Join(some[0].path, "."), some[0].value.AppendJSON(nil, false))
		default:
			narrow(some[:len(some)/2])
			narrow(some[len(some)/2:])
		}
	}
	for _, round := range rounds {
		narrow(round)
	}
	t.Logf("%d values tried", len(slices.Concat(rounds...)))
}

// loads reports whether a hook beside the assignments runs.
func loads(t *testing.T, assignments []assignment) bool {
	document, _ := parse.JSON([]byte(`{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch marker"}]}]}}`))
	for _, a := range assignments {
		at := document.Root
		for _, key := range a.path[:len(a.path)-1] {
			if at.Get(key) == nil {
				at.Fields = append(at.Fields, parse.Field{Key: key, Value: parse.NewObject()})
			}
			at = at.Get(key)
		}
		at.Fields = append(at.Fields, parse.Field{Key: a.path[len(a.path)-1], Value: a.value})
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{".claude/settings.json": {Data: document.Root.AppendJSON(nil, false)}}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, testtool.Need(t, "bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", testtool.Need(t, "claude"), "-p", "hi")
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "ANTHROPIC_API_KEY=dummy",
		"ANTHROPIC_BASE_URL=http://127.0.0.1:8765", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0"}
	// It fails for want of a model, after it has run its hooks.
	_ = command.Run()
	_, err := os.Stat(filepath.Join(dir, "marker"))
	return err == nil
}
