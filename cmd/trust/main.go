// Trust reviews what a repository would make a coding agent do, before the agent loads it.
package main

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
)

func main() { os.Exit(cli.Run(rootCommand(os.Args[1:]))) }

func rootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "trust",
		Short: "Review what a repository would make your coding agent do",
		Long: `Review what a repository would make your coding agent do, before the agent loads it.

Exit codes: 0 allow, 1 review, 2 could not decide or bad usage, 3 deny or failed verification.`,
		Example: `  trust review ~/src/shop     see what a clone asks for, and approve it
  trust check ~/src/shop      decide without a prompt
  trust install               make claude, codex and others start through the gate`,
		Version: cli.Version(),
	}
	// These make one decision, some before every tool call, and need not wait for the others to be built.
	if len(args) > 0 && (args[0] == "check" || args[0] == "hook" || args[0] == "review") {
		// A typical decision then ends before the first collection, and a huge one still collects in time.
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(176 << 20)
		root.AddCommand(checkCommand(), hookCommand(), reviewCommand())
		return root
	}
	root.AddCommand(
		checkCommand(),
		reviewCommand(),
		approveCommand(),
		grantCommand(),
		revokeCommand(),
		listCommand(),
		inventoryCommand(),
		pruneCommand(),
		logCommand(),
		runCommand(),
		diffCommand(),
		lockCommand(),
		verifyCommand(),
		auditCommand(),
		execCommand(),
		allowlistCommand(),
		watchCommand(),
		hookCommand(),
		installCommand(),
		uninstallCommand(),
		doctorCommand(),
		versionCommand(),
	)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for name, example := range map[string]string{"completion": "  source <(trust completion bash)", "help": "  trust help review"} {
		if command, _, err := root.Find([]string{name}); err == nil {
			command.Example = example
		}
	}
	return root
}
