package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestManPagesFollowTheHelp(t *testing.T) {
	pages, err := manPages("v1", func(path []string) ([]byte, error) {
		root := &cobra.Command{Use: "trust", CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
		child := &cobra.Command{
			Use: "check [DIR]", Short: "Decide", Long: "Reads\n.mcp.json, or C:\\x.", Example: "  trust check ~/shop",
			Run: func(*cobra.Command, []string) {},
		}
		child.Flags().StringP("agent", "a", "", "judge this `NAME`")
		root.AddCommand(child)
		var out bytes.Buffer
		root.SetOut(&out)
		root.SetArgs(append(path, "--help"))
		err := root.Execute()
		return out.Bytes(), err
	})
	if err != nil || len(pages) != 2 || pages[1].name != "man/man1/trust-check.1" {
		t.Fatalf("got %d pages, %v", len(pages), err)
	}
	for _, want := range []string{
		`trust\-check \- Decide`, "\n\\&.mcp.json, or C:\\ex.\n", ".TP\n\\fB\\-a, \\-\\-agent NAME\\fR\njudge this NAME\n", `trust check \(ti/shop`, "trust(1)",
	} {
		if !strings.Contains(string(pages[1].data), want) {
			t.Errorf("no %q in\n%s", want, pages[1].data)
		}
	}
}
