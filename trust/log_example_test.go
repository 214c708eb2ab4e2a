package trust_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/allowlist/allowlisttest"
)

// A list that audits stops nothing, and the log shows what it would have stopped.
func ExampleLog() {
	defer examplehome.Use()()
	const list = "schema = 2\nname = 'acme'\nserial = 7\nexpires = 2099-01-01\nmode = 'audit'\n" +
		"deny = [{package = 'pkg:npm/old-mcp', reason = 'SEC-114'}]"
	const config = `{"mcpServers": {"old": {"command": "npx", "args": ["-y", "old-mcp@1.9.0"]}}}`
	if err := errors.Join(allowlisttest.Follow(allowlist.Options{}, list), os.WriteFile(".mcp.json", []byte(config), 0o644)); err != nil {
		log.Fatal(err)
	}
	if _, err := trust.Check(context.Background(), ".", trust.Options{}); err != nil {
		log.Fatal(err)
	}

	for entry, err := range trust.Log(trust.LogOptions{Package: "pkg:npm/old-mcp", Since: time.Now().AddDate(0, 0, -7), Verify: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(entry.Event, entry.Package, entry.List, entry.Serial, entry.Reason)
	}
	// Output:
	// finding pkg:npm/old-mcp@1.9.0 acme 7 SEC-114
}
