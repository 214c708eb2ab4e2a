// Package tmux gives a test a real terminal with a real shell in it.
package tmux

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

// patience is generous, so that a loaded machine fails no test.
const patience = 3 * time.Minute

// Pane is an interactive bash in a tmux server of its own. Its prompt is "shell$ ".
type Pane struct {
	t      testing.TB
	socket string
}

// Start opens a pane in dir with exactly this environment. It closes when the test ends.
func Start(t testing.TB, dir string, env []string) *Pane {
	t.Helper()
	tmux, bash := testtool.Need(t, "tmux"), testtool.Need(t, "bash")
	// A socket's path must be short, and t.TempDir's is not.
	folder, err := os.MkdirTemp("", "tmux")
	if err != nil {
		t.Fatal(err)
	}
	p := &Pane{t, filepath.Join(folder, "s")}
	server := exec.Command(tmux, "-u", "-S", p.socket, "-f", os.DevNull, "new-session", "-d", "-x", "160", "-y", "50",
		"env", "PS1=shell$ ", "HISTFILE=", bash, "--norc", "--noprofile")
	server.Dir, server.Env = dir, env
	if out, err := server.CombinedOutput(); err != nil {
		t.Fatalf("tmux: %v: %s", err, out)
	}
	shell := ""
	t.Cleanup(func() {
		_ = exec.Command(tmux, "-S", p.socket, "kill-server").Run()
		awaitEnd(shell)
		_ = os.RemoveAll(folder)
	})
	shell = p.Format("#{pane_pid}")
	p.Await(`shell\$`)
	return p
}

// awaitEnd waits for what ran in a pane's shell, since an agent still writes to the test's folders as it exits.
// It kills what outlasts the wait.
func awaitEnd(shell string) {
	for deadline := time.Now().Add(10 * time.Second); len(runningUnder(shell)) > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	for _, pid := range runningUnder(shell) {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	}
}

// runningUnder returns the live processes in the session that a shell leads. Without /proc it finds none.
func runningUnder(shell string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		// After the name come the state, the parent, the group and the session.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil && len(fields) > 3 && fields[0] != "Z" && fields[3] == shell {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (p *Pane) tmux(args ...string) string {
	p.t.Helper()
	out, err := exec.Command("tmux", append([]string{"-u", "-S", p.socket}, args...)...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %s: %v: %s", args[0], err, out)
	}
	return strings.TrimSpace(string(out))
}

// Type sends text as it is.
func (p *Pane) Type(text string) { p.tmux("send-keys", "-l", "--", text) }

// Press sends keys by their tmux names, such as Enter or C-c.
func (p *Pane) Press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }

// Enter types a line.
func (p *Pane) Enter(line string) {
	p.Type(line)
	p.Press("Enter")
}

// Screen returns the text on the screen, with wrapped lines joined.
func (p *Pane) Screen() string { return p.tmux("capture-pane", "-p", "-J") }

// Format expands a tmux format such as #{alternate_on}.
func (p *Pane) Format(format string) string { return p.tmux("display-message", "-p", format) }

// Await waits until the screen matches a regular expression.
func (p *Pane) Await(pattern string) {
	p.t.Helper()
	p.Until("the screen matches "+pattern, func() bool { return p.Shows(pattern) })
}

// Shows reports whether the screen matches a regular expression.
func (p *Pane) Shows(pattern string) bool { return regexp.MustCompile(pattern).MatchString(p.Screen()) }

// Until waits for a condition, and shows the screen if it never holds.
func (p *Pane) Until(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting until %s; the screen is:\n%s", what, p.Screen())
		}
	}
}

// Answer replies to the question of a paused run, which takes no key until the keyboard has rested.
func (p *Pane) Answer(key string) {
	p.t.Helper()
	before := p.Screen()
	p.Until("the answer is echoed", func() bool {
		time.Sleep(800 * time.Millisecond)
		if p.Screen() == before {
			p.Type(key)
			time.Sleep(200 * time.Millisecond)
		}
		return p.Screen() != before
	})
	p.Press("Enter")
}

// RequireUsable waits for the shell's prompt, and checks the last exit status and the terminal's modes.
func (p *Pane) RequireUsable(status string) {
	p.t.Helper()
	p.Await(`shell\$\s*\z`)
	// Bash's line editor puts its own settings back for a command, so this sees what a program left.
	p.Enter(`echo "status=$? $(stty -a | tr ' ' '\n' | grep -xE -- '-?(icanon|echo|isig)' | sort | xargs)."`)
	p.Await(`status=\d+ [-a-z ]+\.`)
	if !p.Shows(`status=` + status + ` echo icanon isig\.`) {
		p.t.Fatalf("want status %s and a cooked terminal; the screen is:\n%s", status, p.Screen())
	}
	if modes := p.Format("#{alternate_on} #{mouse_any_flag} #{cursor_flag}"); modes != "0 0 1" {
		p.t.Fatalf("alternate screen, mouse reports, cursor = %s, want 0 0 1", modes)
	}
	p.Enter("clear")
	p.Await(`\Ashell\$\s*\z`)
}
