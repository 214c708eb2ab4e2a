package server

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/supply"
	"github.com/trustgate/trustgate/watch/internal/guard"
	"github.com/trustgate/trustgate/watch/internal/process"
)

// denialGrace is how long a process that a list has come to deny may take to end by itself.
const denialGrace = 500 * time.Millisecond

// guard returns the guard of a call. Its companion gets the call's settings for package managers, as the launcher
// would, but nothing that leads into the workspace, or that an approved command has from config.
func (p *Plan) guard(call Call, t terms) guard.Guard {
	env := safeenv.Of(p.Dirs, p.Root).ToolEnvironment(append(t.usersOwn(call.Env), "PATH="+p.Path))
	return guard.Guard{Dirs: p.Dirs, Root: p.Root, Env: companion.Environment(p.Dirs, env), Notify: func(texts ...string) {
		for _, text := range texts {
			say(call.Stderr, "%s", text)
		}
	}}
}

// guarded is a launch that the lists have admitted.
type guarded struct {
	guard.Guard
	lists allowlist.Lists
	items []guard.Item
}

func (p *Plan) admit(ctx context.Context, call Call, t terms, items ...guard.Item) (g guarded, err error) {
	g = guarded{Guard: p.guard(call, t), items: items}
	if g.lists, err = g.Lists(); err == nil {
		err = g.Admit(ctx, g.lists, items)
	}
	return g, err
}

// log records the launch. Inside a seal it cannot, and `trust run` has recorded what it knew of.
func (g guarded) log() {
	_ = auditlog.Append(g.Dirs, g.LaunchEntries(g.lists, g.items[0], g.items[0].Name)...)
}

// run logs the launch and runs it to its end, or until a list denies it.
func (g guarded) run(ctx context.Context, argv []string, start func(*exec.Cmd) (int, error)) (int, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	denied := make(chan error, 1)
	go g.Watch(ctx, g.items, func(err error) {
		denied <- err
		stop(err)
	})
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.WaitDelay = stopDelay
	command.Cancel = func() error {
		if len(denied) == 0 {
			return command.Process.Signal(syscall.SIGTERM)
		}
		process.EndTree(command.Process.Pid, denialGrace)
		return nil
	}
	g.log()
	status, err := start(command)
	if len(denied) > 0 {
		return 0, <-denied
	}
	return status, err
}

// startUnapproved starts a call that no approval covers: one of the user's own servers, a launch that is approved
// without a pin, or a command that the model typed.
func (p *Plan) startUnapproved(ctx context.Context, call Call) (int, error) {
	item := guard.Command(call.Argv, nil)
	if len(item.Launches) == 0 {
		return 0, p.passThrough(call.Argv)
	}
	launch, isDirect := direct(call.Argv)
	p.guard(call, terms{}).Place(&item, call.Dir)
	for i := range item.Launches {
		// Only the call's own launch can be started from a copy that was checked.
		item.Launches[i].Indirect = i > 0 || !isDirect
	}
	g, err := p.admit(ctx, call, terms{}, item)
	if err != nil {
		return 0, err
	}
	// A checked copy runs no install scripts. Only a list is reason enough to go without them.
	if tree := g.items[0].Launches[0].Pin; tree != nil && (len(g.lists) > 0 || !tree.InstallScript) {
		return p.startTree(ctx, g, launch, *tree, call)
	}
	if !g.Binds(g.lists) || !isDirect {
		g.log()
		return 0, p.passThrough(call.Argv)
	}
	path, err := p.realLauncher(call.Argv[0])
	if err != nil {
		return 0, err
	}
	return g.run(ctx, append([]string{path}, call.Argv[1:]...), func(command *exec.Cmd) (int, error) {
		command.Args[0], command.Stdin, command.Stdout, command.Stderr = call.Argv[0], call.Stdin, call.Stdout, call.Stderr
		return supervise(command, func() {})
	})
}

// startTree runs the very tree that was checked. The launcher would prefer whatever its own cache holds.
func (p *Plan) startTree(ctx context.Context, g guarded, launch lockfile.Launch, tree lockfile.Pin, call Call) (int, error) {
	working, err := p.installedTree(ctx, g.Guard, tree)
	if err != nil {
		return 0, fmt.Errorf("%s was not started, since the tree that was checked cannot be installed: %w", launch, err)
	}
	if tree.InstallScript {
		say(call.Stderr, "%s runs from a copy that was checked against the allowlists, without its install scripts", launch)
	}
	program, err := p.programFor(launch, tree, working.Dir, p.Path)
	if err != nil {
		return 0, err
	}
	var names []string
	for _, entry := range call.Env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return g.run(ctx, program.argv, func(command *exec.Cmd) (int, error) {
		command.Dir, command.Env = call.Dir, program.environment(launch, call.Env, names, safeenv.Get(call.Env, "PATH"))
		command.Stdin, command.Stdout, command.Stderr = call.Stdin, call.Stdout, call.Stderr
		return supervise(command, func() {})
	})
}

func (p *Plan) installedTree(ctx context.Context, g guard.Guard, tree lockfile.Pin) (working verify.WorkingCopy, err error) {
	if !tree.Installable() {
		return working, nil
	}
	if working, err = p.workingCopy(tree); !errors.Is(err, verify.ErrNotInstalled) {
		return working, err
	}
	fetcher := supply.Command{Env: g.Env, Progress: g.Progress}
	if err := fetcher.Install(ctx, verify.InstallRequest{Root: p.Root, Pins: []lockfile.Pin{tree}}); err != nil {
		return working, err
	}
	return p.workingCopy(tree)
}

// PrepareTrees installs trees ahead of their launches, for shims that will not be able to.
func PrepareTrees(ctx context.Context, g guard.Guard, trees []lockfile.Pin) (err error) {
	plan := &Plan{Dirs: g.Dirs, Root: g.Root}
	for _, tree := range trees {
		_, failure := plan.installedTree(ctx, g, tree)
		err = errors.Join(err, failure)
	}
	return err
}

// approvedItems describes the items with these IDs, so that a list that comes to deny one ends it. With no shim below
// them, what they launch without a pin is checked before they start, or never.
func approvedItems(report *trust.Report, ids []string) ([]guard.Item, error) {
	explained, err := report.Explain()
	var items []guard.Item
	for _, item := range explained {
		for _, subject := range item.Subjects {
			if slices.Contains(ids, item.ID) {
				items = append(items, guard.Item{Name: item.ID, Subject: subject, Judged: true})
			}
		}
	}
	return items, err
}
