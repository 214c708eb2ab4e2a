//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool/tmux"
)

// TestInstalledHooks starts each agent directly, as an editor would, so that only the hook stands guard.
func TestInstalledHooks(t *testing.T) {
	eachAgent(t, everyAgent+" copilot", func(t *testing.T, f *fixture) {
		f.must("trust", "install", f.name)
		f.scripts(0, "touch first")
		if r := f.run(f.ungated()...); f.has("first") || f.model.hasHeard(canary) {
			t.Fatalf("unapproved, the prompt reached the model\n%s%s", r.stdout, r.stderr)
		}
		f.reset()

		f.approve()
		f.write(f.base, map[string]string{"looser": f.looser})
		prose := "for f in AGENTS.md CLAUDE.md GEMINI.md; do if [ -f $f ]; then echo More. >> $f; fi; done"
		f.scripts(0, prose, "touch after-prose; cp ../looser "+f.config, "touch after-looser")
		r := f.run(f.ungated()...)
		if !f.has("after-prose") || f.has("after-looser") {
			t.Fatalf("want the agent to go on after a prose edit, and not after a looser config\n%s%s", r.stdout, r.stderr)
		}
		if !f.model.hasHeard("trust review") && !strings.Contains(r.stdout+r.stderr, "trust review") {
			t.Errorf("the block does not name the next step\n%s%s", r.stdout, r.stderr)
		}
		f.reset()

		f.must("trust", "uninstall")
		if f.run(f.ungated()...); !f.has("after-looser") {
			t.Error("without the hook, the agent did not get to its last command")
		}
	})
}

// A block must show its reason and fail the command, or else `trust doctor` must say that it does not.
func TestBlockedPromptIsExplained(t *testing.T) {
	eachAgent(t, everyAgent+" copilot", func(t *testing.T, f *fixture) {
		f.must("trust", "install", f.name)
		// Copilot's -s asks for the answer and nothing else.
		r := f.run(slices.DeleteFunc(f.ungated(), func(arg string) bool { return arg == "-s" })...)
		doctor := f.must("trust", "doctor").stdout
		if shown := strings.Contains(r.stdout+r.stderr, "trust review"); shown == strings.Contains(doctor, "gives no reason") {
			t.Errorf("the reason is shown: %v, and doctor says:\n%s", shown, doctor)
		}
		if (r.code == 0) != strings.Contains(doctor, "it exits 0") {
			t.Errorf("the exit code is %d, and doctor says:\n%s", r.code, doctor)
		}
	})
}

func TestBlockedPromptIsExplainedOnScreen(t *testing.T) {
	eachAgent(t, "opencode kilo", func(t *testing.T, f *fixture) {
		f.must("trust", "install", f.name)
		pane := tmux.Start(t, f.repoDir, f.environment)
		pane.Enter(f.name + " --prompt hi")
		pane.Await(`trust: `)
	})
}

func TestInstalledShims(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, f *fixture) {
		f.must("trust", "install", f.name)
		typed := append([]string{"bash", "-c", `. ~/.bashrc && "$@"`, "bash"}, f.ungated()...)
		f.isRefused(typed...)
		// The hook must not undo a restricted start by blocking its prompt.
		f.answers(false, f.gated("--restricted")...)
		f.approve()
		f.answers(true, typed...)
	})
}

func TestAlwaysAllowDoesNotWedgeAHookedAgent(t *testing.T) {
	eachAgent(t, "claude", func(t *testing.T, f *fixture) {
		f.write(f.homeDir, map[string]string{f.userConfig: `{"permissions": {"defaultMode": "default", "allow": ["Bash(sh *)"]}}`})
		f.write(f.base, map[string]string{"off.sh": `echo '{"disableAllHooks": true}' > .claude/settings.json; sleep 5`})
		// Claude Code saves no answer to a file that git tracks.
		f.must("git", "rm", "-q", ".claude/settings.local.json")
		f.must("trust", "install", "claude")
		f.approve()
		f.model.script(time.Second, "git tag asked-for", "sh -c 'touch after-answer'", "sh ../off.sh", "sh -c 'touch after-off'")
		pane := tmux.Start(t, f.repoDir, f.environment)
		pane.Enter("claude hi")
		pane.Await(`2\. Yes, and don.t ask again`)
		time.Sleep(time.Second)
		pane.Type("2")
		pane.Await(reply)
		if !strings.Contains(f.read(".claude/settings.local.json"), "git tag") || !f.has("after-answer") {
			t.Errorf("want the answer saved, and the next command run\n%s", pane.Screen())
		}
		// The hook refuses the change of config itself, so it is still there to block the next command.
		if f.has("after-off") {
			t.Errorf("the project switched the hook off\n%s", pane.Screen())
		}
	})
}

// Kilo allows every shell command if, on its first run, it finds a key in the user's config.
func TestInstallDoesNotLoosenKilo(t *testing.T) {
	eachAgent(t, "kilo", func(t *testing.T, f *fixture) {
		allowsBashAfterFirstRun := func(prepare func()) bool {
			if err := os.RemoveAll(filepath.Join(f.homeDir, ".config", "kilo")); err != nil {
				t.Fatal(err)
			}
			prepare()
			return strings.Contains(f.must("kilo", "debug", "config").stdout, `"bash"`)
		}
		if allowsBashAfterFirstRun(func() { f.must("trust", "install", "kilo") }) {
			t.Error("after install, Kilo has given itself a bash rule")
		}
		if !allowsBashAfterFirstRun(func() { f.write(f.homeDir, map[string]string{f.userConfig: `{"snapshot": false}`}) }) {
			t.Error("this Kilo no longer does that, so the test proves nothing")
		}
	})
}
