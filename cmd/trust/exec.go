package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/pinned"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
)

func execCommand() *cobra.Command {
	var options trust.Options
	var planPath string
	command := &cobra.Command{
		Use:   "exec -- LAUNCH...",
		Short: "Start an approved server from its verified copy",
		Long: `Start a launch that is approved in this workspace, from its pinned and verified copy, installing it first if need be.

It gets only basic variables and those that its entry names. A server's new or changed tools are withheld.
It exits as the server does; or with 1 if the launch is not approved, and 3 if it fails verification.`,
		Example: "  trust exec -- npx -y @modelcontextprotocol/server-filesystem .",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, argv []string) error {
			launch, isLaunch := pinned.Direct(argv)
			if planPath != "" {
				plan, err := pinned.ReadPlan(planPath)
				if err != nil {
					return err
				}
				if isLaunch {
					if err := plan.Exec(command.Context(), launch); !errors.Is(err, pinned.ErrNotApproved) {
						return err
					}
				}
				return plan.PassThrough(argv)
			}
			if !isLaunch || launch.OwnCopy {
				return fault.New(fault.Usage, "%s is not a package launch, such as npx, uvx, go run or docker run; start it without `trust exec`", argv[0])
			}
			report, err := trust.Check(command.Context(), ".", options)
			if err != nil {
				return err
			}
			if options.Expect != "" && report.Digest != options.Expect {
				return fault.New(fault.Changed, "the digest is %s, not the expected %s, so nothing was started; run `trust review`", report.Digest, options.Expect)
			}
			return execApproved(command, report, launch)
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	addWorkspaceFlags(command, &options)
	flags.StringVar(&options.Expect, "expect", "", "take this `DIGEST` in place of a receipt, with the pins of trust.lock")
	flags.StringVar(&planPath, "plan", "", "")
	_ = flags.MarkHidden("plan")
	return command
}

// execApproved runs a launch if its item and its pin are approved. Other items may be pending.
func execApproved(command *cobra.Command, report *trust.Report, launch lockfile.Launch) error {
	next := safetext.Command("trust", "review", report.Root)
	if i := slices.IndexFunc(report.Items, func(item trust.Item) bool { return item.ID == lockfile.FileName }); i >= 0 {
		return fault.New(fault.Workspace, "%s:%d: %s", lockfile.FileName, report.Items[i].Line, report.Items[i].Summary)
	}
	plan, packages, err := pinned.PlanFor(command.Context(), report)
	if err != nil {
		return err
	}
	unpinned, moved := false, false
	for _, p := range packages {
		switch {
		case p.Launch.Key() != launch.Key():
		case p.Status == trust.StatusDenied:
			return fault.New(fault.Denied, "%s is denied by an allowlist, and was not started; see `%s`", launch, next)
		case p.Offer:
			moved = moved || p.Status != trust.StatusApproved
		case p.Status == trust.StatusApproved && p.Pin == nil:
			unpinned = true
		}
	}
	if !moved {
		if err := plan.Exec(command.Context(), launch); !errors.Is(err, pinned.ErrNotApproved) {
			return err
		}
	}
	if unpinned && !moved {
		return fault.New(fault.Unpinned, "%s has no pin, so there is no verified copy to start; pin it with `%s --update-pins`", launch, next)
	}
	return fault.New(fault.Changed, "%s is not approved here with this pin and these arguments, and was not started; run `%s`", launch, next)
}
