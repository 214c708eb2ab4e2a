package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

func revokeCommand() *cobra.Command {
	var asJSON bool
	var item string
	var scope scope
	command := &cobra.Command{
		Use:   "revoke [DIR]",
		Short: "Withdraw a workspace's approval",
		Long: `Delete the receipt of the workspace that holds DIR, for all agents and all its linked worktrees.

With --item, withdraw only that item, from every approved state. "trust list --items" shows the IDs.`,
		Example: `  trust revoke ~/src/shop
  trust revoke --item '.mcp.json#mcpServers.docs'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := scope.folder(args)
			if err != nil {
				return err
			}
			var root string
			if command.Flags().Changed("item") {
				root, err = trust.RevokeItem(command.Context(), dir, item)
			} else {
				root, err = trust.Revoke(command.Context(), dir)
			}
			if err == nil && scope.user && item == "" && root != "" {
				fmt.Fprintln(command.ErrOrStderr(), "trust: warning: this ends their pins, tool pins and grants. Your own extensions "+
					"now start unchecked and unconfined, until `trust review --user`.")
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema  int    `json:"schema"`
					Revoked bool   `json:"revoked"`
					Root    string `json:"root,omitempty"`
					Item    string `json:"item,omitempty"`
				}{1, root != "", root, item})
			case item != "" && scope.user:
				fmt.Fprintf(command.OutOrStdout(), "Withdrew %s. It needs review again.\n", safetext.Line(item))
			case item != "":
				fmt.Fprintf(command.OutOrStdout(), "Withdrew %s in %s. It needs review again.\n", safetext.Line(item), ui.Path(root))
			case root == "":
				fmt.Fprintln(command.OutOrStdout(), "There was no approval to revoke; `trust list` shows what is approved.")
			case scope.user:
				fmt.Fprintln(command.OutOrStdout(), "Revoked the approval of your own extensions.")
			default:
				fmt.Fprintf(command.OutOrStdout(), "Revoked the approval of %s.\n", ui.Path(root))
			}
			return nil
		},
	}
	command.Flags().StringVar(&item, "item", "", "withdraw only the item with this `ID`")
	scope.addFlag(command)
	addJSONFlag(command, &asJSON)
	return command
}
