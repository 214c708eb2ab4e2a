package ui

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/run"
)

// Notify prints a notice of a run on standard error, since standard output is the agent's.
func Notify(notice run.Notice) {
	fmt.Fprintln(os.Stderr, "trust:", notice.Text)
	if notice.Report != nil {
		NewScreen(os.Stderr).Check(notice.Report)
	}
}

// Ask puts a question of a run on its terminal.
func Ask(ctx context.Context, question run.Question) (run.Answer, error) {
	if question.Terminal == nil {
		return run.Unanswered, nil
	}
	// One of these two streams is the terminal, and gives its width.
	screen := NewScreen(os.Stdin)
	if IsTerminal(os.Stderr, os.Stderr) {
		screen = NewScreen(os.Stderr)
	}
	screen.Out = question.Terminal
	p := Prompt{Screen: screen, In: question.Terminal}
	if question.Paused != "" {
		p.println("trust: ", question.Paused, ".")
	}
	if question.Kind == run.Review {
		return p.askReview(ctx, question)
	}
	if question.Report != nil {
		p.Items(question.Report)
		p.println()
	}
	word, menu, yes := "once", "[o]nce  [q]uit", run.Proceed
	switch question.Kind {
	case run.AcceptChange:
		word, menu = "approve", "[a]pprove  [q]uit"
	case run.Retry:
		word, menu, yes = "try", "[t]ry again  [q]uit", run.CheckAgain
	case run.Wait:
		word, menu = "", "[q]uit"
	case run.KeepAnswers:
		word, menu = "yes", "[y]es, keep them  [n]o, ask at the next start"
	}
	for text := question.Text + "\n" + menu + "\n> "; ; text = menu + "\n> " {
		switch typed, err := p.read(text); {
		case err != nil || typed == "q" || typed == "quit" || typed == "n" || typed == "no":
			return run.Quit, nil //nolint:nilerr // The end of input is a no.
		case word != "" && (typed == word || typed == word[:1]):
			return yes, nil
		}
	}
}

func (p Prompt) askReview(ctx context.Context, question run.Question) (run.Answer, error) {
	if question.CanRestrict {
		p.Extra = []Choice{{Key: "r", Label: "[r]estricted"}}
	}
	after, extra, err := p.Run(ctx, question.Report, question.Options)
	switch {
	case errors.Is(err, trust.ErrChanged):
		p.println("The workspace changed during the review, so nothing was approved.")
		return run.CheckAgain, nil
	case extra != "":
		return run.Restrict, nil
	case err != nil || after == nil:
		return run.Quit, err
	}
	return run.CheckAgain, nil
}
