package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
)

// Call is a command as an agent would start it.
type Call struct {
	Dir            string
	Argv, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// filled returns the call with its defaults written out.
func (c Call) filled() (Call, error) {
	if len(c.Argv) == 0 {
		return c, fault.New(fault.Usage, "there is no command to start")
	}
	if c.Env == nil {
		c.Env = os.Environ()
	}
	if c.Stdout == nil {
		c.Stdout = io.Discard
	}
	if c.Stderr == nil {
		c.Stderr = io.Discard
	}
	return c, nil
}

// FromShim runs a call that reached a session's shim. One that launches no package replaces this process.
func FromShim(ctx context.Context, planPath string, call Call) (int, error) {
	call, err := call.filled()
	if err != nil {
		return 0, err
	}
	// A wrapper serves all of a session's workspaces.
	var plans []*Plan
	for _, path := range strings.Split(planPath, string(os.PathListSeparator)) {
		plan, err := readPlan(path)
		if err != nil {
			return 0, err
		}
		plans = append(plans, plan)
	}
	plan := plans[0]
	if plan.Verified != nil {
		return 0, plan.execVerified(call)
	}
	if len(call.Argv) > 1 && (call.Argv[0] == wrappedLine || call.Argv[0] == wrappedServer) {
		return fromWrapper(ctx, plans, call)
	}
	if launch, ok := direct(call.Argv); ok {
		if status, err := plan.exec(ctx, launch, call); !errors.Is(err, errNotApproved) {
			return status, err
		}
		for _, dir := range plan.Behind {
			// A session with nothing to start has no plan.
			other, err := readPlan(filepath.Join(dir, planName))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return 0, err
			}
			if status, err := other.exec(ctx, launch, call); !errors.Is(err, errNotApproved) {
				return status, err
			}
		}
	}
	return plan.startUnapproved(ctx, call)
}

// decisionFor returns the decision that speaks for a command, with its commands: the workspace's, or that on the
// user's own extensions if those have the command and the workspace does not.
func decisionFor(ctx context.Context, dir string, options trust.Options, argv []string) (*trust.Report, []trust.Command, error) {
	report, err := trust.Check(ctx, dir, options)
	if err != nil || options.Expect != "" || claim(report, argv) == exactClaim {
		return report, report.Commands(), err
	}
	userDir, _, err := trust.UserScope()
	if err != nil {
		return nil, nil, err
	}
	own, err := trust.Check(ctx, userDir, trust.Options{Agents: options.Agents, Manifests: options.Manifests})
	if err != nil && claim(report, argv) == noClaim || claim(own, argv) > claim(report, argv) {
		return own, own.CommandsIn(report), err
	}
	return report, report.Commands(), nil
}

func reviewCommand(report *trust.Report) string {
	if report.User {
		return "trust review --user"
	}
	return safetext.Command("trust", "review", report.Root)
}

// How closely a report's launches fit a call.
const (
	noClaim = iota
	packageClaim
	exactClaim
)

func claim(report *trust.Report, argv []string) (best int) {
	launch, isLaunch := direct(argv)
	if !isLaunch || launch.OwnCopy {
		if report != nil && slices.ContainsFunc(report.Commands(), func(c trust.Command) bool { return localOf(c).matches(argv) }) {
			return exactClaim
		}
		return noClaim
	}
	packages, err := report.Packages()
	if err != nil {
		return exactClaim // The caller meets the same error.
	}
	for _, p := range packages {
		if p.Launch.Key() != launch.Key() || p.Status == trust.StatusRemoved {
			continue
		}
		entry := Plan{Grants: []grant{newGrant(p.Launch, lockfile.Pin{Request: launch.Key()}, terms{})}}
		if _, fits := entry.match(launch); fits {
			return exactClaim
		}
		best = packageClaim
	}
	return best
}

// Start runs a call if its item and its pin are approved. Other items may be pending.
func Start(ctx context.Context, options trust.Options, call Call) (int, error) {
	call, err := call.filled()
	if err != nil {
		return 0, err
	}
	dir := cmp.Or(call.Dir, ".")
	report, commands, err := decisionFor(ctx, dir, options, call.Argv)
	if err != nil {
		return 0, err
	}
	dirs, err := userdir.Current()
	if err != nil {
		return 0, err
	}
	// This process has its entry's variables, which must not choose where lists and advisories come from.
	var all terms
	for _, c := range commands {
		all.FromProject = append(all.FromProject, c.FromProject...)
	}
	lists := (&Plan{Dirs: dirs, Root: report.Root, Path: os.Getenv("PATH")}).guard(Call{Env: os.Environ(), Stderr: call.Stderr}, all)
	if lists.SyncDue(ctx) {
		if report, commands, err = decisionFor(ctx, dir, options, call.Argv); err != nil {
			return 0, err
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go lists.KeepFresh(ctx)
	if options.Expect != "" && report.Digest != options.Expect {
		return 0, fault.New(fault.Changed, "the digest is %s, not the expected %s, so nothing was started; run `trust review`",
			report.Digest, options.Expect)
	}
	next := reviewCommand(report)
	if i := slices.IndexFunc(report.Items, func(item trust.Item) bool { return item.ID == lockfile.FileName }); i >= 0 {
		return 0, fault.New(fault.Workspace, "%s:%d: %s", lockfile.FileName, report.Items[i].Line, report.Items[i].Summary)
	}
	plan, packages, err := planFor(report, commands)
	if err != nil {
		return 0, err
	}
	launch, isLaunch := direct(call.Argv)
	if !isLaunch || launch.OwnCopy {
		return plan.startLocal(ctx, report, commands, call)
	}
	unpinned, moved := false, false
	var ids []string
	for _, p := range packages {
		switch {
		case p.Launch.Key() != launch.Key():
		case p.Status == trust.StatusDenied:
			_ = report.LogBlock("did not start " + safetext.Redact(launch.String())) // the refusal stands either way
			denied := report.Items[slices.IndexFunc(report.Items, func(item trust.Item) bool { return item.ID == p.Item })]
			return 0, fault.New(fault.Denied, "%s is %s, and was not started; see `%s`", launch, denied.Notes[0], next)
		case p.Offer:
			moved = moved || p.Status != trust.StatusApproved
		case p.Status == trust.StatusApproved && p.Pin == nil:
			unpinned = true
		case p.Status == trust.StatusApproved:
			ids = append(ids, p.Item)
		}
	}
	if approved, ok := plan.match(launch); ok && !moved {
		own := slices.DeleteFunc(packages, func(p trust.Package) bool { return p.Launch.Key() != launch.Key() })
		if err := plan.checkRegistries(ctx, plan.fetcherFor(approved, call), own); err != nil {
			return 0, err
		}
		items, err := approvedItems(report, ids)
		if err != nil {
			return 0, err
		}
		for i := range items {
			items[i].Shimmed = true // only this one of its launches starts here
		}
		if status, err := plan.exec(ctx, launch, call, items...); !errors.Is(err, errNotApproved) {
			return status, err
		}
	}
	if unpinned && !moved {
		return 0, fault.New(fault.Unpinned, "%s has no pin, so there is no verified copy to start; pin it with `%s --update-pins`",
			launch, next)
	}
	return 0, fault.New(fault.Changed, "%s is not approved here with this pin and these arguments, and was not started; run `%s`",
		launch, next)
}
