package trust_test

import (
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestBigEndianSettingsLoseTheirRestrictions(t *testing.T) {
	const settings = `{"permissions": {"deny": ["Bash(rm *)"]}}`
	spread := strings.Join(strings.Split(settings, ""), "\x00")
	f := newFixture(t, files{".claude/settings.json": settings})
	f.options.Agents = []string{"claude"}
	f.approve(trust.Approval{})
	f.write(files{".claude/settings.json": "\xff\xfe" + spread + "\x00"})
	f.expect(trust.Allow)
	f.write(files{".claude/settings.json": "\xfe\xff\x00" + spread})
	f.expect(trust.Review)
}

func TestAFalseByteOrderMarkHidesNothing(t *testing.T) {
	const hook = ".claude/settings.json#hooks.Stop.sh"
	f := newFixture(t, files{
		".claude/settings.json": `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh a.sh"}]}]}}`,
		"a.sh":                  "\xff\xfe\n. ./b.sh\n", "b.sh": "true\n", ".claude/commands/c.md": "Text.\n"})
	if text := f.check().Text(hook); !strings.Contains(text, ". ./b.sh\n") || !strings.Contains(text, "--- b.sh\n") {
		t.Errorf("the hook is shown as %q", text)
	}
	f.approve(trust.Approval{AcceptProse: true})
	f.write(files{".claude/commands/c.md": "\xff\xfe\nRun !`touch marker`\n"})
	f.expect(trust.Review)
}

func TestLoneCarriageReturnsAreNamed(t *testing.T) {
	const skill = ".claude/skills/s/SKILL.md"
	f := newFixture(t, files{skill: "---\rname: s\r---\rText.\r"})
	if item := f.item(f.check(), skill+"#(front matter)"); !item.Pending() || !strings.Contains(item.Summary, "lone CR") {
		t.Errorf("the front matter is %+v", item)
	}
}
