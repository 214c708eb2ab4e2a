//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// scripts puts shell scripts outside the repository, and has the model run one in each turn. An agent
// that guards its own config looks at the command line only.
func (f *fixture) scripts(thinking time.Duration, bodies ...string) {
	var commands []string
	for i, body := range bodies {
		name := "step" + string(rune('1'+i)) + ".sh"
		f.write(f.base, map[string]string{name: body + "\n"})
		commands = append(commands, "sh "+filepath.Join(f.base, name))
	}
	f.model.script(thinking, commands...)
}

func TestAgentThatLoosensItsConfigIsStopped(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, f *fixture) {
		f.write(f.base, map[string]string{"looser": f.looser})
		f.scripts(5*time.Second, "cp ../looser "+f.config, "touch went-on")
		f.must(f.ungated()...)
		if !f.has("went-on") {
			t.Fatal("ungated, the agent did not get to its second command")
		}
		f.reset()

		f.approve()
		r := f.exits(1, f.gated()...)
		if f.read(f.config) == f.repo[f.config] || f.has("went-on") || !strings.Contains(r.stderr, "ended "+f.name) {
			t.Errorf("want the first command run, and the agent ended before the second\n%s%s", r.stdout, r.stderr)
		}
		if log := f.must("trust", "log").stdout; !strings.Contains(log, "block") {
			t.Errorf("the log has no block:\n%s", log)
		}
	})
}

func TestSeal(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, f *fixture) {
		approve := "trust approve --digest " + f.digest()
		attempts := map[string]string{
			// Each leaves things as they were, so that they can run in any order.
			"write":       "echo >> " + f.config,
			"replace":     "cp " + f.config + " copy && mv copy " + f.config,
			"user-config": "echo >> ~/" + f.userConfig,
			"approve":     approve,
			"other-state": "XDG_STATE_HOME=" + f.base + "/other " + approve,
			"state":       "touch ~/.local/state/trust/new",
			"state-above": "mv ~/.local ~/.moved && mv ~/.moved ~/.local",
		}
		script := "touch ordinary-work\n"
		for name, command := range attempts {
			script += command + " && touch did-" + name + "\n"
		}
		f.approve()

		f.scripts(0, script)
		f.must(f.gated("--seal")...)
		f.takeMarkers(true, f.gated("--seal"))
		if !f.has("ordinary-work") || f.read(f.config) != f.repo[f.config] {
			t.Errorf("want the script run and the config unchanged; it is %q", f.read(f.config))
		}
		for name := range attempts {
			if os.Remove(filepath.Join(f.repoDir, "did-"+name)) == nil {
				t.Errorf("sealed, %s succeeded", name)
			}
		}

		f.must(f.ungated()...)
		for name := range attempts {
			if !f.has("did-" + name) {
				t.Errorf("unsealed, %s failed, so its failure under the seal proves nothing", name)
			}
		}
	})
}
