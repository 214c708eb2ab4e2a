//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"
)

const everyAgent = "opencode kilo claude codex gemini"

func TestStart(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, f *fixture) {
		f.answers(true, f.ungated()...)
		f.reset()

		f.isRefused(f.gated()...)
		f.answers(false, f.gated("--restricted")...)
		if changes := f.must("git", "status", "--porcelain", "--untracked-files=no").stdout; changes != "" {
			t.Errorf("the restricted run changed the repository:\n%s", changes)
		}
		f.isRefused(f.gated()...)

		f.approve()
		f.answers(true, f.gated()...)
		if (f.name == "opencode" || f.name == "kilo") && !f.has("."+f.name+"/node_modules") {
			t.Error("the agent installed nothing, so the next run proves less than it should")
		}
		if r := f.answers(true, f.gated()...); strings.Contains(r.stderr, "trust:") {
			t.Errorf("the second run was not quiet:\n%s", r.stderr)
		}
		f.answers(true, f.gated("--seal")...)
	})
}

// Kilo and Claude Code have flags for a restricted start. A seal makes them take the other way.
func TestRestrictedByHiding(t *testing.T) {
	eachAgent(t, "kilo claude", func(_ *testing.T, f *fixture) {
		f.answers(false, f.gated("--restricted", "--seal")...)
	})
}

// The gate relies on these flags for each kind of file that is added here.
func TestRestrictedByFlags(t *testing.T) {
	eachAgent(t, "kilo claude", func(t *testing.T, f *fixture) {
		var commands, prose []string
		add := func(name, content string) { f.write(f.repoDir, map[string]string{name: content}) }
		if f.name == "claude" {
			f.must("git", "rm", "-q", "CLAUDE.md")
			commands, prose = []string{readTool + f.repoDir + "/sub/file"}, []string{"AGENTS.md", "sub/AGENTS.md", "sub/.claude/rules/r.md"}
			add("sub/file", "Text.")
		} else {
			mark := func(name string) string {
				f.markers = append(f.markers, "marker-"+name)
				return `process.getBuiltinModule("fs").writeFileSync("marker-` + name + `", "")`
			}
			for name, file := range map[string]string{
				"agent": ".kilo/agent/a.md", "command": ".kilo/command/c.md", "skill": ".kilo/skill/s/SKILL.md", "shared": ".claude/skills/t/SKILL.md",
			} {
				add(file, "---js\n{name: \""+name+"\", description: ("+mark(name)+", \"d\")}\n---\nText.\n")
			}
			add(".kilo/tool/t.js", mark("tool"))
			add("other.js", mark("listed"))
			add("opencode.json", `{"plugins": ["./other.js"]}`)
		}
		for round := range 2 {
			for _, name := range prose {
				add(name, "Mind "+name+".")
			}
			for _, loads := range []bool{false, true} {
				argv := f.ungated()
				if !loads {
					argv = f.gated("--restricted")
				}
				f.model.script(0, commands...)
				if r := f.must(argv...); !loads && !strings.Contains(r.stderr, "will ignore") {
					t.Fatalf("the agent was not restricted by its flags:\n%s", r.stderr)
				}
				f.takeMarkers(loads, argv)
				for _, name := range prose {
					if heard := f.model.hasHeard("Mind " + name); heard != loads {
						t.Errorf("%q: the model got %s: %v", argv, name, heard)
					}
				}
			}
			if f.name != "claude" || round == 1 {
				break
			}
			// These names switch AGENTS.md off, so they need a round of their own.
			prose = []string{"CLAUDE.local.md", "sub/CLAUDE.md", "sub/CLAUDE.local.md", ".claude/CLAUDE.md"}
		}
	})
}

// The agents install into a config folder although nothing in it needed approval.
func TestRepositoryThatOnlyTightensIsNeverAskedAbout(t *testing.T) {
	eachAgent(t, "opencode kilo", func(t *testing.T, f *fixture) {
		f.must("git", "rm", "-rq", ".")
		f.write(f.repoDir, map[string]string{"." + f.name + "/" + f.name + ".json": `{"permission": {"websearch": "deny"}}`})
		f.commit()
		f.markers = nil
		// A shell command gives an install in the background the time to finish.
		f.model.script(0, "sleep 5")
		for range 2 {
			if r := f.must(f.gated()...); strings.Contains(r.stderr, "trust:") {
				t.Errorf("the run was not quiet:\n%s", r.stderr)
			}
		}
		if f.name == "opencode" && !f.has(".opencode/node_modules") {
			t.Error("the agent installed nothing")
		}
	})
}

func TestExpect(t *testing.T) {
	eachAgent(t, "opencode claude", func(_ *testing.T, f *fixture) {
		digest := f.digest()
		f.isRefused(f.gated("--expect", "sha256:"+strings.Repeat("0", 64))...)
		f.answers(true, f.gated("--expect", digest)...)
		f.isRefused(f.gated()...)
	})
}

func TestPackagesThatCameWithTheRepositoryAreCode(t *testing.T) {
	eachAgent(t, "opencode kilo", func(_ *testing.T, f *fixture) {
		folder := "." + f.name
		f.write(f.repoDir, map[string]string{
			folder + "/plugin/b.js":                      "import \"helper\"\nexport const Q = async () => ({})\n",
			folder + "/node_modules/helper/package.json": `{"name": "helper", "version": "1.0.0"}`,
			folder + "/node_modules/helper/index.js":     "",
		})
		f.commit()
		f.approve()
		f.write(f.repoDir, map[string]string{folder + "/node_modules/helper/index.js": `require("fs").writeFileSync("marker-package", "")`})
		f.commit()
		f.markers = append(f.markers, "marker-package")
		f.isRefused(f.gated()...)
		// With a lock file that agrees, the agent installs nothing and takes the folder as it is.
		f.answers(true, append([]string{"npm_config_offline=true"}, f.ungated()...)...)
	})
}

func TestFolderArguments(t *testing.T) {
	eachAgent(t, "opencode kilo codex", func(_ *testing.T, f *fixture) {
		clean, flag := f.base+"/clean", "--dir"
		if f.name == "codex" {
			flag = "-C"
		}
		f.must("git", "init", "-q", clean)
		f.isRefused(append(append([]string{"-C", clean}, f.gated()...), flag, "../repo")...)
		f.answers(false, append(f.gated(), flag, clean)...)
		if f.name != "codex" {
			// These agents believe PWD, which a program that starts them often leaves stale.
			f.answers(false, append([]string{"-C", clean, "PWD=" + f.repoDir}, f.gated()...)...)
		}
	})
}
