package trust_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// The fixtures and values here stand for what users already have. If one of these tests fails, mend the code.

// storedRepo is the workspace that receipt-v1 approves, and storedUser is its user's config.
var (
	storedRepo = files{
		"AGENTS.md": "Run the tests.\n",
		".claude/settings.json": `{"permissions": {"allow": ["Bash(go test:*)"], "deny": ["Read(.env)"]},
			"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh start.sh"}]}]}}`,
		".claude/commands/ship.md": "---\ndescription: Ship it\n---\nStatus: !`git status`\n",
		".codex/config.toml":       "sandbox_mode = \"danger-full-access\"\n",
		".mcp.json":                `{"mcpServers": {"docs": {"command": "npx", "args": ["-y", "docs"]}, "web": {"type": "http", "url": "https://example.com/mcp"}}}`,
		"opencode.json":            `{"permission": {"bash": {"*": "ask", "git status *": "allow"}}}`,
		"start.sh":                 ". ./lib.sh\n",
		"lib.sh":                   "echo one\n",
	}
	storedUser = files{".config/opencode/opencode.json": `{"permission": {"bash": "ask"}}`}
)

// storedRoot is where the fixtures' checkout was.
const storedRoot = "/home/u/work/repo"

func (f *fixture) copyFormat(name, dir string) {
	f.Helper()
	f.must(os.CopyFS(dir, os.DirFS(filepath.Join(testtool.Root(f), "testdata", "formats", name))))
}

func (f *fixture) rewrite(path string, pairs ...string) {
	f.Helper()
	data, err := os.ReadFile(path)
	f.must(err)
	f.must(os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(data))), 0o600))
}

// stateKey is the name under which a path's approvals are stored.
func stateKey(path string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(path)))[:32] }

// Digests are kept in CI settings for --expect, and in signed allowlists.
func TestDigestsSurviveARelease(t *testing.T) {
	f := newFixture(t, storedRepo)
	f.options.Agents = []string{"claude", "codex", "opencode"}
	report := f.check()
	if want := "sha256:552116b8dd22fdee786d5f4b6e30613d19ea971ec460dca2474e35a7f9c3e636"; report.Digest != want {
		t.Errorf("the workspace's digest is %s, want %s", report.Digest, want)
	}
	for id, want := range map[string]string{
		".claude/commands/ship.md#(shell)":            "sha256:724a902e7cdb5b44685350387fa9a461201f16348c66d81c33e9ea9ddd2d887e",
		".claude/settings.json#hooks.SessionStart.sh": "sha256:0b65571feb52b4b3dd124ed2d6f9eb888bb4fb741051577208ed82c993ba284f",
		".mcp.json#mcpServers.docs":                   "sha256:0fc6c51726fe0e0677e13c17b7475d4fdc4a5fc87e7f16c326c690100cfe89f3",
		".claude/settings.json#permissions.allow":     "sha256:89b199b567baeb4005511092d424dccd2c2d9f215d7bb2cd12af40da50955152",
		".codex/config.toml#sandbox_mode":             "sha256:93c7bada9df2b698588d4976d6df7bb453cf9ba4e54740ca9349d422ba20c6a5",
		"opencode.json#permission":                    "sha256:14bc8c5c551da762edb45329aaa5c56f790f8d027750c747984d121e4a69b1fd",
		".mcp.json#mcpServers.web":                    "sha256:f45ef7506e271614714f7b9db9f6f55c3756b382f64e181301f64eef8adf39d4",
		".claude/commands/ship.md":                    "sha256:7adab85b880797a24046a84eab2899fa3355fe47a3f4779208982dc2d9f429ef",
		"AGENTS.md":                                   "sha256:62435622d53a239965a00d0e1965aee5125518c23559a9fec538376094c11ca7",
		".claude/settings.json#permissions.deny":      "sha256:c90083fba0d2b4bdc4572e7e579ac121039b5b1b9bcaf30af80a98cbe6ce3f19",
	} {
		if got := f.item(report, id).Digest; got != want {
			t.Errorf("the digest of %s is %s, want %s", id, got, want)
		}
	}
}

