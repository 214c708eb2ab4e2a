package trust_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestProsePastALimitIsNotAccepted(t *testing.T) {
	const command = ".claude/commands/c.md"
	var names strings.Builder
	for i := range 20_001 {
		fmt.Fprintf(&names, "@a%d ", i)
	}
	f := newFixture(t, files{command: "Text.\n"})
	f.options.Agents = []string{"claude"}
	f.approve(trust.Approval{AcceptProse: true})
	f.write(files{command: strings.Repeat("@same ", 20_001)})
	f.expect(trust.Allow)
	for part, text := range map[string]string{"#(import)": names.String(), "#(shell)": strings.Repeat(" !`a`", 1001)} {
		f.write(files{command: text})
		if item := f.item(f.check(), command+part); !item.Unverifiable || !item.Pending() || !strings.Contains(item.Summary, "limit") {
			t.Errorf("%s is %+v", part, item)
		}
	}
}

func TestDeclinedProseStaysOutWhenEdited(t *testing.T) {
	f := newFixture(t, files{"AGENTS.md": "One.\n", "CLAUDE.md": "Two.\n"})
	f.approve(trust.Approval{AcceptProse: true, Items: []string{"AGENTS.md"}})
	f.write(files{"AGENTS.md": "One more.\n", "CLAUDE.md": "Two more.\n"})
	if report := f.check(); f.item(report, "AGENTS.md").Pending() || !f.item(report, "CLAUDE.md").Pending() {
		t.Error(describe(report))
	}
}
