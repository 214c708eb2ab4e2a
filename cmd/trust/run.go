package main

import (
	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/launch"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
)

func runCommand() *cobra.Command {
	var options launch.Options
	command := &cobra.Command{
		Use:   "run [flags] -- AGENT [ARG]...",
		Short: "Check the workspace, start an agent, and keep watching",
		Long: `Check the folder that the agent will use, review it if there is a terminal, and start the agent.

A change that needs review pauses the agent and all that it has started. With no terminal, it ends them.
The exit code is the agent's, or that of "trust check" if the gate stopped it. Standard output is the agent's alone.`,
		Example: `  trust run -- opencode ~/src/shop
  trust run --restricted -- claude         start without what you have not approved
  trust run --seal -- kilo                 keep the agent from editing its config or approving itself
  trust run --expect "$DIGEST" -- codex exec "fix the build"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return fault.New(fault.Usage, "name the agent to start, as in `trust run -- claude`")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("expect") && options.Expect == "" {
				return fault.New(fault.Usage, "--expect is empty; give it the digest that `trust check --json` prints")
			}
			options.Argv = args
			return exitWith(launch.Run(command.Context(), options))
		},
	}
	flags := command.Flags()
	// All that follows the agent's name is the agent's, with or without "--".
	flags.SetInterspersed(false)
	flags.BoolVar(&options.Restricted, "restricted", false, "start without what is unapproved, declined or denied")
	flags.BoolVar(&options.Seal, "seal", false, "make the config and the gate's state read-only for the agent (Linux, bubblewrap)")
	flags.StringVar(&options.Expect, "expect", "", "accept the workspace if it has this `DIGEST`, with no receipt")
	flags.StringSliceVar(&options.Agents, "agent", nil, "judge this `AGENT` (repeatable); the one that the command names is always judged")
	flags.BoolVar(&options.JSON, "json", false, "if the gate stops the agent, print the decision as one JSON object")
	return command
}

func sealedCommand() *cobra.Command {
	return &cobra.Command{
		Use:     isolation.InitCommand + " DESCRIPTOR",
		Short:   "Be the first process inside a seal",
		Example: "  trust run --seal -- claude     starts this command itself",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return exitWith(launch.RunSealed(command.Context(), args[0]))
		},
	}
}

func exitWith(code int, err error) error {
	if err == nil && code != 0 {
		return cli.Exit(code)
	}
	return err
}
