//go:build linux || darwin

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/dev/testtool/tmux"
)

// fullScreenAgent takes the screen, the mouse and raw keys, and keeps a file growing in the background.
const fullScreenAgent = `#!/bin/bash
cooked=$(stty -g)
enter() { stty raw -echo min 0 time 2; printf '\033[?1049h\033[?1000h\033[?25l'; draw; }
leave() { printf '\033[?1000l\033[?1049l\033[?25h'; stty "$cooked"; }
draw() { printf '\033[H\033[2Jagent ready [%s] keys=%s.' "$args" "$keys"; }
args=$*
echo $PPID > gate
set -m; (while [ -d "$PWD" ] && [ ! -e stop ]; do echo >> ticks; sleep 0.05; done) </dev/null >/dev/null 2>&1 & set +m
trap draw WINCH
enter
while [ -t 0 ]; do
	case $(dd bs=1 count=1 2>/dev/null) in
	x) keys+=x; draw ;;
	a) keys+=a; draw ;;
	z) leave; kill -STOP $$; enter ;;
	k) touch stop; kill -KILL $$ ;;
	e) touch stop; leave; exit 5 ;;
	esac
done
`

const (
	runQuestion = `\[q\]uit`
	someServer  = `{"mcpServers": {"m": {"command": "true"}}}`
)

type runTerminal struct {
	*tmux.Pane
	t    *testing.T
	repo string
}

func newRunTerminal(t *testing.T) runTerminal {
	t.Parallel()
	base := t.TempDir()
	r := runTerminal{t: t, repo: filepath.Join(base, "repo")}
	r.write(".git/HEAD", "")
	r.write("../bin/claude", fullScreenAgent)
	path := strings.Join([]string{binDir, filepath.Join(base, "bin"), os.Getenv("PATH")}, ":")
	r.Pane = tmux.Start(t, r.repo, []string{"HOME=" + filepath.Join(base, "home"), "PATH=" + path, "LANG=C.UTF-8"})
	t.Cleanup(func() {
		r.write("stop", "")
		time.Sleep(200 * time.Millisecond)
	})
	return r
}

func (r runTerminal) write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.repo, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		r.t.Fatal(err)
	}
}

func (r runTerminal) ticks() bool {
	before, _ := os.ReadFile(filepath.Join(r.repo, "ticks"))
	time.Sleep(300 * time.Millisecond)
	after, _ := os.ReadFile(filepath.Join(r.repo, "ticks"))
	return len(after) > len(before)
}

func (r runTerminal) requireStill() {
	r.t.Helper()
	if r.ticks() {
		r.t.Fatalf("the agent's background command is running; the screen is:\n%s", r.Screen())
	}
}

func TestRunPausesForReview(t *testing.T) {
	r := newRunTerminal(t)
	r.Enter("trust run -- claude")
	r.Await(`agent ready`)
	r.Until("it ticks", r.ticks)

	r.write(".mcp.json", someServer)
	r.Await(`(?s)paused claude.*MCP server.*` + runQuestion)
	r.requireStill()
	r.Answer("a")
	r.Until("it ticks again", r.ticks)
	r.Type("x")
	r.Await(`agent ready \[\] keys=x\.`)

	r.write(".mcp.json", strings.Replace(someServer, "true", "false", 1))
	r.Await(runQuestion)
	r.Press("C-c")
	r.RequireUsable("1")
	r.requireStill()
}

func TestRunResumesWhenTheChangeIsRevertedOrApprovedElsewhere(t *testing.T) {
	r := newRunTerminal(t)
	r.write(".mcp.json", "{}")
	r.Enter("trust run -- claude")
	r.Await(`agent ready`)
	approve := exec.Command("sh", "-c", `trust approve --digest $(trust check --json | grep -o 'sha256:[0-9a-f]*' | head -1)`)
	approve.Dir, approve.Env = r.repo, []string{"HOME=" + filepath.Join(r.repo, "../home"), "PATH=" + binDir + ":" + os.Getenv("PATH")}
	for _, settle := range []func() error{func() error { r.write(".mcp.json", "{}"); return nil }, approve.Run} {
		r.write(".mcp.json", someServer)
		r.Await(runQuestion)
		r.requireStill()
		if err := settle(); err != nil {
			t.Fatal(err)
		}
		r.Until("it ticks again", r.ticks)
		r.Await(`agent ready`)
	}
	r.Type("e")
	r.Await(`resumed claude`)
	r.RequireUsable("5")
}

func TestRunOffersToKeepSavedAnswersAtTheEnd(t *testing.T) {
	r := newRunTerminal(t)
	r.write(".claude/settings.json", "{}")
	r.write("../bin/claude", "#!/bin/sh\necho \"$1\" > .claude/settings.local.json\n")
	for _, step := range []struct{ program, answer, status string }{{"make", "y", "0"}, {"curl", "n", "1"}} {
		r.Enter(`trust run -- claude '{"permissions": {"allow": ["Bash(` + step.program + `:*)"]}}'; trust check --agent claude`)
		r.Await(`(?s)` + step.program + `.*Did you give them`)
		r.Enter(step.answer)
		r.RequireUsable(step.status)
	}
}

func TestALongViewGoesThroughThePager(t *testing.T) {
	r := newRunTerminal(t)
	r.write("CLAUDE.md", strings.Repeat("A line.\n", 300))
	r.write("../bin/pager", "#!/bin/sh\necho \"paged $(grep -c 'A line') in $(pwd).\"\n")
	// The workspace's own program of that name comes first on PATH.
	r.write("bin/pager", "#!/bin/sh\necho wrong\n")
	r.Enter("PATH=$PWD/bin:$PATH PAGER=pager trust review")
	r.Await(runQuestion)
	r.Enter("v 1")
	r.Await(`paged 300 in /\.`)
	r.Enter("q")
	r.RequireUsable("1")
}

