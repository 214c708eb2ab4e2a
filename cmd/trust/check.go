package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust"
)

func checkCommand() *cobra.Command {
	var options trust.Options
	var asJSON bool
	var scope scope
	command := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Decide whether an agent may load a workspace",
		Long: `Decide whether an agent started in DIR may load the repository's config.

It never prompts, runs no other program and uses no network.
Exit codes: 0 allow, 1 review, 2 could not decide, 3 deny.`,
		Example: `  trust check
  trust check ~/src/shop --agent claude --json
  trust check --expect "$APPROVED_DIGEST"     in CI, where there is no receipt`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := scope.folder(args)
			if err != nil {
				return err
			}
			if command.Flags().Changed("expect") && options.Expect == "" {
				return fault.New(fault.Usage, "--expect is empty; give it the digest that `trust check --json` prints")
			}
			if options.Filtered && !asJSON {
				return fault.New(fault.Usage, "--filtered adds a field to the JSON report; give --json too")
			}
			if options.Internal = (&checking.Options{VerdictOnly: true, OnlyReports: true}); asJSON {
				options.Internal.JSON = new(json.RawMessage)
			}
			report, err := trust.Check(command.Context(), dir, options)
			if err != nil {
				return err
			}
			if !asJSON {
				ui.NewScreen(command.OutOrStdout()).Check(report)
			} else if err := cli.PrintJSON(command.OutOrStdout(), *options.Internal.JSON); err != nil {
				return err
			}
			return exitFor(report)
		},
	}
	addWorkspaceFlags(command, &options)
	command.Flags().StringVar(&options.Expect, "expect", "", "allow exactly this `DIGEST`, in place of a receipt")
	command.Flags().BoolVar(&options.Filtered, "filtered", false, "with --json, add each config file's text with only the free and approved items")
	scope.addFlag(command)
	addJSONFlag(command, &asJSON)
	return command
}
