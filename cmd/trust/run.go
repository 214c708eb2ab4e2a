package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/run"
)

func runCommand() *cobra.Command {
	options := run.Options{Ask: ui.Ask, Notify: ui.Notify, Progress: os.Stderr}
	var asJSON bool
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
			code, err := run.Agent(command.Context(), args, options)
			if stopped, ok := errors.AsType[*run.StoppedError](err); ok {
				return printStop(command.OutOrStdout(), stopped, args[0], asJSON)
			}
			return exitWith(code, err)
		},
	}
	flags := command.Flags()
	// All that follows the agent's name is the agent's, with or without "--".
	flags.SetInterspersed(false)
	flags.BoolVar(&options.Restricted, "restricted", false, "start without what is unapproved, declined or denied")
	flags.BoolVar(&options.Seal, "seal", false, "make the config and the gate's state read-only for the agent (Linux, bubblewrap)")
	flags.StringVar(&options.Expect, "expect", "", "accept the workspace if it has this `DIGEST`, with no receipt")
	flags.StringSliceVar(&options.Agents, "agent", nil, "judge this `AGENT` (repeatable); the one that the command names is always judged")
	addManifestFlag(command, &options.Manifests)
	flags.BoolVar(&asJSON, "json", false, "if the gate stops the agent, print the decision as one JSON object")
	return command
}

// printStop says why the gate stopped the agent.
func printStop(out io.Writer, stopped *run.StoppedError, agent string, asJSON bool) error {
	if stopped.Report != nil && asJSON {
		_ = cli.PrintJSON(out, stopped.Report)
	} else if stopped.Report != nil {
		ui.NewScreen(os.Stderr).Check(stopped.Report)
	}
	hint := ""
	if stopped.CanRestrict {
		hint = "; `trust run --restricted -- " + safetext.Line(safetext.Command(agent)) + "` starts it without these"
	}
	fmt.Fprintln(os.Stderr, "trust:", stopped.Reason+hint)
	if errors.Is(stopped, trust.ErrDenied) {
		return cli.Exit(cli.ExitDeny)
	}
	return cli.Exit(cli.ExitReview)
}

func exitWith(code int, err error) error {
	if err == nil && code != 0 {
		return cli.Exit(code)
	}
	return err
}
