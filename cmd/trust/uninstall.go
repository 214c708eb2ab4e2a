package main

import (
	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/install"
)

func uninstallCommand() *cobra.Command {
	var options planOptions
	command := &cobra.Command{
		Use:   "uninstall [AGENT]...",
		Short: "Take out the shims and hooks",
		Long: `Take out what "trust install" put in, for the named agents or for all. Your own changes to those
files stay, and so do your approvals.`,
		Example: `  trust uninstall
  trust uninstall codex --dry-run`,
		ValidArgs: install.Agents(),
		RunE: func(command *cobra.Command, names []string) error {
			setup, err := options.setup(command)
			if err != nil {
				return err
			}
			uninstall := install.Uninstall
			if options.system {
				uninstall = install.UninstallSystem
			}
			plan, err := uninstall(setup, names)
			if err != nil {
				return err
			}
			return options.carryOut(command, plan, "remove", "Nothing is installed.",
				"Uninstalled. In a shell that is already open, run `hash -r`.")
		},
	}
	options.addFlags(command)
	return command
}
