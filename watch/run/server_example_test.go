package run_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/run"
)

func ExampleServe() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(workspace) }()

	status, err := run.Serve(context.Background(), run.Server{
		Dir:     workspace,
		Command: []string{"npx", "-y", "@modelcontextprotocol/server-memory"},
		Stdin:   os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	})
	switch {
	case errors.Is(err, trust.ErrChanged):
		fmt.Println("not approved here")
	case err != nil:
		log.Fatal(err)
	default:
		fmt.Println("the server ended with", status)
	}
	// Output: not approved here
}
