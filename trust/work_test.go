package trust_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// Each file is within every limit on one file and asks for nothing, so only their number stops the decision.
func TestWorkPastTheLimitAllowsNothing(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "Text.\n"})
	f.options.Agents = []string{"claude"}
	f.approve(trust.Approval{AcceptProse: true})
	text := "---\ndescription: [" + strings.Repeat("1,", 50_000) + "]\n---\n"
	f.write(files{".claude/commands/c.md": text})
	f.expect(trust.Allow)

	for i := range 5 {
		f.write(files{fmt.Sprintf(".claude/commands/c%d.md", i): text})
	}
	report := f.expect(trust.Review)
	if item := f.item(report, ".#(limit)"); !item.Unverifiable || !strings.HasPrefix(item.Path, ".claude/commands/") {
		t.Errorf("the limit is reported as %+v", item)
	}
	for _, file := range report.Files {
		if file.Loadable {
			t.Errorf("%s is loadable, although it may not have been judged", file.Path)
		}
	}
	if _, err := trust.Approve(f.ctx, f.root, trust.Approval{Options: f.options, Digest: report.Digest}); err == nil {
		t.Error("a workspace that was not read whole was approved")
	}
	f.options.Expect = report.Digest
	f.expect(trust.Review)
}

func TestOneCommandIsFollowedOnce(t *testing.T) {
	var groups []string
	for i := range 100 {
		groups = append(groups, fmt.Sprintf(`{"matcher": "tool%d", "hooks": [{"type": "command", "command": "sh check.sh"}]}`, i))
	}
	const run = `"command": "sh", "args": ["-c", "sh ./$NAME.sh"]`
	f := newFixture(t, files{
		claudeSettings: `{"hooks": {"PreToolUse": [` + strings.Join(groups, ",") + `]}}`,
		"check.sh":     strings.Repeat("echo one line of a long script\n", 2000),
		// The same words are another command with another variable.
		".mcp.json": `{"mcpServers": {"a": {` + run + `, "env": {"NAME": "a"}}, "b": {` + run + `, "env": {"NAME": "b"}}}}`,
		"a.sh":      "echo", "b.sh": "echo",
	})
	f.approve(trust.Approval{})
	f.write(files{"b.sh": "echo edited"})
	f.expectPending("changed .mcp.json#mcpServers.b")
	f.write(files{"check.sh": "echo edited"})
	if pending := strings.Count(describe(f.check()), " changed "); pending != 101 {
		t.Errorf("%d items have changed", pending)
	}
}
