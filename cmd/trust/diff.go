package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist"
)

func diffCommand() *cobra.Command {
	var options trust.DiffOptions
	var format string
	var failOn []string
	var asJSON, full bool
	command := &cobra.Command{
		Use:   "diff --base REV_OR_DIR [DIR]",
		Short: "Judge a pull request against its base",
		Long: `Judge the files in DIR as if the base had been approved, for an agent started there or in any
folder below it. Receipts and your own agent config play no part. Allowlists apply.

The base is a git revision or a folder; write ./NAME for a folder in the workspace. Reading it
runs nothing that the repository configures, and fetches nothing.

--fail-on looser fails on whatever would need review, any also on tighter and cosmetic changes,
and deny on neither. What is denied or cannot be checked always fails; where a list denies packages,
so does a package that trust.lock does not pin, since its dependencies are unknown.
Exit codes: 0 pass, 1 --fail-on is met, 2 could not decide, 3 denied by an allowlist.`,
		Example: `  trust diff --base "$(git merge-base origin/main HEAD)"
  trust diff --base HEAD^1 --format markdown >> "$GITHUB_STEP_SUMMARY"
  trust diff --base ../shop-main --format sarif --fail-on deny > trust.sarif`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if asJSON && command.Flags().Changed("format") && format != "json" {
				return fault.New(fault.Usage, "--json and --format %s disagree; give one of them", format)
			} else if asJSON {
				format = "json"
			}
			if !slices.Contains([]string{"text", "json", "markdown", "sarif"}, format) {
				return fault.New(fault.Usage, "unknown format %q; choose one of text, json, markdown and sarif", format)
			}
			if len(failOn) == 0 || slices.ContainsFunc(failOn, func(level string) bool { return level != "deny" && level != "looser" && level != "any" }) {
				return fault.New(fault.Usage, "--fail-on cannot be %q; choose from deny, looser and any", failOn)
			}
			report, err := trust.Diff(command.Context(), startFolder(args), options)
			if err != nil {
				return err
			}
			switch out := command.OutOrStdout(); format {
			case "json":
				err = cli.PrintJSON(out, report)
			case "sarif":
				err = cli.PrintJSON(out, ui.SARIF(report, cli.Version()))
			case "markdown":
				err = ui.Markdown(out, report)
			default:
				screen := ui.NewScreen(out)
				screen.ProseSummary = !full
				screen.Page(report.Root, func(s ui.Screen) { err = s.Diff(report) })
			}
			if err != nil {
				return err
			}
			return diffExit(report, failOn)
		},
	}
	command.Flags().StringVar(&options.Base, "base", "", "compare with `REV_OR_DIR`, a git revision or a folder")
	command.Flags().StringVar(&format, "format", "text", "the output `FORMAT`: text, json, markdown or sarif")
	command.Flags().StringSliceVar(&failOn, "fail-on", []string{"looser"}, "the `LEVEL` that fails: deny, looser or any")
	command.Flags().BoolVar(&full, "full", false, "in the text format, show long changes to instruction text too")
	addAgentFlags(command, &options.Agents, &options.Manifests)
	addJSONFlag(command, &asJSON)
	return command
}

// diffExit turns a report into the command's result. Of several levels, the strictest counts.
func diffExit(report *trust.Report, failOn []string) error {
	anyChange := slices.Contains(failOn, "any")
	// What could not be read may hold anything, also what a list denies.
	fails := func(item trust.Item) bool {
		unchecked := slices.ContainsFunc(item.Findings, func(f allowlist.Finding) bool { return f.Unchecked != "" })
		return item.Unverifiable || unchecked || anyChange && item.Change != ""
	}
	switch {
	case report.Decision != trust.Allow && report.Decision != trust.Review:
		return cli.Exit(cli.ExitDeny)
	case !report.Allowed() && (anyChange || slices.Contains(failOn, "looser")), slices.ContainsFunc(report.Items, fails):
		return cli.Exit(cli.ExitReview)
	}
	return nil
}
