//go:build linux || darwin

package run

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

// outcome is how the questions about a change ended.
type outcome struct {
	answer Answer
	err    error
	// accepted is the decision that the user accepted, which becomes the workspace's new start.
	accepted *trust.Report
}

// reviewChange reviews what a watcher saw. The answer is CheckAgain if the workspace is worth another look.
//
// An approval stores all that is there, so the review is of a plain decision: it shows the prose and saved
// answers that the watcher let through. A dropped restriction that needed no receipt is not in it, and gets
// a question of its own.
func reviewChange(ctx context.Context, c change, ask func(Question) (Answer, error)) outcome {
	options := c.options
	options.Expect = ""
	plain, err := trust.Check(ctx, c.dir, options)
	if err != nil || plain.Digest != c.Report.Digest {
		return outcome{answer: CheckAgain, err: err}
	}
	dropped := *c.Report
	dropped.Items = slices.DeleteFunc(slices.Clone(dropped.Items), func(item trust.Item) bool {
		pendingToo := func(other trust.Item) bool { return other.ID == item.ID && other.Pending() }
		return !item.Pending() || slices.ContainsFunc(plain.Items, pendingToo)
	})
	if len(dropped.Items) > 0 {
		question := Question{Kind: AcceptChange, Text: "Go on with this change?", Report: &dropped}
		if answer, err := ask(question); answer != Proceed || err != nil {
			return outcome{answer: Quit, err: err}
		}
	}
	if !plain.Allowed() {
		if answer, err := ask(Question{Kind: Review, Report: plain, Options: options}); answer != CheckAgain || err != nil {
			return outcome{answer: Quit, err: err}
		}
		if plain, err = trust.Check(ctx, c.dir, options); err != nil || plain.Digest != c.Report.Digest {
			return outcome{answer: CheckAgain, err: err}
		}
		// A running agent cannot be made to leave out what was declined.
		if !plain.Allowed() {
			return outcome{answer: Quit}
		}
	}
	return outcome{answer: CheckAgain, accepted: plain}
}

// offerSavedAnswers asks about the agent's saved answers, if they are all that the next start would ask about. The
// agent can write that file too, so the user confirms them while they remember giving them. It reports whether they
// were approved.
func (s *supervisor) offerSavedAnswers(ctx context.Context, w *workspace) bool {
	if s.Ask == nil || w.options.Expect != "" || len(s.restriction.hidden) > 0 {
		return false
	}
	report, err := trust.Check(ctx, w.dir, w.options)
	if err != nil || report.Decision != trust.Review || slices.ContainsFunc(report.Items, func(item trust.Item) bool {
		return item.Pending() && (item.Type != trust.TypeSavedAnswers || item.Status == trust.StatusDeclined)
	}) {
		return false
	}
	question := Question{Kind: KeepAnswers, Report: report, Text: s.name + ` saved these "always allow" answers. Did you give them?`}
	if answer, err := s.askOnTerminal(ctx, question); answer != Proceed || err != nil {
		return false
	}
	approval := trust.Approval{Options: w.options, Digest: report.Digest, Reviewed: report}
	if _, err = trust.Approve(ctx, w.dir, approval); err != nil {
		s.notify(safetext.Redact(err.Error()))
	}
	return err == nil
}
