package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// admit returns nil only when the agent may start: every workspace allows, or is restricted to a view
// that allows, or the user has chosen to run once.
func (r *session) admit(ctx context.Context) error {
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
	return r.admitArguments(ctx)
}

// admitWorkspace returns nil once the workspace allows, or the start is to be a restricted one.
func (r *session) admitWorkspace(ctx context.Context, w *workspace) error {
	for !w.report.Allowed() && !r.Restricted {
		// An expected digest is the answer of someone who is not here to be asked again.
		if w.report.Decision != trust.Review || w.options.Expect != "" {
			return r.refuseStart(w.report)
		}
		// The user has said no to all of this before, and need not say it at every start.
		if r.terminal.CanAsk() && allPendingAre(w.report, trust.StatusDeclined) {
			r.Restricted = true
			return nil
		}
		answer, err := r.askOnTerminal(ctx, Question{Kind: Review, Report: w.report, Options: w.options, CanRestrict: true})
		switch {
		case err != nil:
		case answer == CheckAgain:
			err = r.decide(ctx, w)
		case answer == Restrict:
			r.Restricted = true
		case answer == Unanswered:
			err = r.refuseStart(w.report)
		default:
			err = r.quit(w.report)
		}
		if err != nil {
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

func (r *session) admitRestricted(ctx context.Context) error {
	way, err := r.restrict(ctx)
	if reason, ok := errors.AsType[noWay](err); ok {
		return r.runOnce(ctx, reason.Error(), "with all of this loaded", reason)
	} else if err != nil {
		return err
	}
	r.describe(way)
	r.restriction = way
	for i, w := range r.workspaces {
		if !w.report.Allowed() {
			w.options.Expect = ""
		}
		w.options.Internal = way.asSeen()
		w.report = way.views[i]
	}
	if !way.allowed() {
		const why = "what is left needs review too: hooks or deny rules that you approved would be missing"
		r.notify(why)
		return r.runOnce(ctx, "", "restricted, although that needs review", nil)
	}
	return nil
}

// describe says what a restricted start leaves out.
func (r *session) describe(way restriction) {
	var files, lost []string
	for _, w := range r.workspaces {
		for _, item := range w.report.Items {
			if item.Status == trust.StatusRemoved || !way.hidden.Has(userdir.Canonical(absolute(w.report, item.Path))) && !way.hidden.Has(absolute(w.report, item.Path)) {
				continue
			}
			if files = append(files, item.Path); item.Effect == trust.Tighter && !way.keeps(w.report, item) {
				lost = append(lost, item.ID)
			}
		}
	}
	switch {
	case len(files) == 0:
	case way.byFlags:
		r.notify("restricted: " + r.name + " will ignore " + listed(files))
	case len(way.filtered) > 0:
		r.notify("restricted: hiding what needs attention in " + listed(files) + "; git is read-only for " + r.name + ", so commit from another terminal")
	default:
		r.notify("restricted: hiding " + listed(files) + "; git is read-only for " + r.name + ", so commit from another terminal")
	}
	if len(lost) > 0 {
		r.notify("these restrictions go with them: " + listed(lost))
	}
}

// runOnce lets the user start the agent on reports that need review. It stores nothing but a log entry.
// With nobody to ask, it returns unasked, or else a refusal.
func (r *session) runOnce(ctx context.Context, why, how string, unasked error) error {
	for _, w := range r.workspaces {
		if w.report.Allowed() {
			continue
		}
		err := errUnanswered
		if w.report.Decision == trust.Review {
			err = r.confirmOnce(ctx, w.report, Question{Text: why, Report: w.report}, how)
		}
		switch {
		case errors.Is(err, errUnanswered) && unasked != nil:
			return unasked
		case errors.Is(err, errUnanswered):
			return r.refuseStart(w.report)
		case err != nil:
			return err
		}
		// From here on, what was shown is the reference.
		w.options.Expect = w.report.Digest
		if err := r.decide(ctx, w); err != nil {
			return err
		}
		if !w.report.Allowed() {
			return r.refuseStart(w.report)
		}
	}
	return nil
}

var errUnanswered = errors.New("nobody could be asked")

// confirmOnce adds the offer to run once to a question, and logs a yes.
func (r *session) confirmOnce(ctx context.Context, report *trust.Report, question Question, how string) error {
	question.Kind = RunOnce
	question.Text = strings.TrimSpace(fmt.Sprintf("%s\nRun %s once, %s? This is logged, and approves nothing.", question.Text, r.name, how))
	switch answer, err := r.askOnTerminal(ctx, question); {
	case err != nil:
		return err
	case answer == Unanswered:
		return errUnanswered
	case answer != Proceed:
		return r.quit(report)
	}
	return auditlog.Append(r.dirs, auditlog.Entry{Event: "run-once", Root: report.Root, Digest: report.Digest, Detail: r.name + ", " + how})
}

// admitArguments deals with arguments that make the agent load what no decision covers.
func (r *session) admitArguments(ctx context.Context) error {
	if r.elsewhere != "" && (r.sealed() || r.restriction.byFlags) {
		return fault.New(fault.Usage, "`%s` hands the work to a process that cannot be sealed or restricted; leave it out", r.elsewhere)
	}
	var problems []string
	if r.checkout != "" && !r.makesWorktree() {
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
		for i, problem := range problems {
			problems[i] = safetext.Line(problem)
		}
		report, text := r.workspaces[0].report, strings.Join(problems, "\n")
		if err := r.confirmOnce(ctx, report, Question{Text: text}, "on files that were not checked"); errors.Is(err, errUnanswered) {
			r.logBlock(report, problems[0])
			return fault.New(fault.Workspace, "%s", text)
		} else if err != nil {
			return err
		}
	}
	if r.server != "" {
		r.notify(fmt.Sprintf("with `%s`, a client can name any folder, and only %s is checked and watched", r.server, listed(r.folders)))
	}
	if r.elsewhere != "" {
		r.notify(fmt.Sprintf("with `%s`, another process does the work, and the gate cannot pause it", r.elsewhere))
	}
	return nil
}

// isUnjudged reports whether a repository controls the config at path, and no item stands for it.
func (r *session) isUnjudged(path string) bool {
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

// refuse logs a decision that stops the agent, and returns it as an error.
func (r *session) refuse(report *trust.Report, reason string) *StoppedError {
	r.logBlock(report, reason)
	return &StoppedError{Reason: reason, Report: report}
}

func (r *session) refuseStart(report *trust.Report) error {
	stopped := r.refuse(report, "did not start "+r.name)
	stopped.CanRestrict = report.Decision == trust.Review && !r.Restricted
	return stopped
}

// quit is refuseStart for a user who has seen the report.
func (r *session) quit(report *trust.Report) error {
	return &StoppedError{Reason: r.refuse(report, "did not start "+r.name).Reason}
}

// logBlock records a block. One that cannot be recorded is a block all the same.
func (r *session) logBlock(report *trust.Report, detail string) {
	if err := report.LogBlock(detail); err != nil {
		r.notify(err.Error())
	}
}
