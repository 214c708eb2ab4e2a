package run_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/run"
)

// A program supplies the questions and the printing. Here `true` stands in for the agent.
func ExampleAgent() {
	defer enterClone(`{"mcpServers": {"docs": {"url": "https://docs.example.com/mcp"}}}`)()
	ctx, argv := context.Background(), []string{"true"}

	// With nobody to ask, an unapproved server stops the start.
	_, err := run.Agent(ctx, argv, run.Options{})
	if stopped, ok := errors.AsType[*run.StoppedError](err); ok {
		fmt.Println(stopped.Report.Decision, "-", stopped.Reason)
	}

	ask := func(ctx context.Context, question run.Question) (run.Answer, error) {
		if question.Kind != run.Review {
			return run.Quit, nil
		}
		// A real program shows the items, and waits for a yes.
		fmt.Println("approving", question.Report.Items[0].Path)
		approval := trust.Approval{Options: question.Options, Digest: question.Report.Digest}
		_, err := trust.Approve(ctx, filepath.Join(question.Report.Root, question.Report.Start), approval)
		return run.CheckAgain, err
	}
	fmt.Println(run.Agent(ctx, argv, run.Options{Ask: ask}))
	// Output:
	// review - did not start true
	// approving .mcp.json
	// 0 <nil>
}

// enterClone moves to a new workspace with this .mcp.json, as a user with an empty home folder.
func enterClone(servers string) (leave func()) {
	base, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	before, _ := os.Getwd()
	clone := filepath.Join(base, "clone")
	if err := errors.Join(
		os.MkdirAll(filepath.Join(clone, ".git"), 0o700), os.Chdir(clone), os.WriteFile(".mcp.json", []byte(servers), 0o600),
		os.Mkdir(filepath.Join(base, "home"), 0o700), os.Setenv("HOME", filepath.Join(base, "home")),
		os.Unsetenv("XDG_CONFIG_HOME"), os.Unsetenv("XDG_STATE_HOME"), os.Unsetenv("XDG_DATA_HOME"),
	); err != nil {
		log.Fatal(err)
	}
	return func() { _, _ = os.Chdir(before), os.RemoveAll(base) }
}
