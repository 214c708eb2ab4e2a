package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/trust"
)

func revokeCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "revoke [DIR]",
		Short:   "Withdraw a workspace's approval",
		Long:    "Delete the receipt of the workspace that holds DIR, for all agents and all its linked worktrees.",
		Example: "  trust revoke ~/src/shop",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			root, err := trust.Revoke(command.Context(), startFolder(args))
			switch {
			case err != nil:
				return err
			case asJSON:
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema  int    `json:"schema"`
					Revoked bool   `json:"revoked"`
					Root    string `json:"root,omitempty"`
				}{1, root != "", root})
			case root == "":
				fmt.Fprintln(command.OutOrStdout(), "There was no approval to revoke; `trust list` shows what is approved.")
			default:
				fmt.Fprintf(command.OutOrStdout(), "Revoked the approval of %s.\n", ui.Path(root))
			}
			return nil
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}
