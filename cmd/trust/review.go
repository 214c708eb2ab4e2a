package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/install"
	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/supply"
)

func reviewCommand() *cobra.Command {
	var options trust.Options
	var how reviewing
	var scope scope
	command := &cobra.Command{
		Use:   "review [DIR]",
		Short: "See what a workspace asks for, and approve all or some of it",
		Long: `Show what the repository asks of your agents, or what has changed since you approved it, worst first.

On a terminal it asks what to approve. With no terminal, it prints the review and the digest, and exits as check does.`,
		Example: `  trust review ~/src/shop
  trust review --user            your own servers, plugins and skills
  trust review --full | less     every line of every item`,
		SuggestFor: []string{"allow"},
		Args:       cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := scope.folder(args)
			if err != nil {
				return err
			}
			return how.review(command, dir, options)
		},
	}
	addWorkspaceFlags(command, &options)
	command.Flags().BoolVar(&how.full, "full", false, "shorten nothing; with no terminal, also print each item's files")
	command.Flags().BoolVar(&how.updatePins, "update-pins", false, "show how each pin would move to what is published today, and offer that")
	scope.addFlag(command)
	addJSONFlag(command, &how.asJSON)
	return command
}

// reviewing holds the flags that say how to review.
type reviewing struct{ asJSON, full, updatePins bool }

func (how reviewing) review(command *cobra.Command, dir string, options trust.Options) error {
	report, err := trust.Check(command.Context(), dir, options)
	if err != nil {
		return err
	}
	fetcher := supply.Command{Progress: command.ErrOrStderr()}
	if report, err = report.Resolve(command.Context(), fetcher, trust.ResolveOptions{Update: how.updatePins}); err != nil {
		return err
	}
	if how.asJSON {
		return printReport(command, report.WithText())
	}
	screen := ui.NewScreen(command.OutOrStdout())
	if screen.Full = how.full; len(options.Agents) == 0 {
		screen.Absent = install.AbsentAgents()
	}
	if !ui.IsTerminal(os.Stdin, os.Stdout) {
		printReview(screen, report)
		return exitFor(report)
	}
	after, _, err := ui.Prompt{Screen: screen, In: os.Stdin, Resolved: true}.Run(command.Context(), report, options)
	if err != nil {
		return err
	}
	if isUnheld(report) {
		return offerToHold(command, report, options)
	}
	return exitFor(cmp.Or(after, report))
}

// printReview is the review for a reader who cannot answer.
func printReview(screen ui.Screen, report *trust.Report) {
	if screen.Review(report) {
		fmt.Fprintln(screen.Out, "Some lines are shortened; --full shows everything.")
	}
	if screen.Full {
		screen.Contents(report)
	}
	fmt.Fprintln(screen.Out, "digest", report.Digest)
	if isUnheld(report) {
		fmt.Fprintln(screen.Out, "To be asked about those that come later: trust approve --user --digest", report.Digest)
	}
	if report.Decision != trust.Review {
		return
	}
	if slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Pending() && item.Unverifiable }) {
		fmt.Fprintln(screen.Out, "Repair or remove what cannot be checked, and review again.")
		if !report.User {
			fmt.Fprintln(screen.Out, "`trust run --restricted` starts an agent without it.")
		}
		return
	}
	approve := slices.Concat([]string{"trust", "approve"}, report.Next[2:], []string{"--digest", report.Digest})
	if slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Pending() && item.Pin == "none" }) {
		approve = append(approve, "--allow-unpinned")
	}
	fmt.Fprintln(screen.Out, "To approve:", safetext.Line(safetext.Command(approve...)))
	var commands []string
	for _, item := range report.Items {
		if item.OnlyFilesChanged {
			commands = append(commands, "--command-only", item.ID)
		}
	}
	if len(commands) > 0 {
		fmt.Fprintln(screen.Out, "Or, to let that project code change with no review from now on:",
			safetext.Line(safetext.Command(append(approve, commands...)...)))
	}
}
