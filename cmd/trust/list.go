package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
)

func listCommand() *cobra.Command {
	var asJSON, withItems bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the approved workspaces, and the choices made for each",
		Example: "  trust list --items",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			stored, err := trust.List(command.Context())
			receipts := make([]listedReceipt, len(stored))
			for i, receipt := range stored {
				if receipts[i].Receipt = receipt; withItems {
					var itemsErr error
					receipts[i].Items, itemsErr = receipt.Items()
					err = errors.Join(err, itemsErr)
				}
			}
			if asJSON && err == nil {
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema   int             `json:"schema"`
					Receipts []listedReceipt `json:"receipts"`
				}{1, receipts})
			}
			if asJSON {
				return err
			}
			for _, receipt := range receipts {
				printReceipt(command.OutOrStdout(), receipt)
			}
			if len(receipts) == 0 && err == nil {
				fmt.Fprintln(command.OutOrStdout(), "Nothing is approved yet; run `trust review` in a repository.")
			}
			return err
		},
	}
	command.Flags().BoolVar(&withItems, "items", false, "also show each approved item, with its ID and command")
	addJSONFlag(command, &asJSON)
	return command
}

type listedReceipt struct {
	trust.Receipt
	Items []trust.ApprovedItem `json:"items,omitzero"`
}

func printReceipt(out io.Writer, receipt listedReceipt) {
	facts := []string{"approved " + ui.Ago(receipt.Approved)}
	if receipt.Folder {
		facts = append(facts, "its agent files, for the workspaces below it")
	}
	if receipt.AcceptProse {
		facts = append(facts, "accepts later prose")
	}
	if receipt.Gone {
		facts = append(facts, "no longer there (`trust prune` removes it)")
	}
	where := ui.Path(receipt.Root)
	if receipt.User {
		where = ui.OwnExtensions
	}
	fmt.Fprintf(out, "%s   %s\n", where, strings.Join(facts, ", "))
	shown := map[string]bool{}
	for _, state := range receipt.States {
		facts := []string{state.Approved.Local().Format("2006-01-02 15:04")}
		if where := filepath.Join(state.Checkout, state.Start); where != receipt.Root {
			facts = append(facts, "in "+ui.Path(where))
		}
		if slices.ContainsFunc(agents.Builtin(), func(m *agents.Manifest) bool {
			return !slices.Contains(state.Agents, m.Name) && !slices.Contains(state.Agents, m.Internal.CoveredBy)
		}) {
			facts = append(facts, "for "+safetext.Line(strings.Join(state.Agents, ", ")))
		}
		if !state.Lapses.IsZero() {
			facts = append(facts, "lapses "+state.Lapses.Local().Format(time.DateOnly))
		}
		fmt.Fprintf(out, "  %s  %s\n", shortDigest(state.Digest), strings.Join(facts, "  "))
		for _, choice := range []struct {
			name string
			ids  []string
		}{{"command only", state.CommandOnly}, {"unpinned", state.Unpinned}, {"declined", state.Declined}} {
			for _, id := range choice.ids {
				// A choice stands once, under the newest state that has it.
				if text := choice.name + ": " + safetext.Line(id); !shown[text] {
					shown[text] = true
					fmt.Fprintln(out, "   ", text)
				}
			}
		}
	}
	printItems(out, receipt.Items)
}

// printItems lists the worst kinds first, and each command that was approved under its ID, newest first.
func printItems(out io.Writer, items []trust.ApprovedItem) {
	kinds := []trust.Kind{trust.KindCode, trust.KindPermission, trust.KindRedirect, trust.KindUnknown, trust.KindInstructions, trust.KindInert}
	items = slices.SortedStableFunc(slices.Values(items), func(a, b trust.ApprovedItem) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.ID, b.ID))
	})
	for i, item := range items {
		if i == 0 || items[i-1].ID != item.ID {
			fmt.Fprintf(out, "  %-12s  %s\n", safetext.Line(string(item.Kind)), safetext.Line(item.ID))
		}
		if item.Command != "" {
			fmt.Fprintf(out, "  %-12s    %s\n", "", safetext.Line(item.Command))
		}
	}
}

func shortDigest(digest string) string {
	return safetext.Line(digest[:min(len(digest), len("sha256:")+12)])
}
