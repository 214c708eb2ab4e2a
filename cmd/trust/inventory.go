package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

func inventoryCommand() *cobra.Command {
	var options trust.InventoryOptions
	var asJSON bool
	var format string
	command := &cobra.Command{
		Use:   "inventory",
		Short: "List every server, plugin and skill on this machine",
		Long: `List your own servers, plugins, marketplaces and skills, and those of every approved workspace.

It uses no network. If a workspace cannot be read, it lists the others and exits 2.`,
		Example: `  trust inventory
  trust inventory --format cyclonedx > agents.cdx.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case asJSON && format != "" && format != "json":
				return fault.New(fault.Usage, "--json and --format %s ask for different output; give one", format)
			case format != "" && format != "table" && format != "json" && format != "cyclonedx":
				return fault.New(fault.Usage, "unknown format %q; choose table, json or cyclonedx", format)
			}
			extensions, failure := trust.Inventory(command.Context(), options)
			if extensions == nil {
				return failure
			}
			out := command.OutOrStdout()
			switch {
			case asJSON || format == "json":
				listed := struct {
					Schema     int               `json:"schema"`
					Extensions []trust.Extension `json:"extensions"`
					Incomplete string            `json:"incomplete,omitempty"`
				}{Schema: 1, Extensions: extensions}
				if failure != nil {
					listed.Incomplete, failure = safetext.Redact(failure.Error()), cli.Exit(cli.ExitError)
				}
				return cmp.Or(cli.PrintJSON(out, listed), failure)
			case format == "cyclonedx":
				return cmp.Or(cli.PrintJSON(out, ui.CycloneDX(extensions, cli.Version(), failure == nil)), failure)
			}
			ui.Inventory(out, extensions)
			return failure
		},
	}
	command.Flags().StringVar(&format, "format", "", "the output `FORMAT`: table, json or cyclonedx")
	addAgentFlags(command, &options.Agents, &options.Manifests)
	addJSONFlag(command, &asJSON)
	return command
}
