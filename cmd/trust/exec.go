package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/watch/run"
)

func execCommand() *cobra.Command {
	var server run.Server
	command := &cobra.Command{
		Use:   "exec -- LAUNCH...",
		Short: "Start an approved server from its verified copy",
		Long: `Start a server that is approved in this workspace. A package starts from its pinned and verified copy, and is installed
first if need be. A server that was approved confined starts in its sandbox.

A package gets only basic variables and those that its entry names. Its new or changed tools are withheld.
It exits as the server does; or with 1 if the launch is not approved, and 3 if it fails verification.`,
		Example: "  trust exec -- npx -y @modelcontextprotocol/server-filesystem .",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, argv []string) error {
			server.Command, server.Stdin, server.Stdout, server.Stderr = argv, os.Stdin, os.Stdout, os.Stderr
			status, err := run.Serve(command.Context(), server)
			if err != nil {
				return err
			}
			return cli.Exit(status)
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	addWorkspaceFlags(command, &server.Options)
	flags.StringVar(&server.Options.Expect, "expect", "", "take this `DIGEST` in place of a receipt, with the pins of trust.lock")
	flags.StringVar(&server.Plan, "plan", "", "")
	_ = flags.MarkHidden("plan")
	return command
}
