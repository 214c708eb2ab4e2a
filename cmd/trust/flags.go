package main

import (
	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
)

func addJSONFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print one JSON object")
}

// addAgentFlags adds the flags that choose agents.
func addAgentFlags(command *cobra.Command, names, manifests *[]string) {
	help := "judge only this `AGENT` (repeatable):"
	for _, m := range agents.Builtin() {
		help += " " + m.Name
	}
	command.Flags().StringSliceVar(names, "agent", nil, help)
	addManifestFlag(command, manifests)
}

func addManifestFlag(command *cobra.Command, manifests *[]string) {
	command.Flags().StringArrayVar(manifests, "manifest", nil, "a `FILE` that describes a further agent (repeatable)")
}

// addWorkspaceFlags adds the flags that say what to judge, which must be the same for review and approval.
func addWorkspaceFlags(command *cobra.Command, options *trust.Options) {
	addAgentFlags(command, &options.Agents, &options.Manifests)
	command.Flags().StringVar(&options.UserConfig, "user-config", "", "your own config `FILE` for the agent, if it is not in the usual place")
}

// startFolder is the optional DIR argument.
func startFolder(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

// exitFor turns a decision into the command's result.
func exitFor(report *trust.Report) error {
	switch report.Decision {
	case trust.Allow:
		return nil
	case trust.Review:
		return cli.Exit(cli.ExitReview)
	}
	return cli.Exit(cli.ExitDeny)
}

// printReport prints a report as JSON, and returns the result for its decision.
func printReport(command *cobra.Command, report *trust.Report) error {
	if err := cli.PrintJSON(command.OutOrStdout(), report); err != nil {
		return err
	}
	return exitFor(report)
}