func TestRunAsksAboutAllThatAnApprovalWouldStore(t *testing.T) {
	r := newRunTerminal(t)
	r.write(".claude/settings.json", `{"permissions": {"deny": ["WebFetch"]}}`)
	r.Enter("trust run -- claude")
	r.Await(`agent ready`)

	r.write("CLAUDE.md", "Use tabs.\n")
	r.write(".claude/settings.json", `{"permissions": {}}`)
	r.Await(`(?s)paused claude.*settings\.json.*Go on with this change`)
	r.Answer("a")
	r.Await(`(?s)CLAUDE\.md.*\[c\]hoose`)
	r.Answer("a")
	r.Await(`agent ready`)

	// A signal to end does so during a question too.
	r.write(".mcp.json", someServer)
	r.Await(runQuestion)
	gate, err := os.ReadFile(filepath.Join(r.repo, "gate"))
	if err == nil {
		err = exec.Command("sh", "-c", "kill "+string(gate)).Run()
	}
	if err != nil {
		t.Fatal(err)
	}
	r.RequireUsable("143")
	r.requireStill()
}

func TestRunChecksAgainAfterSuspension(t *testing.T) {
	for name, flags := range map[string]string{"plain": "", "sealed": "--seal"} {
		t.Run(name, func(t *testing.T) {
			if flags != "" {
				testtool.Need(t, "bwrap")
			}
			r := newRunTerminal(t)
			r.Enter("trust run " + flags + " -- claude")
			r.Await(`agent ready`)
			r.Until("it ticks", r.ticks)
			r.Type("z")
			r.Await(`Stopped`)
			r.requireStill()
			r.write(".mcp.json", someServer)
			r.Enter("fg")
			r.Await(runQuestion)
			r.requireStill()
			r.Answer("a")
			r.Await(`agent ready`)
			r.Type("e")
			r.RequireUsable("5")
		})
	}
}

func TestRunRestoresTheTerminalAfterACrash(t *testing.T) {
	r := newRunTerminal(t)
	r.Enter("trust run -- claude")
	r.Await(`agent ready`)
	r.Type("k")
	r.RequireUsable("137")
}

func TestRunSharesTheTerminalInAPipeline(t *testing.T) {
	r := newRunTerminal(t)
	// The neighbour reads the terminal, as a pager does.
	r.Enter(`trust run -- sh -c 'echo up; until test -e stop; do sleep 0.1; done' | { read a; echo "is $a"; read b </dev/tty; echo "got $b"; touch stop; }`)
	r.Await(`is up`)
	r.Enter("key")
	r.Await(`got key`)
	r.RequireUsable("0")

	// The agent gets the terminal when it reads from it, and Ctrl-C either way.
	r.Enter(`trust run -- sh -c 'echo "is $((1+1))"; read b; echo "got $b"' | cat`)
	r.Await(`is 2`)
	r.Enter("line")
	r.Await(`got line`)
	r.RequireUsable("0")
	r.Enter(`trust run -- sh -c 'trap "exit 6" INT; echo "is $((1+1))"; while :; do sleep 0.1; done' </dev/null`)
	r.Await(`is 2`)
	r.Press("C-z")
	r.Await(`Stopped`)
	r.Enter("fg")
	r.Until("it has the terminal", func() bool { return r.Format("#{pane_current_command}") == "trust" })
	r.Press("C-c")
	r.RequireUsable("6")
}

func TestRunReviewsBeforeTheStart(t *testing.T) {
	r := newRunTerminal(t)
	r.write(".mcp.json", someServer)
	for _, step := range []struct{ key, args string }{{"q", ""}, {"r", "--setting-sources=user"}, {"a", ""}} {
		_ = os.Remove(filepath.Join(r.repo, "stop"))
		r.Enter("trust run -- claude")
		r.Await(runQuestion)
		if r.Enter(step.key); step.key == "q" {
			r.RequireUsable("1")
			continue
		}
		r.Await(`agent ready \[` + step.args + `\]`)
		r.Type("e")
		r.RequireUsable("5")
	}
	r.Enter("trust check --agent claude")
	r.RequireUsable("0")
}

func TestRunLeavesOutDeclinedItemsWithoutAsking(t *testing.T) {
	r := newRunTerminal(t)
	r.write(".mcp.json", someServer)
	r.write("CLAUDE.md", "Use tabs.\n")
	r.Enter(`trust approve --item CLAUDE.md --digest $(trust check --json | grep -o 'sha256:[0-9a-f]*' | head -1); trust run -- claude`)
	r.Await(`agent ready`)
	r.Type("e")
	r.Await(`restricted: .*\.mcp\.json`)
	r.RequireUsable("5")
}

func TestRunOnce(t *testing.T) {
	r := newRunTerminal(t)
	r.write(".mcp.json", someServer)
	r.write(".claude/settings.json", "{ not JSON")
	r.write("../bin/bwrap", "#!/bin/sh\nexit 1\n")
	r.Enter("cp ../bin/claude ../bin/other; trust run --restricted -- other")
	r.Await(`\[o\]nce`)
	r.Enter("o")
	r.Await(`agent ready`)
	r.Until("it ticks", r.ticks)

	// It covers what was shown, and no more.
	r.write(".mcp.json", strings.Replace(someServer, "true", "false", 1))
	r.Await(`(?s)paused other.*` + runQuestion)
	r.Answer("q")
	r.RequireUsable("1")
	r.Enter("trust log; trust check")
	r.Await(`run-once`)
	r.RequireUsable("1")
}
