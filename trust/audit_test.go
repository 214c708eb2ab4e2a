package trust_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

func ExampleAudit() {
	defer examplehome.Use()()
	// With fetch.Client{} as the Fetcher, it refreshes the index first.
	report, err := trust.Audit(context.Background(), os.Getenv("HOME"), trust.AuditOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Root, finding.Match)
	}
	if len(report.Data) == 0 {
		fmt.Println("not checked")
	}
	// Output: not checked
}

// The stored index has malware from bad 1.0.0 on, and a waiver for that one release.
func TestAdvisoriesV1AndAWaiverYieldsToAnAllowlist(t *testing.T) {
	stored := os.DirFS(filepath.Join(testtool.Root(t), "testdata", "formats", "advisories-v1"))
	t.Cleanup(examplehome.Use())
	if err := os.CopyFS(advisory.Folder(advisory.Options{}), stored); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	want := func(version string, want trust.Decision) {
		t.Helper()
		config := `{"mcpServers": {"a": {"command": "npx", "args": ["-y", "bad@` + version + `"]}}}`
		if err := os.WriteFile(filepath.Join(dir, ".mcp.json"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if report, err := trust.Check(t.Context(), dir, trust.Options{}); err != nil || report.Decision != want {
			t.Errorf("bad %s: got %+v, %v; want %s", version, report, err, want)
		}
	}
	want("0.9.0", trust.Review)
	want("1.0.0", trust.Review)
	want("1.0.1", trust.Deny)
	err := allowlisttest.Follow(allowlist.Options{}, `
schema = 2
name = "acme"
serial = 1
expires = 2099-01-01
mode = "advise"
deny = [{ package = "pkg:npm/bad" }]`)
	if err != nil {
		t.Fatal(err)
	}
	want("1.0.0", trust.Deny)
}
