package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch"
)

func watchCommand() *cobra.Command {
	var options trust.Options
	var asJSON bool
	command := &cobra.Command{
		Use:   "watch [DIR]",
		Short: "Print the decision whenever it changes",
		Long: `Print the decision, then one line whenever it or the digest changes, until interrupted.

It decides as "trust check" does, except that a restriction which held at the start cannot be dropped
without review. It stops no agent; "trust run" does that.`,
		Example: `  trust watch ~/src/shop
  trust watch --json | jq -r .decision`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			first, notice := true, ""
			for event := range watch.Start(ctx, startFolder(args), options) {
				if first && event.Err != nil {
					return event.Err
				}
				if first = false; event.Notice != notice {
					notice = event.Notice
					fmt.Fprintln(command.ErrOrStderr(), "trust: "+safetext.Line(notice))
				}
				if err := printEvent(command.OutOrStdout(), event, asJSON); err != nil {
					return err
				}
			}
			return nil
		},
	}
	addWorkspaceFlags(command, &options)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object on each line")
	return command
}

func printEvent(out io.Writer, event watch.Event, asJSON bool) error {
	if asJSON && event.Err != nil {
		return cli.PrintError(out, event.Err)
	}
	if asJSON {
		report := *event.Report
		if event.Notice != "" {
			report.Notices = append(slices.Clip(report.Notices), event.Notice)
		}
		return cli.PrintJSON(out, &report)
	}
	_, err := fmt.Fprintf(out, "%s  %s\n", time.Now().Format(time.TimeOnly), safetext.Line(eventLine(event)))
	return err
}

func eventLine(event watch.Event) string {
	if event.Err != nil {
		return "deny    could not decide: " + safetext.Redact(event.Err.Error())
	}
	const digestLength = len("sha256:") + 12
	report, details := event.Report, []string(nil)
	if pending := slices.DeleteFunc(slices.Clone(report.Items), func(item trust.Item) bool { return !item.Pending() }); len(pending) > 0 {
		where := pending[0].Path
		if slices.ContainsFunc(pending, func(item trust.Item) bool { return item.Path != where }) {
			where += " and elsewhere"
		}
		details = append(details, fmt.Sprintf("%d to review in %s", len(pending), where))
	}
	if len(report.Next) > 0 {
		details = append(details, "run `"+safetext.Command(report.Next...)+"`")
	}
	return strings.TrimSpace(fmt.Sprintf("%-6s  %.*s  %s", report.Decision, digestLength, report.Digest, strings.Join(append(details, report.Notices...), "; ")))
}
