package trust_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/trustgate/trustgate/trust"
)

func ExampleCheck() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	for _, config := range []string{
		`{"username": "ci"}`,
		`{"mcp": {"notes": {"type": "local", "command": ["sh", "notes.sh"]}}}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, "kilo.json"), []byte(config), 0o644); err != nil {
			log.Fatal(err)
		}

		report, err := trust.Check(context.Background(), dir, trust.Options{Agents: []string{"kilo"}})
		if err != nil {
			log.Fatal(err)
		}
		if !report.Allowed() {
			fmt.Println("starting without project config:", report.Items[0].Title, report.Items[0].Summary)
			continue
		}
		// Load the bytes that were judged. The file on disk may have changed since.
		judged, err := fs.ReadFile(report.FS(), "kilo.json")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("loading %s\n", judged)
	}
	// Output:
	// loading {"username": "ci"}
	// starting without project config: MCP server "notes" runs sh notes.sh
}
