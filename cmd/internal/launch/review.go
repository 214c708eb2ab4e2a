package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

// choice is how a review ended.
type choice int

const (
	choseQuit choice = iota
	// choseApproved is an approval of all or some. The workspace's report is the one that holds after it.
	choseApproved
	choseRestricted
	// lookAgain means that the workspace changed during the review, so nothing was approved.
	lookAgain
)

// screenOn fits the review to the terminal, which one of these streams is.
func screenOn(terminal io.Writer) ui.Screen {
	screen := ui.NewScreen(os.Stdin)
	if ui.IsTerminal(os.Stderr, os.Stderr) {
		screen = ui.NewScreen(os.Stderr)
	}
	screen.Out = terminal
	return screen
}

func printDecision(report *trust.Report) { ui.NewScreen(os.Stderr).Check(report) }

// review shows the workspace's report and stores the approval, if one is given.
func review(ctx context.Context, w *workspace, terminal io.ReadWriter, extra ...ui.Choice) (choice, error) {
	prompt := ui.Prompt{Screen: screenOn(terminal), In: terminal, Extra: extra}
	after, key, err := prompt.Run(ctx, w.report, w.options)
	switch {
	case fault.CodeOf(err) == fault.Changed:
		fmt.Fprintln(terminal, "The workspace changed during the review, so nothing was approved.")
		return lookAgain, nil
	case err != nil:
		return choseQuit, err
	case key != "":
		return choseRestricted, nil
	case !after.Allowed() && !allPendingAre(after, trust.StatusDeclined) || after == w.report:
		return choseQuit, nil
	}
	w.report = after
	return choseApproved, nil
}

// reviewChange reviews what a watcher saw, and on approval makes that the workspace's new start.
//
// An approval stores all that is there, so the review is of a plain decision: it shows the prose and saved
// answers that the watcher let through. A dropped restriction that needed no receipt is not in it, and gets
// a question of its own.
func reviewChange(ctx context.Context, w *workspace, seen *trust.Report, terminal io.ReadWriter) (choice, error) {
	plain := &workspace{options: w.options}
	plain.options.Expect = ""
	var err error
	if plain.report, err = trust.Check(ctx, w.dir, plain.options); err != nil {
		return choseQuit, err
	}
	if plain.report.Digest != seen.Digest {
		return lookAgain, nil
	}
	dropped := *seen
	dropped.Items = slices.DeleteFunc(slices.Clone(seen.Items), func(item trust.Item) bool {
		return !item.Pending() || slices.ContainsFunc(plain.report.Items, func(other trust.Item) bool { return other.ID == item.ID && other.Pending() })
	})
	if len(dropped.Items) > 0 {
		screenOn(terminal).Items(&dropped)
		if answer := ask(terminal, "Go on with this change?", "[a]pprove  [q]uit"); answer != "a" && answer != "approve" {
			return choseQuit, nil
		}
	}
	if !plain.report.Allowed() {
		// A running agent cannot be made to leave out what was declined.
		if result, err := review(ctx, plain, terminal); result == lookAgain || !plain.report.Allowed() {
			if result == choseApproved {
				result = choseQuit
			}
			return result, err
		}
	}
	w.options, w.report = plain.options, plain.report
	return choseApproved, nil
}

// ask puts a question and returns the answer, which is empty at the end of input.
func ask(terminal io.ReadWriter, question, menu string) string {
	fmt.Fprintf(terminal, "%s\n%s\n> ", safetext.Block(question), menu)
	var answer []byte
	// What is typed after the line stays for the agent.
	for b := make([]byte, 1); ; {
		if _, err := io.ReadFull(terminal, b); err != nil {
			return ""
		}
		if b[0] == '\n' {
			return strings.ToLower(strings.TrimSpace(string(answer)))
		}
		answer = append(answer, b[0])
	}
}
