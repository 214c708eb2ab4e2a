package trust_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust"
)

const claudeSettings = ".claude/settings.json"

func hook(command string) string {
	return fmt.Sprintf(`"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %q}]}]}`, command)
}

func server(name, command string) string {
	return fmt.Sprintf(`{"mcpServers": {%q: {"command": %q}}}`, name, command)
}

func (f *fixture) stateFiles(pattern string) []string {
	f.Helper()
	paths, err := filepath.Glob(filepath.Join(f.home, ".local/state/trust", pattern))
	if err != nil || len(paths) == 0 {
		f.Fatalf("no state files match %s (%v)", pattern, err)
	}
	return paths
}

// age moves every time in the receipts back.
func (f *fixture) age(by time.Duration) {
	for _, path := range f.stateFiles("receipts/*/receipt.json") {
		data, err := os.ReadFile(path)
		f.must(err)
		data = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`).ReplaceAllFunc(data, func(text []byte) []byte {
			at, err := time.Parse(time.RFC3339Nano, string(text))
			f.must(err)
			return at.Add(-by).AppendFormat(nil, time.RFC3339Nano)
		})
		f.must(os.WriteFile(path, data, 0o600))
	}
}

func TestApprovedStatesSwitchFreelyUntilTheyLapse(t *testing.T) {
	first, second := files{".mcp.json": server("a", "one"), "AGENTS.md": "one"}, files{".mcp.json": server("a", "two"), "AGENTS.md": "two"}
	f := newFixture(t, first)
	f.approve(trust.Approval{})
	f.write(second)
	f.approve(trust.Approval{})

	f.write(files{"AGENTS.md": "one"})
	f.expect(trust.Allow)
	f.write(first)
	if report := f.expect(trust.Allow); len(report.Notices) != 1 || !strings.Contains(report.Notices[0], "older approval") {
		t.Errorf("notices are %q", report.Notices)
	}
	f.age(31 * 24 * time.Hour)
	f.expect(trust.Review)
	f.write(second)
	f.expect(trust.Allow)
	if pruned, err := trust.PruneIn(f.dirs); err != nil || pruned.States != 1 || len(f.stateFiles("receipts/*/*")) != 4 {
		t.Errorf("pruned %+v, %v", pruned, err)
	}
}

func TestReplaceDropsEarlierStatesAndKeepsChoices(t *testing.T) {
	f := newFixture(t, files{".mcp.json": server("a", "one"), claudeSettings: "{" + hook("sh a.sh") + "}", "a.sh": "true"})
	f.approve(trust.Approval{AcceptProse: true, CommandOnly: []string{claudeSettings + "#hooks.SessionStart.sh"}})
	f.write(files{".mcp.json": server("a", "two")})
	f.approve(trust.Approval{Replace: true})
	f.write(files{"AGENTS.md": "new", "a.sh": "false"})
	f.expect(trust.Allow)
	f.write(files{".mcp.json": server("a", "one")})
	f.expect(trust.Review)

	f.approve(trust.Approval{ForgetChoices: true})
	f.write(files{"AGENTS.md": "newer"})
	f.expect(trust.Review)
	f.write(files{"AGENTS.md": "new", "a.sh": "exit"})
	f.expect(trust.Review)
}

func TestADeclinedItemGrantsNothing(t *testing.T) {
	f := newFixture(t, files{claudeSettings: `{"permissions": {"allow": ["Bash(git *)"], "deny": ["Read(.env)"]}}`, "AGENTS.md": "text"})
	report := f.approve(trust.Approval{Items: []string{"AGENTS.md"}})
	if report.Allowed() || f.item(report, claudeSettings+"#permissions.allow").Status != trust.StatusDeclined || f.item(report, "AGENTS.md").Status != trust.StatusApproved {
		t.Fatal(describe(report))
	}
	f.write(files{claudeSettings: `{"permissions": {"allow": ["Bash(git status)"], "deny": ["Read(.env)"]}}`})
	f.expect(trust.Review)
	f.write(files{claudeSettings: `{"permissions": {"deny": ["Read(.env)"]}}`})
	f.expect(trust.Allow)

	// A declined removal stays a removal.
	f.write(files{claudeSettings: `{}`, "AGENTS.md": "more"})
	report = f.approve(trust.Approval{Items: []string{"AGENTS.md"}, Replace: true})
	if f.item(report, claudeSettings+"#permissions.deny").Status != trust.StatusDeclined {
		t.Fatal(describe(report))
	}
}

func TestAChangeHiddenByADeclinedOneIsNotFree(t *testing.T) {
	f := newFixture(t, files{
		claudeSettings:                `{"permissions": {"defaultMode": "bypassPermissions"}}`,
		".claude/settings.local.json": `{"permissions": {"defaultMode": "acceptEdits"}}`,
	})
	f.approve(trust.Approval{Items: []string{}})
	f.remove(".claude/settings.local.json")
	f.expect(trust.Review)
}

func TestCommandOnly(t *testing.T) {
	f := newFixture(t, files{claudeSettings: "{" + hook("sh a.sh") + "}", "a.sh": "true"})
	f.approve(trust.Approval{CommandOnly: []string{f.check().Items[0].ID}})
	f.write(files{"a.sh": "false"})
	f.expect(trust.Allow)
	f.write(files{"AGENTS.md": "text"})
	f.approve(trust.Approval{})
	f.write(files{"a.sh": "exit"})
	f.expect(trust.Allow)
	f.write(files{claudeSettings: "{" + hook("sh a.sh --more") + "}"})
	f.expect(trust.Review)
}

func TestTheExecutableBitCounts(t *testing.T) {
	f := newFixture(t, files{claudeSettings: "{" + hook("./a.sh") + "}", "a.sh": "true"})
	f.approve(trust.Approval{})
	f.must(os.Chmod(filepath.Join(f.root, "a.sh"), 0o755))
	f.expect(trust.Review)
}

func TestApprovingOneAgentKeepsTheOthers(t *testing.T) {
	f := newFixture(t, files{".mcp.json": server("a", "one"), "opencode.json": `{"mcp": {"b": {"type": "local", "command": ["two"]}}}`})
	for _, name := range []string{"claude", "opencode"} {
		f.options.Agents = []string{name}
		f.expect(trust.Review)
		f.approve(trust.Approval{})
	}
	f.options.Agents = []string{"claude", "opencode"}
	f.expect(trust.Allow)
	f.options.Agents = nil
	f.expect(trust.Review)
}

func TestARestrictionThatIsNotLoadedFromTheStartFolder(t *testing.T) {
	f := newFixture(t, files{claudeSettings: `{"permissions": {"deny": ["Bash(git push *)"]}}`,
		".claude/settings.local.json": `{"permissions": {"allow": ["Bash(git *)"]}}`, "sub/file": ""})
	f.options.Agents = []string{"claude"}
	f.approve(trust.Approval{})
	f.start = "sub"
	if item := f.item(f.expect(trust.Review), claudeSettings+"#permissions.deny"); item.Status != trust.StatusRemoved || item.Witness.Subject != "git push" {
		t.Errorf("item is %+v", item)
	}
	// Approving the subfolder does not let the root lose the rule.
	f.approve(trust.Approval{})
	f.start = ""
	f.expect(trust.Allow)
	f.remove(claudeSettings)
	f.expect(trust.Review)
}

func TestAReceiptBindsItsPlace(t *testing.T) {
	testtool.Need(t, "git")
	f := newFixture(t, files{".mcp.json": server("a", "one")})
	f.git("init", "-q")
	f.git("add", ".")
	f.git("commit", "-qm", "first")
	approved, main, parent := f.approve(trust.Approval{}), f.root, filepath.Dir(f.root)
	f.git("worktree", "add", "-q", "../linked")
	f.git("clone", "-q", ".", "../copy")

	f.root = filepath.Join(parent, "linked")
	f.expect(trust.Allow)

	f.root = filepath.Join(parent, "copy")
	if report := f.expect(trust.Review); report.SameAs != main || report.Digest != approved.Digest {
		t.Errorf("the copy is the same as %q, with digest %s", report.SameAs, report.Digest)
	}

	pointer, err := os.ReadFile(filepath.Join(parent, "linked", ".git"))
	f.must(err)
	f.root = filepath.Join(parent, "forged")
	f.write(files{".git": string(pointer), ".mcp.json": server("a", "one")})
	f.expect(trust.Review)
	f.write(files{".git": "gitdir: meta", "meta/commondir": "../../repo/.git", "meta/gitdir": filepath.Join(f.root, ".git")})
	f.expect(trust.Review)

	f.root = parent
	f.remove("repo")
	f.git("clone", "-q", "copy", "repo")
	f.root = main
	if report := f.expect(trust.Review); report.SameAs != main {
		t.Errorf("the new clone is the same as %q", report.SameAs)
	}
}

func TestAFileAboveTheRootIsApprovedOnceForItsFolder(t *testing.T) {
	f := newFixture(t, files{})
	parent := filepath.Dir(f.root)
	f.writeIn(parent, files{"CLAUDE.md": "shared", "other/.git/HEAD": ""})
	f.expect(trust.Review)
	f.approve(trust.Approval{})
	f.root = filepath.Join(parent, "other")
	f.expect(trust.Allow)
	f.writeIn(parent, files{"CLAUDE.md": "edited"})
	f.expect(trust.Review)
	f.writeIn(parent, files{"CLAUDE.md": "shared"})
	if root, err := trust.RevokeIn(f.dirs, parent); err != nil || root != parent {
		t.Fatal(root, err)
	}
	f.expect(trust.Review)
}

func TestTheUsersOwnConfigIsNeverAnItem(t *testing.T) {
	f := newFixture(t, files{})
	f.writeIn(f.home, files{claudeSettings: "{" + hook("true") + "}", ".claude/CLAUDE.md": "mine", ".claude/skills/s/SKILL.md": "mine",
		".config/opencode/AGENTS.md": "mine", ".codex/config.toml": `sandbox_mode = "danger-full-access"`, "src/app/.git/HEAD": "", ".claude/kept/.git/HEAD": ""})
	for _, f.root = range []string{f.home, filepath.Join(f.home, "src/app"), filepath.Join(f.home, ".claude/kept")} {
		if report := f.expect(trust.Allow); len(report.Items) > 0 {
			t.Errorf("in %s:\n%s", f.root, describe(report))
		}
	}
	f.write(files{".mcp.json": server("a", "one")})
	f.expect(trust.Review)
}

func TestExpect(t *testing.T) {
	content := files{claudeSettings: `{"permissions": {"deny": ["Bash"]}, ` + hook("true") + "}"}
	digest := newFixture(t, content).check().Digest
	f := newFixture(t, content)
	f.options.Expect = digest
	f.expect(trust.Allow)
	if _, err := os.Stat(filepath.Join(f.home, ".local")); err == nil {
		t.Error("something was stored")
	}
	f.write(files{claudeSettings: "{}"})
	f.expect(trust.Review)
}

func TestARunningAgentCannotDropARestrictionThatNeededNoReceipt(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "text"})
	f.approve(trust.Approval{})
	f.write(files{claudeSettings: `{"permissions": {"deny": ["Bash(rm *)"]}}`})
	start := f.expect(trust.Allow)
	f.write(files{claudeSettings: `{}`})
	f.expect(trust.Allow)
	f.options.Since = start
	f.expect(trust.Review)
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
}

func TestProseAndSavedAnswersWaitForTheNextStart(t *testing.T) {
	testtool.Need(t, "git")
	const local = ".claude/settings.local.json"
	f := newFixture(t, files{"a": ""})
	f.options.Since = f.expect(trust.Allow)
	f.write(files{"AGENTS.md": "text", local: `{"permissions": {"allow": ["Bash(ls)"]}}`})
	if report := f.expect(trust.Allow); len(report.Notices) != 2 {
		t.Errorf("notices are %q", report.Notices)
	}
	f.git("add", "a")
	f.expect(trust.Allow)
	f.write(files{local: `{"permissions": {"allow": ["Bash(ls)", "Bash(rm *)"]}}`})
	f.expect(trust.Review)
	f.remove(local)
	f.options.Since = nil
	f.expect(trust.Review)
}

func TestAnswersThatACheckoutIsStillWritingAreNotLetThrough(t *testing.T) {
	testtool.Need(t, "git")
	f := newFixture(t, files{"a": ""})
	f.options.Since = f.expect(trust.Allow)
	f.write(files{".git/index.lock": "", ".claude/settings.local.json": `{"permissions": {"allow": ["Bash"]}}`})
	if report := f.expect(trust.Review); !report.Affects(filepath.Join(report.Root, ".git", "index.lock")) {
		t.Error("a watcher would not decide again when git has finished")
	}
	// It was only `git status`.
	f.remove(".git/index.lock")
	f.expect(trust.Allow)
}

func TestAnswersInASubmoduleAreNotLetThrough(t *testing.T) {
	testtool.Need(t, "git")
	f := newFixture(t, files{".claude/.git": "gitdir: ../.git/modules/claude\n"})
	f.options.Since = f.expect(trust.Allow)
	f.write(files{".claude/settings.local.json": `{"permissions": {"allow": ["Bash"]}}`})
	f.expect(trust.Review)
	f.remove(".claude/.git")
	f.expect(trust.Allow)
}

func TestManyApprovalsAtOnceLoseNothing(t *testing.T) {
	f := newFixture(t, files{})
	var wait sync.WaitGroup
	var dirs []string
	for i := range 24 {
		// Half are other workspaces, and half are start folders that share one receipt.
		dir := filepath.Join(f.root, fmt.Sprint("d", i))
		f.writeIn(dir, files{".mcp.json": server("a", fmt.Sprint("tool", i))})
		if dirs = append(dirs, dir); i%2 == 0 {
			f.writeIn(dir, files{".git/HEAD": ""})
		}
	}
	for _, dir := range dirs {
		wait.Go(func() {
			report, err := trust.Check(f.ctx, dir, f.options)
			if err == nil {
				_, err = trust.Approve(f.ctx, dir, trust.Approval{Options: f.with(trust.Options{}), Digest: report.Digest})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wait.Wait()
	for _, f.root = range dirs {
		f.expect(trust.Allow)
	}
}

func TestADamagedReceiptNeverAllows(t *testing.T) {
	for _, pattern := range []string{"receipts/*/receipt.json", "receipts/*/????????*.json"} {
		for name, damage := range map[string]func([]byte) []byte{
			"cut short": func(data []byte) []byte { return data[:len(data)/2] },
			"emptied":   func([]byte) []byte { return []byte("{}") },
			"newer":     func(data []byte) []byte { return []byte(strings.Replace(string(data), `"format":1`, `"format":2`, 1)) },
		} {
			f := newFixture(t, files{".mcp.json": server("a", "one")})
			digest := f.approve(trust.Approval{}).Digest
			path := f.stateFiles(pattern)[0]
			data, err := os.ReadFile(path)
			f.must(err)
			f.must(os.WriteFile(path, damage(data), 0o600))
			if report, err := trust.Check(f.ctx, f.root, f.options); report.Allowed() || err == nil || !strings.Contains(err.Error(), path) {
				t.Errorf("%s %s: %v", pattern, name, err)
			}
			_, err = trust.Approve(f.ctx, f.root, trust.Approval{Options: f.with(trust.Options{}), Digest: digest, Replace: true})
			f.must(err)
			f.expect(trust.Allow)
		}
	}
}

func TestReplacingKeepsTheChoicesThatCanBeRead(t *testing.T) {
	const id = ".mcp.json#mcpServers.a"
	for _, broken := range []string{"settings", "unreadable state", "older state", "every state"} {
		f := newFixture(t, files{".mcp.json": `{"mcpServers": {"a": {"command": "sh", "args": ["a.sh"]}}}`, "a.sh": "one", "AGENTS.md": "one"})
		f.approve(trust.Approval{AcceptProse: true, CommandOnly: []string{id}, Confine: true})
		older := f.stateFiles("receipts/*/????????*.json")[0]
		f.write(files{"AGENTS.md": "two"})
		confinement := f.item(f.approve(trust.Approval{}), id).Confinement
		f.write(files{claudeSettings: rules("allow", "Bash(ls)")})
		replace := trust.Approval{Options: f.options, Digest: f.check().Digest, Replace: true}
		refused := func() {
			if _, err := trust.Approve(f.ctx, f.root, replace); err == nil {
				t.Errorf("%s: it was approved", broken)
			}
		}
		switch broken {
		case "settings":
			f.choose("prose = ")
			refused()
			f.choose("")
			f.expect(trust.Review)
		case "unreadable state":
			latest := slices.DeleteFunc(f.stateFiles("receipts/*/????????*.json"), func(path string) bool { return path == older })[0]
			f.must(os.Rename(latest, latest+".aside"))
			f.must(os.Symlink(latest, latest))
			refused()
			f.must(os.Rename(latest+".aside", latest))
		case "older state":
			f.must(os.WriteFile(older, nil, 0o600))
		case "every state":
			for _, path := range f.stateFiles("receipts/*/????????*.json") {
				f.must(os.Remove(path))
			}
		}
		_, err := trust.Approve(f.ctx, f.root, replace)
		f.must(err)
		f.write(files{"AGENTS.md": "three"})
		if got := f.item(f.expect(trust.Allow), id).Confinement; got != confinement {
			t.Errorf("%s: confinement is %s, and was %s", broken, got, confinement)
		}
		// Which command line was approved alone is lost with its state.
		if f.write(files{"a.sh": "two"}); f.check().Allowed() != (broken != "every state") {
			t.Errorf("%s: after an edit of the script:\n%s", broken, describe(f.check()))
		}
	}
}

func TestSecretsAreNeitherShownNorStored(t *testing.T) {
	const secret = "correcthorse42"
	f := newFixture(t, files{
		".mcp.json":    `{"mcpServers": {"a": {"command": "sh", "args": ["a.sh", "--token", "` + secret + `"], "env": {"DB_PASSWORD": "` + secret + `"}}, "b": {"url": "https://u:` + secret + `@example.com", "headers": {"Authorization": "Bearer ` + secret + `"}}}}`,
		claudeSettings: `{"env": {"API_KEY": "` + secret + `"}, "permissions": {"allow": ["Bash(API_KEY=` + secret + ` deploy)"]}, "mystery": {"token": "` + secret + `"}}`,
		"a.sh":         "export API_KEY=" + secret + "\n. ./.env", ".env": "ANYTHING=" + secret + "\nDEEPSEEK_API_KEY=" + secret, "CLAUDE.md": "@.env",
	})
	f.writeIn(f.home, files{".claude.json": `{"mcpServers": {"a": {"command": "x", "env": {"TOKEN": "` + secret + `"}}}}`})
	report := f.check()
	shown := fmt.Sprint(report.Notices, describe(report))
	for _, item := range report.Items {
		shown += fmt.Sprint(item.Title, item.Notes, item.Command, report.Text(item.ID))
	}
	if strings.Contains(shown, secret) || !strings.Contains(shown, "<secret:") {
		t.Errorf("shown: %s", shown)
	}
	f.approve(trust.Approval{})
	f.must(filepath.WalkDir(filepath.Join(f.home, ".local/state/trust"), func(path string, entry fs.DirEntry, err error) error {
		info, _ := entry.Info()
		if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s holds the secret, or has mode %v", path, info.Mode())
		}
		return err
	}))
	f.write(files{claudeSettings: `{"env": {"API_KEY": "another42"}}`})
	if item := f.item(f.check(), claudeSettings+"#env.API_KEY"); item.Status != trust.StatusChanged {
		t.Errorf("a changed secret is %s", item.Status)
	}
}

func TestFSHoldsTheJudgedBytes(t *testing.T) {
	f := newFixture(t, files{claudeSettings: `{"theme": "dark"}`, ".mcp.json": server("a", "./a.sh"), "a.sh": "true", "other": ""})
	report := f.check()
	f.write(files{claudeSettings: "{" + hook("true") + "}"})
	if data, err := fs.ReadFile(report.FS(), claudeSettings); err != nil || string(data) != `{"theme": "dark"}` {
		t.Errorf("read %q, %v", data, err)
	}
	var loadable []string
	for _, file := range report.Files {
		loadable = append(loadable, fmt.Sprint(file.Path, " ", file.Loadable))
	}
	if !slices.Equal(loadable, []string{claudeSettings + " true", ".mcp.json false", "a.sh false"}) {
		t.Errorf("files are %q", loadable)
	}
}
