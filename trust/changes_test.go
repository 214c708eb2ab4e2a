package trust_test

import (
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

// A later approval that leaves an item as it was must leave the text that its next diff starts from.
func TestAnEditIsShownFromTheApprovedText(t *testing.T) {
	const server = ".mcp.json#mcpServers.a"
	approveFor := func(f *fixture, agent string) {
		f.options.Agents = []string{agent}
		f.approve(trust.Approval{})
	}
	edit := func(f *fixture) { f.write(files{"a.sh": "echo two\n", "b.sh": "echo two\n"}) }
	for name, test := range map[string]struct {
		script string
		steps  func(f *fixture)
	}{
		"after another agent's approval":         {"a.sh", func(f *fixture) { approveFor(f, "codex"); approveFor(f, "opencode"); edit(f) }},
		"after another agent's approval of it":   {"b.sh", func(f *fixture) { edit(f); approveFor(f, "codex") }},
		"after it was declined, once and again":  {"a.sh", func(f *fixture) { edit(f); declineAll(f); declineAll(f) }},
		"after a decline and another's approval": {"b.sh", func(f *fixture) { edit(f); declineAll(f); approveFor(f, "codex") }},
		"right after its approval":               {"a.sh", edit},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{
				".mcp.json":          `{"mcpServers": {"a": {"command": "sh", "args": ["` + test.script + `"]}}}`,
				".codex/config.toml": "[mcp_servers.b]\ncommand = 'sh'\nargs = ['b.sh']\n",
				"AGENTS.md":          "Text.\n", "a.sh": "echo one\n", "b.sh": "echo one\n",
			})
			approveFor(f, "claude")
			test.steps(f)
			f.options.Agents = []string{"claude"}
			if got, want := f.expect(trust.Review).Changes(server), "=== "+test.script+"\n-echo one\n+echo two\n"; got != want {
				t.Errorf("the change is shown as %q, want %q", got, want)
			}
		})
	}
}

func declineAll(f *fixture) { f.approve(trust.Approval{Items: []string{}}) }

func TestASecondAgentIsToldWhyItAsks(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "Text.\n"})
	f.options.Agents = []string{"opencode"}
	f.approve(trust.Approval{})
	f.write(files{"AGENTS.md": "Other text.\n"})
	for agent, want := range map[string]bool{"codex": true, "opencode": false} {
		f.options.Agents = []string{agent}
		if notices := strings.Join(f.expect(trust.Review).Notices, "\n"); strings.Contains(notices, "the approval was only for opencode") != want {
			t.Errorf("%s has the notices %q", agent, notices)
		}
	}
}

func TestAShortenedDigestIsNamedAndApprovesNothing(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "Text.\n"})
	_, err := trust.Approve(f.ctx, f.root, trust.Approval{Options: f.options, Digest: f.check().Digest[:19]})
	if err == nil || !strings.Contains(err.Error(), "only a part of the digest") {
		t.Errorf("got %v", err)
	}
	f.expect(trust.Review)
}