func TestReceiptV1(t *testing.T) {
	f := newFixture(t, storedRepo)
	f.writeIn(f.home, storedUser)
	f.lock(docsPin("1.0.0", "1.0.0"))
	// A receipt binds its checkout's path and inode. A first approval tells this one's.
	f.approve(trust.Approval{})
	store := receipt.Store{Dir: userdir.Below(f.home).State()}
	own, err := store.Load(f.root)
	f.must(err)
	f.must(os.RemoveAll(store.Dir))
	f.expect(trust.Review)

	f.copyFormat("receipt-v1", store.Dir)
	f.must(os.Rename(filepath.Join(store.Dir, "receipts", stateKey(storedRoot)), filepath.Join(store.Dir, "receipts", stateKey(f.root))))
	f.rewrite(f.stateFiles("receipts/*/receipt.json")[0], storedRoot, f.root, "IDENTITY", own.Identity)
	f.expect(trust.Allow)
	if lock, err := os.ReadFile(filepath.Join(f.root, "trust.lock")); err != nil || store.Outlines(fmt.Sprintf("%x", sha256.Sum256(lock)))["npm:docs"].Head.Version != "1.0.0" {
		t.Errorf("the outline of trust.lock is not read (%v)", err)
	}
	f.remove("trust.lock")
	f.runsWith("1.0.0")

	f.write(files{"AGENTS.md": "Later prose was accepted.\n"})
	f.expect(trust.Allow)
	f.write(files{"lib.sh": "echo two\n"})
	if changes := f.expect(trust.Review).Changes(".claude/settings.json#hooks.SessionStart.sh"); !strings.Contains(changes, "-echo one\n+echo two\n") {
		t.Errorf("the stored text is not shown: %q", changes)
	}
	// The stored values are merged again, so a narrower rule is free and a wider one is not.
	f.write(files{"lib.sh": storedRepo["lib.sh"], "opencode.json": `{"permission": {"bash": {"*": "ask", "git status -s": "allow"}}}`})
	f.expect(trust.Allow)
	f.write(files{"opencode.json": `{"permission": {"bash": {"*": "ask", "git *": "allow"}}}`})
	f.expect(trust.Review)
}

func TestReceiptWithSharedTextsV1(t *testing.T) {
	f := newFixture(t, nil)
	f.approve(trust.Approval{})
	store := receipt.Store{Dir: f.dirs.State()}
	own, err := store.Load(f.root)
	f.must(errors.Join(err, os.RemoveAll(store.Location(f.root))))
	f.copyFormat("receipt-shared-v1", store.Location(f.root))
	f.rewrite(f.stateFiles("receipts/*/receipt.json")[0], storedRoot, f.root, "IDENTITY", own.Identity, "SUPERSEDED", time.Now().Format(time.RFC3339))

	f.write(files{".mcp.json": server("a", "one"), "AGENTS.md": "one\n"})
	f.expect(trust.Allow)
	f.write(files{"AGENTS.md": "three\n"})
	if changes := f.expect(trust.Review).Changes("AGENTS.md"); !strings.Contains(changes, "-two\n+three\n") {
		t.Errorf("the stored text is not shown: %q", changes)
	}
	stored, err := store.Load(f.root)
	f.must(err)
	if entries := store.Entries(f.root, stored.States[1], &receipt.Decoded{}); entries == nil || len(entries.Records) == 0 {
		t.Error("the older state's entries are not read")
	}
}

func TestFolderApprovalV1(t *testing.T) {
	f := newFixture(t, nil)
	above, stored := filepath.Dir(f.root), "/home/u/work"
	f.writeIn(above, files{"CLAUDE.md": "Be brief.\n"})
	f.expect(trust.Review)
	folders := filepath.Join(userdir.Below(f.home).State(), "folders")
	f.copyFormat("folder-v1", folders)
	path := filepath.Join(folders, stateKey(above)+".json")
	f.must(os.Rename(filepath.Join(folders, stateKey(stored)+".json"), path))
	f.rewrite(path, stored, above)
	f.expect(trust.Allow)
	f.writeIn(above, files{"CLAUDE.md": "Be long.\n"})
	f.expect(trust.Review)
}

func TestLogV1(t *testing.T) {
	f := newFixture(t, storedRepo)
	dirs := userdir.Below(f.home)
	f.copyFormat("log-v1", dirs.State())
	f.approve(trust.Approval{})
	var events []string
	for entry, err := range auditlog.Read(dirs, true) {
		f.must(err)
		events = append(events, entry.Event+" "+entry.Root)
	}
	if want := []string{"approve " + storedRoot, "revoke " + storedRoot, "approve " + storedRoot, "approve " + f.root}; !slices.Equal(events, want) {
		t.Errorf("the log holds %q, want %q", events, want)
	}
}

func TestSettingsV1(t *testing.T) {
	f := newFixture(t, nil)
	f.copyFormat("config-v1", userdir.Below(f.home).Config())
	if got := f.check().Agents; !slices.Equal(got, []string{"kilo", "claude"}) {
		t.Errorf("the agents are %q", got)
	}
}

func TestStandingChoicesV1(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "text"})
	f.copyFormat("config-choices-v1", f.dirs.Config())
	f.expect(trust.Allow)
	f.root = filepath.Join(f.home, "strangers")
	f.write(files{"AGENTS.md": "text"})
	f.expect(trust.Review)
}
