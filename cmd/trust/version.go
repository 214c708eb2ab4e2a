package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
)

func versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  trust version --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if asJSON {
				return cli.PrintJSON(command.OutOrStdout(), struct {
					Schema  int    `json:"schema"`
					Version string `json:"version"`
				}{1, cli.Version()})
			}
			fmt.Fprintf(command.OutOrStdout(), "trust %s %s/%s\n", cli.Version(), runtime.GOOS, runtime.GOARCH)
			return nil
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}
