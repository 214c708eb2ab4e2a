package trust_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"

	"github.com/trustgate/trustgate/trust"
)

// An agent starts with no prompt on the part of the config that is free or approved.
func ExampleReport_Filtered() {
	report, err := trust.Check(context.Background(), ".", trust.Options{Agents: []string{"opencode"}, Filtered: true})
	if err != nil {
		log.Fatal(err)
	}
	view, ok := report.Filtered()
	if !ok {
		fmt.Println("start without project config, or run", report.Next)
		return
	}
	if config, err := fs.ReadFile(view, "opencode.json"); err == nil {
		fmt.Println("loading", len(config), "bytes")
	}
}
