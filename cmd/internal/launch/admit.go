package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// admit returns nil only when the agent may start: every workspace allows, or is restricted to a view
// that allows, or the user has chosen to run once.
func (r *run) admit(ctx context.Context) error {
	for i, w := range r.workspaces {
		// An approval just given may cover this one too.
		if i > 0 && !w.report.Allowed() {
			if err := r.decide(ctx, w); err != nil {
				return err
			}
		}
		if err := r.admitWorkspace(ctx, w); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(r.workspaces, func(w *workspace) bool { return !w.report.Allowed() }) {
		if err := r.admitRestricted(ctx); err != nil {
			return err
		}
	}
	return r.admitArguments()
}

// admitWorkspace returns nil once the workspace allows, or the start is to be a restricted one.
func (r *run) admitWorkspace(ctx context.Context, w *workspace) error {
	for !w.report.Allowed() && !r.Restricted {
		// An expected digest is the answer of someone who is not here to be asked again.
		if !r.terminal.CanAsk() || w.report.Decision != trust.Review || w.options.Expect != "" {
			return r.refuse(w.report, "did not start "+r.name)
		}
		// The user has said no to all of this before, and need not say it at every start.
		if r.Restricted = allPendingAre(w.report, trust.StatusDeclined); r.Restricted {
			return nil
		}
		r.terminal.DropInput()
		result, err := review(ctx, w, r.terminal, ui.Choice{Key: "r", Label: "[r]estricted"})
		switch {
		case result == lookAgain:
			err = r.decide(ctx, w)
		case result == choseQuit && err == nil:
			r.logBlock(w.report, "did not start "+r.name)
			return cli.Exit(cli.ExitReview)
		}
		if r.Restricted = result == choseRestricted; err != nil {
			return err
		}
	}
	return nil
}

func allPendingAre(report *trust.Report, status trust.Status) bool {
	has := func(wanted bool) bool {
		return slices.ContainsFunc(report.Items, func(item trust.Item) bool { return item.Pending() && (item.Status == status) == wanted })
	}
	return has(true) && !has(false)
}

func (r *run) admitRestricted(ctx context.Context) error {
	way, err := r.restrict(ctx)
	if reason, ok := errors.AsType[noWay](err); ok {
		if !r.terminal.CanAsk() {
			return reason
		}
		r.notify(os.Stderr, reason.Error())
		return r.runOnce(ctx, "with all of this loaded")
	} else if err != nil {
		return err
	}
	r.describe(way)
	r.restriction = way
	for i, w := range r.workspaces {
		if !w.report.Allowed() {
			w.options.Expect = ""
		}
		w.options.Internal = &checking.Options{Hidden: way.hidden}
		w.report = way.views[i]
	}
	if !way.allowed() {
		r.notify(os.Stderr, "what is left needs review too: a hidden file takes its rules and hooks with it, and a removal cannot be hidden")
		return r.runOnce(ctx, "restricted, although that needs review")
	}
	return nil
}

// describe says what a restricted start leaves out.
func (r *run) describe(way restriction) {
	var files, lost []string
	for _, w := range r.workspaces {
		for _, item := range w.report.Items {
			if item.Status == trust.StatusRemoved || !way.hidden.Has(userdir.Canonical(absolute(w.report, item.Path))) && !way.hidden.Has(absolute(w.report, item.Path)) {
				continue
			}
			if files = append(files, item.Path); item.Effect == trust.Tighter {
				lost = append(lost, item.ID)
			}
		}
	}
	switch {
	case len(files) == 0:
	case way.byFlags:
		r.notify(os.Stderr, "restricted: "+r.name+" will ignore "+listed(files))
	default:
		r.notify(os.Stderr, "restricted: hiding "+listed(files)+"; git is read-only for "+r.name+", so commit from another terminal")
	}
	if len(lost) > 0 {
		r.notify(os.Stderr, "these restrictions go with them: "+listed(lost))
	}
}

// runOnce lets the user start the agent on reports that need review. It stores nothing but a log entry.
func (r *run) runOnce(ctx context.Context, how string) error {
	for _, w := range r.workspaces {
		if w.report.Allowed() {
			continue
		}
		if !r.terminal.CanAsk() || w.report.Decision != trust.Review {
			return r.refuse(w.report, "did not start "+r.name)
		}
		screenOn(r.terminal).Items(w.report)
		if err := r.confirmOnce(w.report, how); err != nil {
			return err
		}
		// From here on, what was shown is the reference.
		w.options.Expect = w.report.Digest
		if err := r.decide(ctx, w); err != nil {
			return err
		}
		if !w.report.Allowed() {
			return r.refuse(w.report, "did not start "+r.name)
		}
	}
	return nil
}

func (r *run) confirmOnce(report *trust.Report, how string) error {
	r.terminal.DropInput()
	question := fmt.Sprintf("Run %s once, %s? This is logged, and approves nothing.", r.name, how)
	if answer := ask(r.terminal, question, "[o]nce  [q]uit"); answer != "o" && answer != "once" {
		r.logBlock(report, "did not start "+r.name)
		return cli.Exit(cli.ExitReview)
	}
	return auditlog.Append(r.dirs, auditlog.Entry{Event: "run-once", Root: report.Root, Digest: report.Digest, Detail: r.name + ", " + how})
}

// admitArguments deals with arguments that make the agent load what no decision covers.
func (r *run) admitArguments() error {
	if r.elsewhere != "" && (r.sealed() || r.restriction.byFlags) {
		return fault.New(fault.Usage, "`%s` hands the work to a process that cannot be sealed or restricted; leave it out", r.elsewhere)
	}
	var problems []string
	if r.checkout != "" {
		problems = append(problems, fmt.Sprintf("`%s` makes %s check out other files and load them before they can be checked; "+
			"check them out yourself, as with `git worktree add`, and start it there", r.checkout, r.name))
	}
	for _, named := range r.configs {
		if r.isUnjudged(named.path) {
			problems = append(problems, fmt.Sprintf("%s makes %s load %s, which is in the workspace but is not config that the gate judges; "+
				"read it, and keep your own copy outside the workspace", named.by, r.name, named.path))
		}
	}
	if len(problems) > 0 {
		if !r.terminal.CanAsk() {
			r.logBlock(r.workspaces[0].report, problems[0])
			return fault.New(fault.Workspace, "%s", strings.Join(problems, "\n"))
		}
		r.notify(os.Stderr, problems...)
		if err := r.confirmOnce(r.workspaces[0].report, "on files that were not checked"); err != nil {
			return err
		}
	}
	if r.server != "" {
		r.notify(os.Stderr, fmt.Sprintf("with `%s`, a client can name any folder, and only %s is checked and watched", r.server, listed(r.folders)))
	}
	if r.elsewhere != "" {
		r.notify(os.Stderr, fmt.Sprintf("with `%s`, another process does the work, and the gate cannot pause it", r.elsewhere))
	}
	return nil
}

// isUnjudged reports whether a repository controls the config at path, and no item stands for it.
func (r *run) isUnjudged(path string) bool {
	real := userdir.Canonical(path)
	roots := userdir.Paths(r.foreignRoots())
	// A folder of plugins may have the workspace as one of them.
	controlled := roots.Has(real) || slices.ContainsFunc(roots, func(root string) bool { return filepath.Dir(root) == real })
	// Any link on the way that lies in a workspace is the repository's to point.
	for step := path; step != filepath.Dir(step); step = filepath.Dir(step) {
		if _, err := os.Readlink(step); err == nil && roots.Has(userdir.Canonical(filepath.Dir(step))) {
			controlled = true
		}
	}
	return controlled && !slices.ContainsFunc(r.workspaces, func(w *workspace) bool {
		return slices.ContainsFunc(w.report.Items, func(item trust.Item) bool {
			return strings.HasSuffix(item.Path, ".json") && absolute(w.report, item.Path) == real && item.Status != trust.StatusRemoved &&
				item.Kind != trust.KindInstructions && slices.Contains(item.Agents, r.agent.Name)
		})
	})
}

// refuse prints and logs a decision that stops the agent.
func (r *run) refuse(report *trust.Report, outcome string) error {
	if r.JSON {
		_ = cli.PrintJSON(os.Stdout, report)
	} else {
		printDecision(report)
	}
	if report.Decision == trust.Review && !r.Restricted && strings.HasPrefix(outcome, "did not") {
		fmt.Fprintf(os.Stderr, "trust: %s; `trust run --restricted -- %s` starts it without these\n", outcome, safetext.Line(safetext.Command(r.Argv[0])))
	} else {
		fmt.Fprintln(os.Stderr, "trust:", outcome)
	}
	r.logBlock(report, outcome)
	if report.Decision == trust.Review {
		return cli.Exit(cli.ExitReview)
	}
	return cli.Exit(cli.ExitDeny)
}

// logBlock records a block. One that cannot be recorded is a block all the same.
func (r *run) logBlock(report *trust.Report, detail string) {
	if err := auditlog.Append(r.dirs, auditlog.Entry{Event: "block", Root: report.Root, Digest: report.Digest, Detail: detail}); err != nil {
		r.notify(os.Stderr, err.Error())
	}
}
