package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/trust"
)

func pruneCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "prune",
		Short:   "Remove lapsed approvals, those of workspaces that are gone, and unused packages",
		Example: "  trust prune",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			pruned, err := trust.Prune(command.Context())
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			if asJSON {
				return cli.PrintJSON(out, struct {
					Schema int `json:"schema"`
					trust.Pruned
				}{1, pruned})
			}
			for _, root := range pruned.Roots {
				fmt.Fprintln(out, "removed the receipt of", ui.Path(root))
			}
			fmt.Fprintf(out, "Pruned %s and %s.\n", ui.Count(len(pruned.Roots), "receipt"), ui.Count(pruned.States, "lapsed state"))
			if pruned.Packages > 0 {
				fmt.Fprintf(out, "Removed %s from the store.\n", ui.Count(pruned.Packages, "unused package"))
			}
			return nil
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}
