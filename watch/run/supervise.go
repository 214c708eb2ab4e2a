//go:build linux || darwin

package run

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/watch"
	"github.com/trustgate/trustgate/watch/internal/process"
	"github.com/trustgate/trustgate/watch/internal/seal"
)

// supervisor stands between a running agent and its workspaces.
type supervisor struct {
	*session
	job *process.Job
	// changes delivers the watchers' events, until stopWatching is called.
	changes      chan change
	stopWatching context.CancelFunc
	breaches     <-chan seal.Breach
}

type change struct {
	*workspace
	watch.Event
}

// start runs the agent to its end.
func (r *session) start(ctx context.Context, program string) (int, error) {
	argv, env, release := r.command()
	defer release()
	defer r.releasePins()
	env, err := r.holdToPins(ctx, env)
	if err != nil {
		return 0, err
	}
	s := &supervisor{session: r}
	// Watching begins first, so that no change falls between the decision and the start.
	first := s.watch(ctx)
	defer func() { s.stopWatching() }()
	for _, c := range first {
		if c.Err != nil {
			return 0, c.Err
		}
		if !c.Report.Allowed() {
			return 0, r.refuse(c.Report, "did not start "+r.name+", since the workspace changed after it was checked")
		}
		r.notify(append(c.Report.Notices, c.Notice)...)
	}
	if err := s.spawn(program, argv, env); err != nil {
		return 0, err
	}
	showHeld := s.holdMessages()
	end := s.supervise(ctx)
	code := s.job.Close()
	if r.sealed() {
		// A program can type into its own terminal, and the shell would run that outside the seal.
		r.terminal.DropInput()
	}
	if showHeld(); end != nil {
		return end()
	}
	s.lookBack(ctx)
	return code, nil
}

func (s *supervisor) spawn(program string, argv, env []string) (err error) {
	if !s.sealed() {
		s.job, err = process.Start(program, argv, env, s.terminal)
		return err
	}
	plan, err := s.sealPlan(program)
	if err == nil {
		s.job, err = s.seal.Start(plan, program, argv, env, s.terminal)
		s.breaches = s.seal.Breaches
	}
	return err
}

// watch starts a watcher for each workspace in place of any earlier one, and returns their first events.
func (s *supervisor) watch(ctx context.Context) (first []change) {
	if s.stopWatching != nil {
		s.stopWatching()
	}
	ctx, s.stopWatching = context.WithCancel(ctx)
	changes := make(chan change)
	s.changes = changes
	for _, w := range s.workspaces {
		events := watch.Start(ctx, w.dir, w.sinceStart())
		first = append(first, w.changeOf(<-events))
		go func() {
			for event := range events {
				select {
				case changes <- w.changeOf(event):
				case <-ctx.Done():
				}
			}
		}()
	}
	return first
}

// changeOf refuses a decision about another root, against which the state at the start says nothing.
func (w *workspace) changeOf(event watch.Event) change {
	if event.Report != nil && event.Report.Root != w.root {
		event.Report, event.Err = nil, fault.New(fault.Workspace, "a .git was added or removed, which moves the workspace from %s to %s; undo that, or start again",
			w.root, event.Report.Root)
	}
	return change{w, event}
}

// sinceStart makes the accepted state a reference, so that the agent cannot drop a restriction that
// needed no receipt.
func (w *workspace) sinceStart() trust.Options {
	options := w.options
	options.Since = w.report
	return options
}

// ending explains why the gate ended the agent. It is called once the terminal is usable again.
type ending func() (int, error)

// supervise returns when the agent has gone, with nil if it went by itself.
func (s *supervisor) supervise(ctx context.Context) (end ending) {
	for end == nil {
		select {
		case received := <-s.job.Signals:
			switch s.job.Handle(received) {
			case process.Exited:
				return nil
			case process.Suspended:
				s.job.Suspend(s.sealed())
				// The user may have switched branches meanwhile.
				end = s.settle(ctx, s.watch(ctx))
			case process.Running:
			}
		case breach := <-s.breaches:
			end = s.onBreach(breach)
		case c := <-s.changes:
			if c.Report.Allowed() {
				s.updatePins(ctx, c)
				s.notify(append(c.Report.Notices, c.Notice)...)
			} else {
				end = s.settle(ctx, []change{c})
			}
		}
	}
	s.job.End()
	return end
}

