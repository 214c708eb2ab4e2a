package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/listcli"
	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

func logCommand() *cobra.Command {
	var options trust.LogOptions
	var since string
	var asJSON bool
	command := &cobra.Command{
		Use:   "log",
		Short: "Show what was approved, launched, blocked and synced",
		Long: `Show the hash-chained record of approvals, launches, blocks, findings and syncs, oldest first.

--package takes the records of a package, and of the launches that have it as a dependency.
--verify checks the chain and prints its head, or exits 3. Keep the head elsewhere: only that shows
whether the log was later cut short or rewritten whole.`,
		Example: `  trust log
  trust log --package pkg:npm/%40acme/docs-mcp@2.4.1 --since 7d --event launch
  trust log --verify`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if since != "" {
				if options.Since, err = listcli.ParseMoment("--since", since, listcli.Past); err != nil {
					return err
				}
			}
			// "No record matches" must not be the answer to a typing error.
			for _, event := range options.Events {
				if !slices.Contains(auditlog.Events(), event) {
					fmt.Fprintf(command.ErrOrStderr(), "trust: warning: %q is none of the events %s\n", safetext.Line(event), strings.Join(auditlog.Events(), ", "))
				}
			}
			out := bufio.NewWriter(command.OutOrStdout())
			if asJSON {
				err = printLogJSON(out, options)
			} else {
				err = printLog(out, options)
			}
			return errors.Join(err, out.Flush())
		},
	}
	command.Flags().StringVar(&options.Package, "package", "", "only the records of the package `PURL`, in any version unless it has one")
	command.Flags().StringVar(&since, "since", "", "only the records since `WHEN`: a period such as 7d, or a date")
	command.Flags().StringSliceVar(&options.Events, "event", nil, "only the records of this `KIND`, such as launch, block, finding or sync")
	command.Flags().BoolVar(&options.Verify, "verify", false, "check the hash chain, and print its head")
	addJSONFlag(command, &asJSON)
	return command
}

// logHead reads the whole log, and returns the number of records and the hash of the last.
func logHead(verify bool) (count int, head string, err error) {
	for entry, err := range trust.Log(trust.LogOptions{Verify: verify}) {
		if err != nil {
			return 0, "", err
		}
		count, head = count+1, entry.Hash
	}
	return count, head, nil
}

func printLog(out io.Writer, options trust.LogOptions) error {
	filtered := options.Package != "" || !options.Since.IsZero() || len(options.Events) > 0
	if options.Verify {
		count, head, err := logHead(true)
		if err != nil {
			return err
		}
		if count > 0 {
			fmt.Fprintf(out, "The chain of %s is intact.\nhead %s\n", ui.Count(count, "record"), head)
			if !filtered {
				return nil
			}
		}
	}
	own, _, _ := trust.UserScope() // Log reports the same failure
	nothing := "The log is empty.\n"
	if filtered {
		nothing = "No record matches.\n"
	}
	for entry, err := range trust.Log(options) {
		if err != nil {
			return err
		}
		nothing = ""
		printEntry(out, entry, own)
	}
	fmt.Fprint(out, nothing)
	return nil
}

// printEntry prints one record. Own is the root that stands for the user's own extensions.
func printEntry(out io.Writer, entry trust.LogEntry, own string) {
	parts := []string{ui.Path(entry.Root), shortDigest(entry.Digest), entry.Package}
	if own != "" && entry.Root == own {
		parts[0] = ui.OwnExtensions
	}
	if entry.Event == "grant" || entry.Event == "finding" {
		parts = append(parts, strings.Join(entry.Items, ", "))
	}
	if entry.List != "" {
		parts = append(parts, fmt.Sprintf("allowlist %s (serial %d)", entry.List, entry.Serial))
	}
	if parts = append(parts, entry.Detail, entry.Reason); entry.Repeats > 0 {
		parts = append(parts, "(repeated "+ui.Count(entry.Repeats, "time")+")")
	}
	text := strings.Join(slices.Compact(slices.DeleteFunc(parts, func(part string) bool { return part == "" })), "  ")
	fmt.Fprintln(out, safetext.Line(fmt.Sprintf("%s  %-8s %s", entry.Time.Local().Format(time.DateTime), entry.Event, text)))
}

// printLogJSON writes one object, a record at a time. It reads the log through first, so that a damaged one gives
// an error object and not half of another.
func printLogJSON(out io.Writer, options trust.LogOptions) error {
	_, head, err := logHead(options.Verify)
	if err != nil {
		return err
	}
	verified, count := options.Verify, 0
	options.Verify = false
	before := fmt.Sprintf(`{"schema":1,"verified":%t,"head":%s,"entries":[`, verified, jsonText(head))
	for entry, err := range trust.Log(options) {
		if err != nil {
			return err
		}
		fmt.Fprint(out, before, jsonText(entry))
		// What was logged after the first reading has not been verified.
		if before, count = ",", count+1; verified && entry.Hash == head {
			break
		}
	}
	fmt.Fprintf(out, `%s],"count":%d}`+"\n", strings.TrimPrefix(before, ","), count)
	return nil
}

// jsonText is for values that always have a JSON form.
func jsonText(value any) string {
	var text strings.Builder
	_ = cli.PrintJSON(&text, value)
	return strings.TrimSpace(text.String())
}
