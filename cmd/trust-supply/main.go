// Trust-supply is the part of trust that needs the network. The trust command runs it; people need not.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
)

func main() { os.Exit(cli.Run(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "trust-supply",
		Short:   "Fetch and verify packages and allowlists for the trust command",
		Long:    "Fetch and verify packages and allowlists. The trust command runs this program from its own folder.",
		Example: "  trust-supply version",
		Version: cli.Version(),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(
		resolveCommand(),
		installCommand(),
		advisoriesCommand(),
		allowlistCommand(),
		versionCommand(),
	)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, which must match that of trust",
		Example: "  trust-supply version",
		Args:    cobra.NoArgs,
		Run:     func(command *cobra.Command, _ []string) { fmt.Fprintln(command.OutOrStdout(), cli.Version()) },
	}
}
