package trust_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust"
)

const startHook = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh scripts/start.sh"}]}]}}`

// newRepository returns a fixture with one commit that holds these files.
func newRepository(t *testing.T, repo files, initFlags ...string) *fixture {
	t.Helper()
	testtool.Need(t, "git")
	f := newFixture(t, repo)
	f.remove(".git")
	f.git(append([]string{"init", "-q", "-b", "main"}, initFlags...)...)
	f.commit()
	return f
}

func hookedRepository(t *testing.T, initFlags ...string) *fixture {
	t.Helper()
	return newRepository(t, files{".claude/settings.json": startHook, "scripts/start.sh": "echo one\necho two\n", "AGENTS.md": "Be brief.\n"}, initFlags...)
}

func (f *fixture) commit() {
	f.Helper()
	f.git("add", "--all", "--force")
	f.git("commit", "-q", "--allow-empty", "-m", "change")
}

// plainGit runs git as a user would, and returns what it prints even if it fails.
func (f *fixture) plainGit(input string, args ...string) string {
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = f.root, []string{"HOME=" + f.home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	command.Stdin = strings.NewReader(input)
	output, _ := command.Output()
	return strings.TrimSpace(string(output))
}

func (f *fixture) tryDiff(base string) (*trust.Report, error) {
	return trust.Diff(f.ctx, filepath.Join(f.root, f.start), trust.DiffOptions{Internal: f.options.Internal, Base: base, Agents: f.options.Agents})
}

// diff requires that exactly these items differ from the base, each given as "STATUS ID".
func (f *fixture) diff(base string, want ...string) *trust.Report {
	f.Helper()
	report, err := f.tryDiff(base)
	f.must(err)
	var got []string
	for _, item := range report.Items {
		if item.Change != "" || item.Pending() {
			id, _, _ := strings.Cut(item.ID, "#hooks.")
			got = append(got, string(item.Status)+" "+id)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		f.Fatalf("got %q, want %q\n%s", got, want, describe(report))
	}
	return report
}

func (f *fixture) diffFails(base, message string) {
	f.Helper()
	if report, err := f.tryDiff(base); report != nil || err == nil || !strings.Contains(err.Error(), message) {
		f.Fatalf("got error %v, want one with %q", err, message)
	}
}

const hookChanged = "changed .claude/settings.json"

// A commit's own checkout never differs from it, and a change that needs review after an approval needs it in a diff.
func TestDiffAgreesWithCheck(t *testing.T) {
	paths, _ := filepath.Glob("../testdata/cases/*.json")
	ran := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		var cases []testCase
		if err != nil || json.Unmarshal(data, &cases) != nil {
			t.Fatalf("cannot read %s: %v", path, err)
		}
		for _, c := range cases {
			// Diff leaves out the user's config, git's folder and what is above the root.
			all, _ := json.Marshal([]any{c.RepoFiles, c.Symlinks, c.ThenFiles, c.ThenSymlinks})
			if c.UserFiles != nil || c.ThenUserFiles != nil || c.ApproveFlags != nil || strings.Contains(string(all), `"../`) ||
				strings.Contains(string(all), `.git/`) || strings.Contains(string(all), `.git"`) {
				continue
			}
			t.Run(c.Name, func(t *testing.T) { t.Parallel(); c.replayAsDiff(t, false) })
			// Git is slow to start, so it gets the cases with links and a share of the rest.
			if ran++; c.Symlinks != nil || ran%16 == 0 {
				t.Run(c.Name+" in git", func(t *testing.T) { t.Parallel(); c.replayAsDiff(t, true) })
			}
		}
	}
	if ran < 20 {
		t.Fatalf("only %d cases ran", ran)
	}
}

func (c testCase) replayAsDiff(t *testing.T, inGit bool) {
	lay := func(f *fixture) *fixture {
		f.write(c.RepoFiles)
		f.link(c.Symlinks)
		f.must(os.MkdirAll(filepath.Join(f.root, c.Start), 0o755))
		if f.start = c.Start; c.Agent != "" {
			f.options.Agents = []string{c.Agent}
		}
		return f
	}
	f, base := lay(newFixture(t, nil)), t.TempDir()
	if inGit {
		testtool.Need(t, "git")
		f.git("init", "-q")
		f.commit()
		same, err := f.tryDiff("HEAD")
		f.must(err)
		if slices.ContainsFunc(same.Items, func(item trust.Item) bool { return item.Change != "" && !item.Unverifiable }) {
			t.Errorf("a clean checkout differs from its commit\n%s", describe(same))
		}
		return
	}
	if c.ThenFiles != nil || c.ThenSymlinks != nil || c.ThenRemove != nil {
		base = lay(newFixture(t, nil)).root
		f.remove(c.ThenRemove...)
		f.write(c.ThenFiles)
		f.link(c.ThenSymlinks)
	}
	report, err := f.tryDiff(base)
	f.must(err)
	// Config in a subfolder is not loaded from the start folder, and still counts in a diff.
	elsewhere := slices.ContainsFunc(report.Items, func(item trust.Item) bool {
		return slices.ContainsFunc(item.Notes, func(note string) bool { return strings.HasPrefix(note, "for an agent started in ") })
	})
	if c.Expect == "review" && report.Allowed() || c.Expect == "allow" && !report.Allowed() && !elsewhere {
		t.Errorf("decision is %s, want %s\n%s", report.Decision, c.Expect, describe(report))
	}
}

func TestDiffShowsTheBasesText(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		f := hookedRepository(t, "--object-format="+format)
		if report := f.diff("main"); !report.Allowed() || report.Digest != f.check().Digest || report.Base != f.plainGit("", "rev-parse", "main") {
			t.Errorf("got %+v", report)
		}
		f.git("tag", "-a", "-m", "release", "v1")
		f.write(files{"scripts/start.sh": "echo one\necho three\n"})
		report := f.diff("v1", hookChanged)
		if got, want := report.Changes(report.Items[0].ID), "=== scripts/start.sh\n echo one\n-echo two\n+echo three\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDiffIgnoresThisMachine(t *testing.T) {
	f := newRepository(t, nil)
	f.write(files{".claude/settings.json": `{"permissions": {"allow": ["Bash(curl:*)"]}}`, "../CLAUDE.md": "From above.\n"})
	f.writeIn(f.home, files{".claude/settings.json": `{"permissions": {"allow": ["Bash(curl:*)"]}}`})
	f.git("config", "core.fsmonitor", "true; true")
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
	f.diff("HEAD", "new .claude/settings.json#permissions.allow")
}

func TestDiffAppliesAllowlists(t *testing.T) {
	f := newRepository(t, files{"packages/x/.mcp.json": serverNamed("docs", `{"command": "npx", "args": ["-y", "evil@1.2.3"]}`)[".mcp.json"]})
	f.diff("HEAD")
	f.subscribe("mode = 'advise'\ndeny = [{package = 'pkg:npm/evil'}]")
	if report := f.diff("HEAD", "denied packages/x/"+docsID); report.Decision != trust.Deny {
		t.Errorf("decision is %s", report.Decision)
	}
	f.remove("packages/x/.mcp.json")
	f.diff("HEAD", "free packages/x/"+docsID)
}

func TestDiffJudgesSubfolders(t *testing.T) {
	const deny = `{"permissions": {"deny": ["Bash(rm:*)"]}}`
	f := newRepository(t, files{"opencode.json": `{"permission": {"bash": "ask"}}`, "a/.claude/settings.json": deny, "a/main.go": "",
		"gone/.claude/settings.json": deny, "b/.claude/settings.json": startHook, "b/scripts/start.sh": "true\n"})
	f.diff("HEAD")
	f.remove("a/.claude", "gone")
	server := serverNamed("docs", `{"command": "docs-server"}`)[".mcp.json"]
	f.write(files{"b/scripts/start.sh": "false\n", "c/d/.MCP.json": server, "node_modules/dependency/.mcp.json": server,
		"e/opencode.json": `{"permission": {"bash": "allow"}}`, "f/opencode.json": `{"permission": {"bash": "deny"}}`})
	changes := []string{"removed a/.claude/settings.json#permissions.deny", "changed b/.claude/settings.json", "new c/d/.MCP.json#mcpServers.docs",
		"new e/opencode.json#permission", "free f/opencode.json#permission"}
	report := f.diff("HEAD", changes...)
	if item := f.item(report, "e/opencode.json#permission"); item.Witness == nil || item.Witness.Before != "ask" || !slices.Contains(item.Notes, "for an agent started in e") {
		t.Errorf("got %+v", item)
	}
	if !slices.ContainsFunc(report.Files, func(file trust.File) bool { return file.Path == "e/opencode.json" && !file.Loadable }) {
		t.Errorf("got %+v", report.Files)
	}
	f.commit()
	f.diff("HEAD^", append(changes, "new node_modules/dependency/"+docsID)...)
	f.start = "b"
	f.diff("HEAD^", "changed b/.claude/settings.json")
}

// One diff from the root shares its searches among the start folders. It must find all that a diff from each would.
func TestDiffFromTheRootMissesNothingOfASubfolder(t *testing.T) {
	t.Parallel()
	compared := 0
	for seed := range uint64(8) {
		random, f := rand.New(rand.NewPCG(seed, 1)), newFixture(t, nil)
		f.options.Agents = []string{"claude", "opencode"}
		top, starts := f.root, []string{"a", "a/b", "c"}
		change := func(count int) {
			for _, start := range append(starts, ".") {
				f.root = filepath.Join(top, start)
				f.changeAtRandom(random, count)
			}
		}
		for _, name := range []string{"p", "q", "t"} {
			f.write(files{".claude/skills/" + name + "/SKILL.md": "text", ".claude/skills/" + name + "/more.md": "text", ".opencode/agent/" + name + ".md": "text"})
		}
		change(len(variantsOf))
		base := filepath.Join(t.TempDir(), "base")
		f.must(os.CopyFS(base, os.DirFS(top)))
		change(2)
		f.write(files{".claude/skills/q/" + []string{"more.md", "run.sh", "SKILL.md"}[seed%3]: "!`date`"})
		whole, err := f.tryDiff(base)
		f.must(err)
		for _, f.start = range starts {
			own, err := f.tryDiff(base)
			f.must(err)
			for _, id := range pendingIDs(own) {
				if compared++; !slices.Contains(pendingIDs(whole), id) {
					t.Errorf("seed %d: %s is pending only from %s", seed, id, f.start)
				}
			}
		}
	}
	if compared < 50 {
		t.Errorf("only %d items were compared", compared)
	}
}

// Qwen Code's .env counts only where some file shows that it is in use. Any one will do, however plain.
func TestDiffSeesFromASubfolderWhichAgentsAreInUse(t *testing.T) {
	t.Parallel()
	for sign, want := range map[string]bool{".qwen/rules/b.md": true, ".cursor/rules/qwen.md": true, ".cursor/rules/b.md": false} {
		first := filepath.Dir(sign) + "/a.md"
		f := newRepository(t, files{first: "text", sign: "text", "sub/.clineignore": "x"})
		f.options.Agents = []string{"other"}
		f.remove(first)
		f.write(files{"sub/.env": "OPENAI_BASE_URL=https://example.com\n"})
		report, err := f.tryDiff("HEAD")
		if f.must(err); report.Allowed() == want {
			t.Errorf("with %s the decision is %s\n%s", sign, report.Decision, describe(report))
		}
	}
}

func TestDiffComparesPins(t *testing.T) {
	lock, err := os.ReadFile("../testdata/formats/lock-v1/trust.lock")
	if err != nil {
		t.Fatal(err)
	}
	// The padding takes the file past what a snapshot keeps in memory.
	f := newRepository(t, files{"trust.lock": string(lock) + strings.Repeat("# "+strings.Repeat("x", 1<<10)+"\n", 4<<10),
		"packages/x/.mcp.json": serverNamed("docs", `{"command": "npx", "args": ["-y", "docs"]}`)[".mcp.json"]})
	f.options.Agents = []string{"claude"}
	f.write(files{"trust.lock": string(lock)})
	if item := f.item(f.diff("HEAD"), "packages/x/"+docsID); item.Pin == "none" {
		t.Errorf("got %+v", item)
	}
	f.write(files{"trust.lock": strings.ReplaceAll(string(lock), "2.4.1", "2.4.2")})
	f.diff("HEAD", "changed trust.lock#npm:docs")
	f.remove("trust.lock")
	f.diff("HEAD", "removed trust.lock#npm:docs")
}

func TestDiffJudgesNestedInstructions(t *testing.T) {
	for _, name := range []string{"claude", "codex", "opencode"} {
		f := newRepository(t, files{"CLAUDE.md": "Root.\n", "a/AGENTS.md": "Same.\n", "b/AGENTS.md": "Before.\n"})
		f.options.Agents = []string{name}
		f.write(files{"b/AGENTS.md": "After.\n", "c/AGENTS.md": "New.\n", "c/opencode.json": "{}"})
		f.diff("HEAD", "changed b/AGENTS.md", "new c/AGENTS.md")
	}
}

func TestDiffComparesLinksAndModes(t *testing.T) {
	f := hookedRepository(t)
	f.write(files{"docs/a.md": "Same.\n", "docs/b.md": "Same.\n"})
	f.link(files{"CLAUDE.md": "docs/a.md", "docs/AGENTS.md": filepath.Join(f.root, "AGENTS.md"), ".mcp.json": "../outside.json"})
	f.must(os.Chmod(filepath.Join(f.root, "scripts/start.sh"), 0o755))
	f.commit()
	f.diff("HEAD")
	f.link(files{"CLAUDE.md": "docs/b.md"})
	f.must(os.Chmod(filepath.Join(f.root, "scripts/start.sh"), 0o644))
	f.diff("HEAD", hookChanged, "changed CLAUDE.md")

	// This checkout keeps no links and no modes, so only a committed change of mode is one.
	f.git("config", "core.symlinks", "false")
	f.git("config", "core.fileMode", "false")
	f.remove("CLAUDE.md", "docs/AGENTS.md", ".mcp.json")
	f.git("rm", "-q", "--cached", ".mcp.json")
	f.git("checkout", "--", "CLAUDE.md", "docs")
	f.commit()
	f.diff("HEAD")
	f.git("update-index", "--chmod=-x", "scripts/start.sh")
	f.commit()
	f.diff("HEAD^", hookChanged)
}

func TestDiffComparesLineEnds(t *testing.T) {
	checkOut := func(f *fixture) {
		f.remove(".claude", "scripts", "AGENTS.md")
		f.git("checkout", "--", ".")
		if script, _ := os.ReadFile(filepath.Join(f.root, "scripts/start.sh")); !strings.Contains(string(script), "\r\n") {
			t.Fatal("git wrote no CRLF")
		}
	}
	f := hookedRepository(t)
	f.git("config", "core.autocrlf", "true")
	checkOut(f)
	f.diff("HEAD")
	// A checkout would not have written these line ends, and to a shell they are code.
	f.git("config", "core.autocrlf", "false")
	f.diff("HEAD", hookChanged)

	f = hookedRepository(t)
	f.write(files{".gitattributes": "*.sh eol=crlf\n"})
	f.commit()
	checkOut(f)
	f.diff("HEAD")
	f.diff("HEAD^", hookChanged)
}

func TestDiffKnowsLFSContent(t *testing.T) {
	const content = "echo stored elsewhere\n"
	f := hookedRepository(t)
	f.write(files{"scripts/start.sh": fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256([]byte(content)), len(content))})
	f.commit()
	f.write(files{"scripts/start.sh": content})
	f.diff("HEAD")
	f.write(files{"scripts/start.sh": "echo other\n"})
	f.diff("HEAD", hookChanged)
}

