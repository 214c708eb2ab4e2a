//go:build unix

package trust_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// TestBadInputNeverAllows puts each kind of bad file in each kind of place.
func TestBadInputNeverAllows(t *testing.T) {
	sparse := func(path string) error {
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			return err
		}
		return os.Truncate(path, 8<<30)
	}
	for cause, create := range map[string]func(path string) error{
		"FIFO":                  func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"link loop":             func(path string) error { return os.Symlink(filepath.Base(path), path) },
		"larger than the limit": sparse,
	} {
		for _, name := range []string{claudeSettings, "opencode.json", ".codex/config.toml", "sub/AGENTS.md", "hook.sh", ".opencode/plugin/a.js", ".claude/skills/s/run.sh"} {
			t.Run(cause+" at "+name, func(t *testing.T) {
				f := newFixture(t, files{".mcp.json": server("a", "./hook.sh"), ".claude/skills/s/SKILL.md": "text", name: ""})
				f.approve(trust.Approval{AcceptProse: true})
				f.remove(name)
				f.must(create(filepath.Join(f.root, name)))
				f.write(files{"CLAUDE.md": "@~/elsewhere"})
				report := f.expect(trust.Review)
				if !slices.ContainsFunc(report.Items, func(item trust.Item) bool {
					text := fmt.Sprint(item.Path, item.Summary, item.Notes)
					return item.Unverifiable && strings.Contains(text, name) && strings.Contains(text, cause)
				}) {
					t.Errorf("no item names the file and the cause:\n%s", describe(report))
				}
				f.item(report, "CLAUDE.md#(import).~/elsewhere")
				if _, err := trust.Approve(f.ctx, f.root, trust.Approval{Options: f.with(trust.Options{}), Digest: report.Digest}); err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("approving gives %v", err)
				}
				f.options.Expect = report.Digest
				f.expect(trust.Review)
			})
		}
	}
}

func TestInputPastALimitCannotBeApproved(t *testing.T) {
	for name, text := range map[string]string{
		claudeSettings:          strings.Repeat(`{"a":`, 100_000),
		".codex/config.toml":    "a = " + strings.Repeat("[", 100_000),
		".claude/agents/a.md":   "---\na: &a [*a]\n---\n",
		".claude/commands/a.md": "!`" + strings.Repeat("$(", 100_000) + "`",
	} {
		f := newFixture(t, files{name: text})
		report := f.expect(trust.Review)
		if _, err := trust.Approve(f.ctx, f.root, trust.Approval{Options: f.with(trust.Options{}), Digest: report.Digest}); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: approving gives %v", name, err)
		}
	}
}

func TestALinkOutOfTheWorkspaceIsAnItemAndIsNotRead(t *testing.T) {
	f := newFixture(t, files{})
	f.writeIn(f.home, files{"private": "first"})
	f.link(files{"CLAUDE.md": filepath.Join(f.home, "private"), ".mcp.json": "/dev/zero"})
	report := f.expect(trust.Review)
	if item := f.item(report, "CLAUDE.md"); item.Kind != trust.KindUnknown || len(report.Files) > 0 || report.Text("CLAUDE.md") != "" {
		t.Errorf("item is %+v, files are %v", item, report.Files)
	}
	f.approve(trust.Approval{})
	f.expect(trust.Allow)
	f.link(files{"CLAUDE.md": filepath.Join(f.home, "other")})
	f.expect(trust.Review)
}

func TestBrokenUserConfigIsAnErrorOnlyWhereItMatters(t *testing.T) {
	f := newFixture(t, files{"main.go": ""})
	f.writeIn(f.home, files{claudeSettings: "{\n  oops"})
	f.expect(trust.Allow)
	f.write(files{claudeSettings: `{"permissions": {"defaultMode": "default"}}`})
	if report, err := trust.Check(f.ctx, f.root, f.options); report.Allowed() || err == nil || !strings.Contains(err.Error(), filepath.Join(f.home, claudeSettings)+": line 2") {
		t.Errorf("error is %v", err)
	}
}
