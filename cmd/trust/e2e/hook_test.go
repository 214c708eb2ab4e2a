//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestInstalledHooks starts each agent directly, as an editor would, so that only the hook stands guard.
func TestInstalledHooks(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, f *fixture) {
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
