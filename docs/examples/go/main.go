// This program prints the project config that an agent may load from the current folder.
package main

import (
	"context"
	"fmt"
	"io/fs"
	"path"

	"github.com/trustgate/trustgate/trust"
)

func main() {
	report, err := trust.Check(context.Background(), ".", trust.Options{Agents: []string{"opencode"}})
	if err != nil || !report.Allowed() {
		fmt.Println("starting without project config; run `trust review`")
		return
	}
	// Read the bytes that were judged. The disk may have changed since.
	if config, err := fs.ReadFile(report.FS(), path.Join(report.Start, "opencode.json")); err == nil {
		fmt.Printf("loading %s", config)
	}
}