// holdMessages keeps back what would be lost on the agent's screen, until show is called.
func (s *supervisor) holdMessages() (show func()) {
	notify, progress := s.Notify, s.Progress
	var notices []Notice
	var lines bytes.Buffer
	s.Notify = func(notice Notice) {
		if s.job.HasScreen() {
			notices = append(notices, notice)
		} else {
			notify(notice)
		}
	}
	if s.job.HasScreen() {
		s.Progress = &lines
	}
	return func() {
		s.Notify, s.Progress = notify, progress
		_, _ = lines.WriteTo(progress)
		for _, notice := range notices {
			notify(notice)
		}
	}
}

// settle pauses the agent, and resumes it once every workspace is acceptable again.
func (s *supervisor) settle(ctx context.Context, changes []change) ending {
	unstoppable := s.job.Pause()
	var prompt *process.Prompt
	end := func() ending {
		for ; ; changes = s.watch(ctx) {
			if end := s.pendingBreach(); end != nil {
				return end
			}
			at := slices.IndexFunc(changes, func(c change) bool { return !c.Report.Allowed() })
			if at < 0 {
				s.updatePins(ctx, changes...)
				return nil
			}
			c := changes[at]
			if c.Err == nil && c.Report.Decision != trust.Review {
				return s.endFor(c)
			}
			if prompt == nil && s.Ask != nil {
				prompt = s.job.Prompt()
			}
			if end := s.askAbout(ctx, c, prompt, unstoppable); end != nil {
				return end
			}
		}
	}()
	if prompt != nil {
		prompt.Close()
	}
	if end != nil {
		return end
	}
	s.job.Resume()
	if prompt != nil {
		prompt.Redraw()
	}
	return nil
}

// askAbout returns nil when the workspaces are worth another look. The prompt is nil if there is no terminal.
func (s *supervisor) askAbout(ctx context.Context, c change, prompt *process.Prompt, unstoppable []int) ending {
	intro := fmt.Sprintf("Paused %s, since its workspace has changed.\n", s.name)
	if len(unstoppable) > 0 {
		intro += fmt.Sprintf("These of its processes did not stop: %v\n", unstoppable)
	}
	ask := func(question Question) (Answer, error) {
		if prompt != nil {
			question.Terminal = prompt
		}
		question.Text, intro = strings.TrimSpace(intro+question.Text), ""
		return s.ask(ctx, question)
	}
	var answer Answer
	if c.Err == nil {
		answer, c.Err = s.reviewChange(ctx, c, ask)
	}
	if c.Err != nil {
		answer, _ = ask(Question{Kind: Retry, Text: safetext.Redact(c.Err.Error())})
	}
	switch {
	case prompt != nil && prompt.Interrupted != nil:
		return func() (int, error) { return 128 + int(prompt.Interrupted.(syscall.Signal)), nil }
	case answer == CheckAgain:
		return nil
	}
	return s.endFor(c)
}

func (s *supervisor) endFor(c change) ending {
	return func() (int, error) {
		if c.Err == nil {
			return 0, s.refuse(c.Report, "ended "+s.name+", since its workspace changed")
		}
		s.logBlock(c.report, "ended "+s.name+", since no decision could be made")
		return 0, fmt.Errorf("ended %s, since no decision could be made: %w", s.name, c.Err)
	}
}

// pendingBreach waits a moment, as news of what happened while we were suspended may still be on its way.
func (s *supervisor) pendingBreach() ending {
	for s.breaches != nil {
		select {
		case breach := <-s.breaches:
			if end := s.onBreach(breach); end != nil {
				return end
			}
		case <-time.After(50 * time.Millisecond):
			return nil
		}
	}
	return nil
}

func (s *supervisor) onBreach(breach seal.Breach) ending {
	if !breach.Exposed {
		s.notify(breach.Path + " was replaced from outside the seal; from then on it is watched, but not read-only")
		return nil
	}
	return func() (int, error) {
		reason := "ended " + s.name + ", since " + safetext.Line(breach.Path) + " was replaced, and the seal no longer covers it"
		s.logBlock(s.workspaces[0].report, reason)
		return 0, &StoppedError{Reason: reason + "; look at it, then start again"}
	}
}

// lookBack tells of a change that the agent made too late for the watcher.
func (s *supervisor) lookBack(ctx context.Context) {
	s.stopWatching()
	for _, w := range s.workspaces {
		report, err := trust.Check(ctx, w.dir, w.sinceStart())
		switch {
		case err != nil:
			s.notify(safetext.Redact(err.Error()))
		case report.Allowed():
			s.notify(report.Notices...)
		default:
			s.Notify(Notice{Text: s.name + " has exited, and its workspace has changed", Report: report})
		}
	}
}
