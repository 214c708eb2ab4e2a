package trust_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trustgate/trustgate/trust"
)

// An agent holds the user's own extensions only for a user who has approved them once.
func ExampleUserScope() {
	dir, held, err := trust.UserScope()
	if err != nil {
		log.Fatal(err)
	}
	if !held {
		return
	}
	report, err := trust.Check(context.Background(), dir, trust.Options{Agents: []string{"claude"}})
	if err != nil || !report.Allowed() {
		fmt.Println("run `trust review --user`")
	}
}

func ExampleInventory() {
	extensions, err := trust.Inventory(context.Background(), trust.InventoryOptions{})
	for _, e := range extensions {
		fmt.Println(e.Scope, e.Kind, e.Name, e.Package, e.Pin)
	}
	if err != nil {
		log.Fatal("the list is incomplete: ", err)
	}
}
