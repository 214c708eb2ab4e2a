//go:build linux || darwin

package run

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch/internal/process"
)

// pause is the state of a paused agent.
type pause struct {
	// unstoppable lists its processes that did not stop.
	unstoppable []int
	// brief is set while the pause is routine, as after a shell's fg. A signal is then still meant for the agent.
	brief bool
	// prompt is nil until there is a question, and stays so if there is no terminal.
	prompt *process.Prompt
}

func (s *supervisor) pause() {
	if s.paused == nil {
		s.paused = &pause{unstoppable: s.job.Pause()}
	}
}

// settle acts on the newest events. The agent is paused for as long as any of them does not allow.
func (s *supervisor) settle(ctx context.Context) ending {
	end := s.untilAllowed(ctx)
	if end == nil {
		end = s.await(ctx, s.updatePins, nil)
	}
	paused := s.paused
	if s.paused = nil; paused != nil && paused.prompt != nil {
		paused.prompt.Close()
	}
	if end != nil {
		return end
	}
	for _, w := range s.workspaces {
		s.notify(s.latest[w].notices()...)
	}
	if paused != nil {
		s.job.Resume()
		if paused.prompt != nil {
			paused.prompt.Redraw()
		}
	}
	return nil
}

func (s *supervisor) untilAllowed(ctx context.Context) (end ending) {
	for end == nil {
		c, found := s.unsettled()
		if found {
			s.pause()
		}
		if s.paused != nil {
			end = s.pendingBreach()
		}
		switch {
		case end != nil || !found:
			return end
		case c.isLate():
			end = s.awaitDecision(ctx, c)
		case c.Err == nil && c.Report.Decision != trust.Review:
			end = s.endFor(c)
		default:
			end = s.askAbout(ctx, c)
		}
	}
	return end
}

// await runs work on another goroutine, so that nothing slow keeps the gate from acting. The agent is paused if
// the work lasts, and a signal to end is obeyed at once. Events go to onChange, or wait if that is nil.
func (s *supervisor) await(ctx context.Context, work func(context.Context), onChange func(change)) ending {
	done := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(done)
		work(ctx)
	}()
	defer func() {
		// A question needs this moment to let go of the terminal.
		cancel()
		select {
		case <-done:
		case <-time.After(quietWait / 4):
		}
	}()
	var changes <-chan change
	if onChange != nil {
		changes = s.changes
	}
	for lasts := time.After(quietWait); ; {
		// A running agent gets its own signals, once the work is done.
		var signals <-chan os.Signal
		if s.paused != nil && !s.paused.brief {
			signals = s.job.Signals
		}
		select {
		case <-done:
			if err := ctx.Err(); err != nil {
				return func() (int, error) { return 0, err }
			}
			return nil
		case <-lasts:
			s.pause()
			s.paused.brief = false
		case c := <-changes:
			s.latest[c.workspace] = c
			onChange(c)
		case received := <-signals:
			if process.IsFatal(received) {
				return func() (int, error) { return 128 + int(received.(syscall.Signal)), nil }
			}
		}
	}
}

// asker returns the way to put questions about the paused agent. Reads from the terminal end with reading.
func (s *supervisor) asker(reading context.Context, why string) func(context.Context, Question) (Answer, error) {
	if s.paused.prompt == nil && s.Ask != nil {
		s.paused.prompt = s.job.Prompt()
	}
	prompt := s.paused.prompt
	s.paused.brief = false
	paused := fmt.Sprintf("paused %s, since %s", s.name, why)
	if len(s.paused.unstoppable) > 0 {
		paused += fmt.Sprintf("; these of its processes did not stop: %v", s.paused.unstoppable)
	}
	return func(ctx context.Context, question Question) (Answer, error) {
		if prompt != nil {
			question.Terminal = prompt.Lines(reading)
		}
		question.Paused, paused = paused, ""
		return s.ask(ctx, question)
	}
}

// awaitDecision waits for a workspace's next event. If that takes long, it tells the user, who may quit.
func (s *supervisor) awaitDecision(ctx context.Context, c change) ending {
	waiting, decided := context.WithCancel(ctx)
	defer decided()
	onChange := func(next change) {
		if next.workspace == c.workspace {
			decided()
		}
	}
	end := s.await(ctx, func(context.Context) {
		select {
		case <-waiting.Done():
		case <-time.After(2 * quietWait):
		}
	}, onChange)
	if end != nil || waiting.Err() != nil {
		return end
	}
	ask, quit := s.asker(waiting, c.subject()+" is slow to check"), false
	end = s.await(ctx, func(context.Context) {
		answer, _ := ask(waiting, Question{Kind: Wait, Text: "It goes on by itself if the decision allows."})
		if quit = answer == Quit && waiting.Err() == nil; !quit {
			<-waiting.Done()
		}
	}, onChange)
	if end == nil && quit {
		return s.endFor(c)
	}
	return end
}

// askAbout asks about a change that needs review, or about an error. It returns nil when the workspaces are worth
// another look. The question is withdrawn if the workspace comes to allow meanwhile.
func (s *supervisor) askAbout(ctx context.Context, c change) ending {
	stands, withdraw := context.WithCancel(ctx)
	defer withdraw()
	reading, stopReading := context.WithCancel(stands)
	defer stopReading()
	ask := s.asker(reading, c.subject()+" has changed")
	var result outcome
	end := s.await(ctx, func(context.Context) {
		if result.err = c.Err; c.Err == nil {
			result = reviewChange(stands, c, func(question Question) (Answer, error) { return ask(stands, question) })
		}
		if result.err != nil && reading.Err() == nil {
			result.answer, _ = ask(stands, Question{Kind: Retry, Text: safetext.Redact(result.err.Error())})
		}
	}, func(next change) {
		if next.workspace != c.workspace || !next.Report.Allowed() {
			return
		}
		// With the same digest it was approved, perhaps by this very question, which may still be installing pins.
		if stopReading(); c.Err != nil || next.Report.Digest != c.Report.Digest {
			withdraw()
		}
	})
	switch {
	case end != nil:
		return end
	case result.accepted != nil:
		c.options.Expect, c.report = "", result.accepted
		if s.sealed() {
			s.notify("the seal kept the config from the start of this run; the next start loads what you approved")
		}
	case reading.Err() != nil:
		s.notify("resumed " + s.name + ", since " + c.subject() + " no longer needed review")
	case result.answer != CheckAgain:
		c.Err = result.err
		return s.endFor(c)
	}
	s.watch(ctx)
	return nil
}