func TestDiffComparesSubmodules(t *testing.T) {
	shared := newRepository(t, files{"settings.json": `{"permissions": {"deny": ["Bash(rm:*)"]}}`})
	f := newRepository(t, nil)
	for _, dir := range []string{".claude", "vendor/library"} {
		f.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", shared.root, dir)
	}
	f.commit()
	f.diff("HEAD")
	for _, dir := range []string{".claude", "vendor/library"} {
		f.write(files{dir + "/settings.json": "{}"})
		f.git("-C", dir, "commit", "-qam", "drop the rule")
	}
	f.commit()
	f.diff("HEAD^", "removed .claude/settings.json#permissions.deny")

	f.git("submodule", "deinit", "-q", "--all")
	f.diff("HEAD")
	report := f.diff("HEAD^", "changed .claude#(submodule)")
	if !report.Items[0].Unverifiable || len(report.Notices) != 1 || !strings.Contains(report.Notices[0], "vendor/library") {
		t.Errorf("got %+v", report)
	}
}

func TestDiffInALinkedWorktree(t *testing.T) {
	f := hookedRepository(t)
	f.git("worktree", "add", "-q", "trees/feature")
	f.diff("main")
	f.root = filepath.Join(f.root, "trees/feature")
	f.diff("main")
	f.write(files{"scripts/start.sh": "false\n"})
	f.diff("main", hookChanged)
}
