package trust_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

func TestAllowRulesThatRunProjectCodeAreOpen(t *testing.T) {
	for path, format := range map[string]string{
		".claude/settings.json":     `{"permissions": {"allow": ["Read", "Bash(COMMAND:*)"], "deny": ["Bash(make)"]}}`,
		".claude/skills/a/SKILL.md": "---\nallowed-tools: Read, Bash(COMMAND)\n---\n",
		".codex/rules/a.rules":      `prefix_rule(pattern=["COMMAND"], decision="allow")`,
		".gemini/settings.json":     `{"tools": {"allowed": ["run_shell_command(COMMAND)"]}}`,
		".cursor/cli.json":          `{"permissions": {"allow": ["Shell(COMMAND)"], "deny": []}}`,
		".vscode/settings.json":     `{"chat.tools.terminal.autoApprove": {"COMMAND": true}}`,
		"opencode.json":             `{"permission": {"bash": {"*": "ask", "COMMAND *": "allow"}}}`,
	} {
		for command, want := range map[string]bool{"pytest": true, "ls": false} {
			open := false
			for _, item := range newFixture(t, files{path: strings.ReplaceAll(format, "COMMAND", command)}).check().Items {
				open = open || item.Reach == trust.ReachOpen && strings.Contains(item.OpenBecause[0], command)
			}
			if open != want {
				t.Errorf("a rule for %s in %s is open: %v", command, path, open)
			}
		}
	}
}

func TestDataFilesAreNeitherShownNorStored(t *testing.T) {
	const session = `{"jar": [{"name": "sid", "content": "plainlookingsecret"}]}`
	f := newFixture(t, files{"s.js": "", "state.json": session, "auth.json": session, "c.json": `{"port": "shownsetting"}`,
		".mcp.json": `{"mcpServers": {"s": {"command": "node", "args": ["s.js", "--storage-state=state.json", "auth.json", "--config", "c.json"]}}}`})
	seen := f.approve(trust.Approval{}).Text(".mcp.json#mcpServers.s")
	f.write(files{"auth.json": session + "\n"})
	seen += f.expect(trust.Review).Changes(".mcp.json#mcpServers.s")
	f.must(filepath.WalkDir(f.home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		seen += string(data)
		return err
	}))
	if strings.Contains(seen, "plainlookingsecret") || !strings.Contains(seen, "shownsetting") {
		t.Errorf("shown and stored:\n%s", seen)
	}
}

// coveredOtherwise is a workspace whose hook the first release covered more of, and whose server it covered less of.
// The digests below and the receipt in covers-v1 are that release's.
var coveredOtherwise = files{
	".claude/settings.json": `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "cat notes.md; python3 g.py; make lint"}]}]}}`,
	".mcp.json":             `{"mcpServers": {"docs": {"command": "make", "args": ["docs"]}}}`,
	"g.py":                  "import subprocess\nPROTECTED = [\"app.py\"]\nsubprocess.run([\"git\", \"status\"])\n",
	"Makefile":              "# Checks.\nlint:\n\techo ok\ndocs:\n\tsh docs.sh\n",
	"notes.md":              "Hello.\n",
	"app.py":                "x = 1\n",
	"docs.sh":               "echo docs\n",
}

const (
	releasedHookID = ".claude/settings.json#hooks.SessionStart.cat"
	releasedHook   = "sha256:cfa3f406f22cb781d6a40d4fa674dea0a1a5c13e0e4ff7e3b16691111860c1b8"
	releasedServer = "sha256:f9a9a9f55d9d8fb3c83747c3e67e2114b0438e8182159eab205c112037f8f766"
)

func newCoveredOtherwise(t *testing.T) *fixture {
	f := newFixture(t, coveredOtherwise)
	f.options.Agents = []string{"claude"}
	return f
}

func TestAReleasedReceiptAsksOnlyWhereMoreIsCovered(t *testing.T) {
	f := newCoveredOtherwise(t)
	f.approve(trust.Approval{})
	own, err := receipt.Store{Dir: f.dirs.State()}.Load(f.root)
	f.must(err)
	f.must(os.RemoveAll(f.dirs.State()))
	dir := filepath.Join(f.dirs.State(), "receipts", stateKey(f.root))
	f.copyFormat("covers-v1", dir)
	f.rewrite(filepath.Join(dir, "receipt.json"), storedRoot, f.root, "IDENTITY", own.Identity)

	f.write(files{"app.py": "x = 2\n"})
	f.expectPending("changed " + docsID)
	if notes := f.item(f.check(), docsID).Notes; len(notes) == 0 || !strings.HasSuffix(notes[0], "now covers more of its files: docs.sh") {
		t.Errorf("the notes are %q", notes)
	}
	for name, pending := range map[string]string{"g.py": "changed " + releasedHookID, "notes.md": "new notes.md"} {
		f.write(files{name: "# Edited.\n"})
		if report := f.check(); !f.item(report, strings.Fields(pending)[1]).Pending() {
			t.Errorf("an edit of %s passes", name)
		}
		f.write(files{name: coveredOtherwise[name]})
	}
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
}

func TestAReleasedDigestIsExpectedUnlessItMissedAFile(t *testing.T) {
	f := newCoveredOtherwise(t)
	f.options.Expect = "sha256:b4d6dabe30828573b3386f8398993270fa82ba9908fb5ec2cc1f8821e0580f8b"
	if notices := strings.Join(f.expect(trust.Review).Notices, "\n"); !strings.Contains(notices, "now covers more files: docs.sh") {
		t.Errorf("the notices are %q", notices)
	}
	f.remove(".mcp.json")
	f.options.Expect = "sha256:2f460fbe18980a822088580abc7e217ba3854690143accbb613603dbb11f2218"
	f.expect(trust.Allow)
	f.write(files{"notes.md": "Edited.\n"})
	f.expect(trust.Review)
}

func TestListsMatchReleasedDigests(t *testing.T) {
	for _, c := range []struct {
		list, id string
		want     trust.Status
	}{
		{"deny = [{digest = '" + releasedHook + "'}]", releasedHookID, trust.StatusDenied},
		{"deny = [{digest = '" + releasedServer + "'}]", docsID, trust.StatusDenied},
		{"allow = [{digest = '" + releasedHook + "', preapprove = true}]", releasedHookID, trust.StatusApproved},
		{"allow = [{digest = '" + releasedServer + "', preapprove = true}]", docsID, trust.StatusNew},
	} {
		f := newCoveredOtherwise(t)
		f.subscribe("mode = 'advise'\ncovers = ['server', 'hook']\n" + c.list)
		if item := f.item(f.check(), c.id); item.Status != c.want || item.Digest == releasedHook || item.Digest == releasedServer {
			t.Errorf("with %s, got %+v", c.list, item)
		}
	}
}
