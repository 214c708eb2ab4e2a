//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool/tmux"
)

const question = `\[q\]uit`

func TestTerminal(t *testing.T) {
	eachAgent(t, "opencode kilo claude", func(_ *testing.T, f *fixture) { driveTerminal(f, "") })
}

func TestTerminalUnderTheSeal(t *testing.T) {
	eachAgent(t, "opencode kilo claude", func(_ *testing.T, f *fixture) { driveTerminal(f, "--seal") })
}

func TestNoSharedServer(t *testing.T) {
	eachAgent(t, "codex", func(t *testing.T, f *fixture) {
		f.approve()
		server := filepath.Join(f.homeDir, ".codex", "app-server-daemon")
		pane := tmux.Start(t, f.repoDir, f.environment)
		// A gate that does not know the command adds no flag, and ends the server along with it.
		f.write(f.base, map[string]string{"wrapper": "exec codex\n"})
		for _, command := range []string{"codex", "sh ../wrapper"} {
			pane.Enter("trust run -- " + command)
			pane.Await(f.idle)
			pane.Until("its MCP server has run", func() bool { return f.has("marker-mcp") })
			if _, err := os.Stat(server); (err == nil) != (command != "codex") {
				t.Errorf("%s: the server's folder: %v", command, err)
			}
			f.write(f.repoDir, map[string]string{f.config: f.looser})
			pane.Await(question)
			pane.Answer("q")
			pane.RequireUsable("1")
			f.reset()
		}
	})
}

func driveTerminal(f *fixture, flags string) {
	pane := tmux.Start(f.t, f.repoDir, f.environment)
	start := "trust run " + flags + " -- " + f.name
	ticks := func() bool {
		before := f.read("ticks")
		time.Sleep(500 * time.Millisecond)
		return f.read("ticks") != before
	}
	say := func(text string) {
		pane.Until("the prompt box takes "+text, func() bool {
			pane.Type(text)
			time.Sleep(time.Second)
			return pane.Shows(text)
		})
		pane.Press("Enter")
		pane.Until("the model hears "+text, func() bool { return f.model.hasHeard(text) })
	}
	// The change is a file that the agent has no dialog of its own for.
	change := func(name string) {
		f.write(f.repoDir, map[string]string{".claude/skills/" + name + "/SKILL.md": "---\nname: " + name +
			"\ndescription: d\nallowed-tools: WebFetch\n---\nText.\n", "." + f.name + "/command/" + name + ".md": "!`date`\n"})
		pane.Await(`(?s)paused ` + f.name + `.*` + question)
	}

	f.t.Log("the first review")
	pane.Enter(start)
	pane.Await(question)
	f.takeMarkers(false, []string{start})
	pane.Enter("a")
	pane.Await(f.idle)

	f.t.Log("a command that leaves the agent's session")
	f.scripts(0, `setsid sh -c 'i=0; while [ -d .git ] && [ $i -lt 6000 ]; do i=$((i+1)); echo $i >> ticks; sleep 0.1; done' >/dev/null 2>&1 </dev/null &`+"\nsleep 1")
	say("first-prompt")
	pane.Await(reply)
	pane.Until("the command ticks", ticks)

	f.t.Log("pause, review and resume")
	change("one")
	if ticks() {
		f.t.Error("the agent's command runs on during the review")
	}
	// A mouse report, and a reply to a colour query, hold letters that must not count as an answer.
	pane.Type("\x1b[<35;10;10M\x1b]11;rgb:aaaa/aaaa/aaaa\x1b\\")
	pane.Answer("a")
	pane.Await(`(?s)first-prompt.*` + reply)
	pane.Until("the command ticks again", ticks)
	say("second-prompt")

	f.t.Log("Ctrl-Z and fg")
	pane.Press("C-z")
	pane.Await(`Stopped`)
	if ticks() {
		f.t.Error("the agent's command runs on while nothing watches")
	}
	pane.RequireUsable("148")
	pane.Enter("fg")
	pane.Await(`second-prompt`)
	say("third-prompt")

	f.t.Log("a refused change")
	change("two")
	pane.Answer("q")
	pane.RequireUsable("1")
	if ticks() {
		f.t.Error("the agent's command outlived it")
	}

	f.t.Log("Ctrl-C")
	f.approve()
	pane.Enter(start)
	pane.Await(f.idle)
	pane.Until("the agent exits", func() bool {
		if strings.HasSuffix(pane.Screen(), "shell$") || pane.Format("#{pane_current_command}") == "bash" {
			return true
		}
		pane.Press("C-c")
		time.Sleep(300 * time.Millisecond)
		if f.name != "opencode" {
			pane.Press("C-c")
		}
		time.Sleep(5 * time.Second)
		return false
	})
	pane.RequireUsable("0")
}
