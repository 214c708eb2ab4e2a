package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/supply"
)

func verifyCommand() *cobra.Command {
	var options trust.VerifyOptions
	var asJSON bool
	var scope scope
	command := &cobra.Command{
		Use:   "verify [DIR]",
		Short: "Verify installed packages against their pins",
		Long: `Hash every installed file of the workspace's pinned packages, in the store and in agents' plugin caches.

Once you have approved your own extensions, it does the same for those, and for their installed plugins.

It exits 3 if any differs from its pin. A package that is not installed is no failure.
Only --repair and --provenance use the network.`,
		Example: `  trust verify
  trust verify --repair`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := scope.folder(args)
			if err != nil {
				return err
			}
			options.Fetcher = supply.Command{Progress: command.ErrOrStderr()}
			results, err := trust.Verify(command.Context(), dir, options)
			if err == nil && !scope.user && options.Expect == "" {
				results, err = appendOwnResults(command.Context(), results, options)
			}
			if err != nil {
				return err
			}
			return printVerifications(command, results, asJSON)
		},
	}
	addWorkspaceFlags(command, &options.Options)
	command.Flags().StringVar(&options.Expect, "expect", "",
		"take this `DIGEST` in place of a receipt, with the pins of trust.lock")
	command.Flags().BoolVar(&options.Repair, "repair", false,
		"delete what does not match, and install the approved packages that are then missing")
	command.Flags().BoolVar(&options.Provenance, "provenance", false,
		"also verify who published each pin; a wrong signature exits 3")
	scope.addFlag(command)
	addJSONFlag(command, &asJSON)
	return command
}

func printVerifications(command *cobra.Command, results []trust.Verification, asJSON bool) error {
	var status error
	if slices.ContainsFunc(results, func(result trust.Verification) bool { return result.Status == trust.VerifyMismatch }) {
		status = cli.Exit(cli.ExitDeny)
	}
	out := command.OutOrStdout()
	if asJSON {
		return cmp.Or(cli.PrintJSON(out, struct {
			Schema   int                  `json:"schema"`
			Verified bool                 `json:"verified"`
			Packages []trust.Verification `json:"packages"`
		}{1, status == nil, results}), status)
	}
	for _, result := range results {
		fmt.Fprintf(out, "%-9s %s\n", result.Status, safetext.Line(safetext.Redact(result.Detail)))
	}
	if own, _ := command.Flags().GetBool("user"); len(results) == 0 && own {
		fmt.Fprintln(out, "None of your own extensions launches a package.")
	} else if len(results) == 0 {
		fmt.Fprintln(out, "Nothing here launches a package. For your own extensions, add --user.")
	}
	return status
}
