package run

import (
	"context"
	"io"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

// Question is something that only the user can decide.
type Question struct {
	Kind QuestionKind
	// Paused is set on the first question about a paused agent, and says why it was paused. It is safe to print.
	Paused string
	// Text says what is being asked. It is safe to print, and may be empty for a [Review].
	Text string
	// Report holds the pending items that the question is about. It is nil when Text says it all.
	Report *trust.Report
	// Options are those of the Report. An approval needs the same ones.
	Options trust.Options
	// CanRestrict is set when [Restrict] is a possible answer.
	CanRestrict bool
	// Terminal is the user's terminal, taken from the agent if that is paused. Reads return whole lines. It is nil
	// if there is no terminal, or nobody is at it.
	Terminal io.ReadWriter
}

// QuestionKind says which answers a [Question] takes. Any other answer stops the agent.
type QuestionKind int

const (
	// Review shows what is not approved. Store what the user approves with [trust.Approve], and answer [CheckAgain].
	Review QuestionKind = iota + 1
	// RunOnce offers to start the agent on something unapproved. [Proceed] is logged, and approves nothing.
	RunOnce
	// AcceptChange shows a restriction that was dropped while the agent ran, and that needs no receipt. It takes
	// [Proceed].
	AcceptChange
	// Retry says why no decision could be made about a paused agent. It takes [CheckAgain].
	Retry
	// Wait says that the agent is paused until a slow decision is back. Only [Quit] stops the agent.
	Wait
	// KeepAnswers shows the "always allow" answers that the agent saved before it exited. [Proceed] approves them.
	// Otherwise the next start asks.
	KeepAnswers
)

// Answer is the user's reply to a [Question].
type Answer int

const (
	// Unanswered means that nobody could be asked.
	Unanswered Answer = iota
	// Quit stops the agent.
	Quit
	// CheckAgain asks for a new decision.
	CheckAgain
	// Restrict starts the agent without what is pending.
	Restrict
	// Proceed says yes.
	Proceed
)

// Notice is something to tell the user, which needs no answer.
type Notice struct {
	// Text is one line, and is safe to print.
	Text string
	// Report is set when the notice is about pending items.
	Report *trust.Report
}

// StoppedError says that the gate did not start the agent, or ended it. It matches [trust.ErrDenied] if no approval
// would help.
type StoppedError struct {
	// Reason is one line, and is safe to print.
	Reason string
	// Report is the decision that stopped the agent. It is nil if the user quit before the start, or if a seal broke.
	Report *trust.Report
	// CanRestrict is set when [Options.Restricted] might start the agent.
	CanRestrict bool
}

func (e *StoppedError) Error() string { return e.Reason }

// Is supports [errors.Is].
func (e *StoppedError) Is(target error) bool {
	return target == trust.ErrDenied && e.Report != nil && e.Report.Decision == trust.Deny
}

// askOnTerminal puts a question before the agent has the terminal, or after.
func (r *session) askOnTerminal(ctx context.Context, question Question) (Answer, error) {
	if r.terminal.CanAsk() {
		r.terminal.DropInput()
		question.Terminal = r.terminal
	}
	return r.ask(ctx, question)
}

func (r *session) ask(ctx context.Context, question Question) (Answer, error) {
	if r.Ask == nil {
		return Unanswered, nil
	}
	question.Text = safetext.Block(question.Text)
	return r.Ask(ctx, question)
}

// notify gives each notice once.
func (r *session) notify(texts ...string) {
	for _, text := range texts {
		if text != "" && !r.said[text] {
			r.said[text] = true
			r.Notify(Notice{Text: safetext.Line(text)})
		}
	}
}
