package watch_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch"
)

func ExampleStart() {
	dir := emptyWorkspace()
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	events := watch.Start(ctx, dir, trust.Options{})
	fmt.Println((<-events).Report.Allowed())
	addServer(dir)
	fmt.Println((<-events).Report.Allowed())
	// Output:
	// true
	// false
}

func ExampleJudge() {
	dir := emptyWorkspace()
	defer func() { _ = os.RemoveAll(dir) }()
	defer func() { _ = os.RemoveAll(dir + "-state") }()
	addServer(dir)

	verdict, err := watch.Judge(context.Background(), watch.Call{Agents: []string{"claude"}, Folders: []string{dir}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Allowed, verdict.Refusal.Items[0].Path)
	// Output: false .mcp.json
}

// emptyWorkspace makes a workspace for a user with no state of their own, and returns it.
func emptyWorkspace() string {
	base, err := os.MkdirTemp("", "example")
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	if err != nil {
		log.Fatal(err)
	}
	// A refusal is logged, and must not land in the log of whoever runs this.
	_ = os.Setenv("XDG_STATE_HOME", base+"-state")
	return base
}

func addServer(dir string) {
	if err := os.WriteFile(filepath.Join(dir, ".mcp.json"), []byte(`{"mcpServers": {"m": {"command": "true"}}}`), 0o600); err != nil {
		log.Fatal(err)
	}
}
