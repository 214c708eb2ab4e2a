package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/hook"
	"github.com/trustgate/trustgate/internal/cli"
)

func hookCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "hook AGENT",
		Short: "Answer an agent's hook call in its own protocol",
		Long: `Answer an agent's hook call in its own protocol. "trust install" sets this up for you.

It reads the event from standard input, and blocks unless the workspace is allowed. Any error blocks too.
AGENT is one of ` + strings.Join(hook.Agents(), ", ") + ".",
		Example:   `  echo '{"hook_event_name":"PreToolUse","cwd":"/home/u/shop"}' | trust hook claude`,
		ValidArgs: hook.Agents(),
		// A usage error has to come out in the agent's protocol, so the hook reads its own flags.
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			if n := len(args); n > 0 && n <= 2 && (args[n-1] == "--help" || args[n-1] == "-h") {
				return command.Help()
			}
			return cli.Exit(hook.Run(command.Context(), args, command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()))
		},
	}
	command.Flags().AddFlagSet(hook.Flags())
	return command
}
