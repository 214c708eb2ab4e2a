package trust_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/trust"
)

func TestALockFilePastTheLimitsNeedsReview(t *testing.T) {
	var keys strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&keys, "k%d=1\n", i)
	}
	for _, lock := range []string{keys.String(), "x = [" + strings.Repeat("1,", 15<<19) + "]"} {
		f := newFixture(t, files{".mcp.json": `{"mcpServers":{"a":{"command":"npx","args":["a"]}}}`, "trust.lock": lock})
		if item := f.item(f.expect(trust.Review), "trust.lock"); !item.Unverifiable || !strings.Contains(item.Summary, "the limit") {
			t.Errorf("trust.lock %s", item.Summary)
		}
	}
}

func TestRunningOutOfWorkDoesNotBlameAnAbsentLockFile(t *testing.T) {
	servers := make([]string, 5000)
	for i := range servers {
		servers[i] = fmt.Sprintf(`"s%d":{"command":"npx","args":["p%d"]}`, i, i)
	}
	report := newFixture(t, files{".mcp.json": `{"mcpServers":{` + strings.Join(servers, ",") + `}}`}).expect(trust.Review)
	if text := describe(report); strings.Contains(text, "trust.lock") || !strings.Contains(text, ".#(limit)") {
		t.Errorf("the report is %.500s", text)
	}
}
