package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
)

func logCommand() *cobra.Command {
	var asJSON, verify bool
	command := &cobra.Command{
		Use:   "log",
		Short: "Show the record of approvals, revocations and blocks",
		Long: `Show the hash-chained record of approvals, revocations and blocks, oldest first.

--verify checks the chain and prints its head, or exits 3. Keep the head elsewhere: only that shows
whether the log was later cut short or rewritten whole.`,
		Example: "  trust log\n  trust log --verify",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			dirs, err := userdir.Current()
			if err != nil {
				return fault.New(fault.Settings, "%w", err)
			}
			out := command.OutOrStdout()
			result := struct {
				Schema   int              `json:"schema"`
				Verified bool             `json:"verified"`
				Count    int              `json:"count"`
				Head     string           `json:"head"`
				Entries  []auditlog.Entry `json:"entries"`
			}{Schema: 1, Verified: verify, Entries: []auditlog.Entry{}}
			err = auditlog.Read(dirs, verify, func(entry auditlog.Entry) {
				if result.Count, result.Head = result.Count+1, entry.Hash; asJSON {
					result.Entries = append(result.Entries, entry)
				} else if !verify {
					printEntry(out, entry)
				}
			})
			switch {
			case err != nil:
				return err
			case asJSON:
				return cli.PrintJSON(out, result)
			case result.Count == 0:
				fmt.Fprintln(out, "The log is empty.")
			case verify:
				fmt.Fprintf(out, "The chain of %s is intact.\nhead %s\n", ui.Count(result.Count, "record"), result.Head)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&verify, "verify", false, "check the hash chain, and print its head")
	addJSONFlag(command, &asJSON)
	return command
}

func printEntry(out io.Writer, entry auditlog.Entry) {
	text := fmt.Sprintf("%s  %-8s %s  %s  %s", entry.Time.Local().Format(time.DateTime), safetext.Line(entry.Event),
		ui.Path(entry.Root), shortDigest(entry.Digest), safetext.Line(entry.Detail))
	fmt.Fprintln(out, strings.TrimSpace(text))
}
