package main

import (
	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/trust"
)

func approveCommand() *cobra.Command {
	var approval trust.Approval
	var asJSON bool
	var scope scope
	command := &cobra.Command{
		Use:   "approve [DIR] --digest DIGEST",
		Short: "Approve a reviewed workspace without a prompt",
		Long: `Approve the workspace, if it still has the digest that you reviewed. It never prompts and uses no network.

It exits 0 once the approval is stored, and 1 if the workspace has changed.`,
		Example: `  trust approve --digest sha256:9f2c... --accept-prose
  trust approve --digest sha256:9f2c... --item '.mcp.json#mcpServers.docs'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := scope.folder(args)
			if err != nil {
				return err
			}
			report, err := trust.Approve(command.Context(), dir, approval)
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(command.OutOrStdout(), report)
			}
			ui.NewScreen(command.OutOrStdout()).Approved(report, nil, approval.Confine)
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&approval.Digest, "digest", "", "the `DIGEST` that review or check --json printed")
	flags.StringArrayVar(&approval.Items, "item", nil, "approve only the item with this `ID` (repeatable), and decline the rest")
	flags.StringArrayVar(&approval.CommandOnly, "command-only", nil, "approve this `ID`'s command line, whatever its files become (repeatable)")
	flags.BoolVar(&approval.Replace, "replace", false, "drop the earlier approved states, and keep the choices made with them")
	flags.BoolVar(&approval.ForgetChoices, "forget-choices", false, "as --replace, and also end earlier --accept-prose and --command-only choices")
	flags.BoolVar(&approval.AcceptProse, "accept-prose", false, "let later edits of instruction text through with a notice")
	flags.BoolVar(&approval.AllowUnpinned, "allow-unpinned", false, "approve package launches that have no pin")
	flags.BoolVar(&approval.Confine, "confine", false, "run every server and hook that can be in a sandbox; see trust grant")
	addWorkspaceFlags(command, &approval.Options)
	scope.addFlag(command)
	addJSONFlag(command, &asJSON)
	return command
}
