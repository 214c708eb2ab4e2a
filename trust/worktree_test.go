package trust_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// inWorktrees runs a test in a worktree beside the main checkout, and in one inside it. The fixture is in the main
// checkout, with its files committed, until the test sets its root.
func inWorktrees(t *testing.T, repo files, test func(f *fixture, main, linked string)) {
	for name, path := range map[string]string{"beside": "../linked", "inside": ".claude/worktrees/linked"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, repo)
			f.options.Agents = []string{"claude"}
			f.git("add", ".")
			f.git("commit", "--allow-empty", "-m", "Add files")
			f.git("worktree", "add", path)
			test(f, f.root, filepath.Join(f.root, path))
		})
	}
}

func stopHook(command string) string {
	return `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "` + command + `"}]}]}}`
}

func TestClaudeInAWorktreeLoadsTheMainCheckoutsLocalSettings(t *testing.T) {
	const local = ".claude/settings.local.json"
	inWorktrees(t, files{"hook.sh": "true\n"}, func(f *fixture, main, linked string) {
		f.root = linked
		f.expect(trust.Allow)
		settings := strings.Replace(stopHook("sh hook.sh"), "{", `{"permissions": {"allow": ["Bash(ls *)"]}, `, 1)
		f.writeIn(main, files{local: settings})
		f.expect(trust.Review)

		f.root = main
		f.approve(trust.Approval{})
		f.root = linked
		f.expect(trust.Allow)

		// The hook starts in the worktree, so it runs that copy of the script.
		f.write(files{"hook.sh": "touch marker\n"})
		f.expect(trust.Review)
		f.write(files{local: "{}"})
		f.approve(trust.Approval{})
		f.writeIn(main, files{local: strings.Replace(settings, "ls *", "rm *", 1)})
		f.expect(trust.Review)
	})
}

func TestClaudeInAWorktreeFallsBackOnTheMainCheckoutsFolders(t *testing.T) {
	const hooked = "---\nhooks: {Stop: [{hooks: [{type: command, command: sh hook.sh}]}]}\n---\nText.\n"
	for _, name := range []string{"agents/a.md", "commands/a.md", "skills/a/SKILL.md"} {
		t.Run(name, func(t *testing.T) {
			inWorktrees(t, files{"hook.sh": "true\n"}, func(f *fixture, main, linked string) {
				f.write(files{".claude/" + name: hooked})
				f.root = linked
				f.expect(trust.Review)
				f.root = main
				f.approve(trust.Approval{})
				f.root = linked
				f.expect(trust.Allow)
				f.write(files{"hook.sh": "touch marker\n"})
				f.expect(trust.Review)
				f.write(files{"hook.sh": "true\n"})

				section, _, _ := strings.Cut(name, "/")
				f.writeIn(main, files{".claude/" + section + "/a/notes.md": "More.\n"})
				f.expect(trust.Review)
				f.write(files{".claude/" + section + "/.gitkeep": ""})
				if found := describe(f.check()); strings.Contains(found, "notes.md") {
					f.Errorf("the worktree has a folder of its own, and the main checkout's was read:\n%s", found)
				}
			})
		})
	}
}

func TestLinksAreFollowedIntoTheMainCheckout(t *testing.T) {
	for name, link := range map[string]string{"file": ".claude/settings.json", "folder": ".claude"} {
		t.Run(name, func(t *testing.T) {
			inWorktrees(t, files{"own.js": ""}, func(f *fixture, main, linked string) {
				shared := files{".claude/settings.json": stopHook("node tools/a.js"), "tools/a.js": "import '../lib/b.js'\n",
					"lib/b.js": "import './c.js'\n", "lib/c.js": ""}
				f.write(shared)
				f.root = linked
				relative, err := filepath.Rel(linked, filepath.Join(main, "tools"))
				f.must(err)
				f.link(files{link: filepath.Join(main, link), "tools": relative})
				f.approve(trust.Approval{})
				for changed, content := range map[string]string{
					".claude/settings.json": stopHook("touch marker"), "tools/a.js": "run()\n", "lib/c.js": "run()\n",
				} {
					f.expect(trust.Allow)
					f.writeIn(main, files{changed: content})
					f.expect(trust.Review)
					f.writeIn(main, shared)
				}
			})
		})
	}
}

func TestLinksAreFollowedIntoAWorktreeButNoFurther(t *testing.T) {
	inWorktrees(t, nil, func(f *fixture, _, linked string) {
		f.writeIn(linked, files{"notes.md": "One.\n"})
		f.link(files{"CLAUDE.md": filepath.Join(linked, "notes.md")})
		f.approve(trust.Approval{})
		f.writeIn(linked, files{"notes.md": "Two.\n"})
		f.expect(trust.Review)

		f.writeIn(f.home, files{"private.md": "Private.\n"})
		f.link(files{"CLAUDE.local.md": linked + "/" + strings.Repeat("../", 20) + f.home + "/private.md"})
		if item := f.item(f.check(), "CLAUDE.local.md"); !strings.Contains(item.Summary, "not read") {
			f.Errorf("a link that leaves every checkout was read: %s", item.Summary)
		}
	})
}

// Packages that were installed on this machine are not hashed, but those that git tracks came with a pull.
func TestLinkedPackagesAreJudgedByTheirOwnCheckoutsIndex(t *testing.T) {
	const module = "node_modules/helper/index.js"
	inWorktrees(t, files{".claude/settings.json": stopHook("node a.js"), "a.js": "import 'helper'\n"}, func(f *fixture, main, linked string) {
		f.write(files{module: ""})
		f.root = linked
		f.link(files{"node_modules": filepath.Join(main, "node_modules")})
		f.approve(trust.Approval{})
		f.writeIn(main, files{module: "run()\n"})
		f.expect(trust.Allow)
		f.git("-C", main, "add", "--force", module)
		f.expect(trust.Review)
	})
}
