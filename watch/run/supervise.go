//go:build linux || darwin

package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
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
	// latest holds each workspace's newest event, which is ErrLate while there is none.
	latest map[*workspace]change
	// paused is nil while the agent runs.
	paused *pause
	// signalled is set once this process has been asked to end.
	signalled bool
	// denied delivers a list's denial of something that the agent was started with.
	denied chan error
}

type change struct {
	*workspace
	watch.Event
}

func (c change) isLate() bool { return errors.Is(c.Err, checking.ErrLate) }

func (c change) notices() []string { return append(slices.Clip(c.Report.Notices), c.Notice) }

// unsettled returns the first workspace whose newest event does not allow.
func (s *supervisor) unsettled() (change, bool) {
	for _, w := range s.workspaces {
		if c := s.latest[w]; !c.Report.Allowed() {
			return c, true
		}
	}
	return change{}, false
}

// start runs the agent to its end.
func (r *session) start(ctx context.Context, program string) (int, error) {
	argv, env, release := r.command()
	defer release()
	defer r.releasePins()
	env, err := r.holdToPins(ctx, env)
	if err == nil {
		argv, env, err = r.wrap(argv, env)
	}
	if err != nil {
		return 0, err
	}
	s := &supervisor{session: r}
	// Watching begins first, so that no change falls between the decision and the start.
	s.watch(ctx)
	defer func() { s.stopWatching() }()
	for c, found := s.unsettled(); found; c, found = s.unsettled() {
		switch {
		case c.isLate():
			select {
			case next := <-s.changes:
				s.latest[next.workspace] = next
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		case c.Err != nil:
			return 0, c.Err
		default:
			return 0, r.refuse(c.Report, "did not start "+r.name+", since the workspace changed after it was checked")
		}
	}
	for _, w := range s.workspaces {
		r.notify(s.latest[w].notices()...)
	}
	if err := s.spawn(program, argv, env); err != nil {
		return 0, err
	}
	r.logLaunch()
	defer s.followLists(ctx)()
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

// followLists keeps the allowlists fresh, and holds the agent to them, until stop is called.
func (s *supervisor) followLists(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	s.denied = make(chan error, 1)
	go s.guard.KeepFresh(ctx)
	go s.guard.Watch(ctx, s.launches(), func(err error) { s.denied <- err })
	return stop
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

// startWatching is replaced by tests, which have no other way to make a decision slow.
var startWatching = watch.Start

// watch starts a watcher for each workspace in place of any earlier one.
func (s *supervisor) watch(ctx context.Context) {
	if s.stopWatching != nil {
		s.stopWatching()
	}
	ctx, s.stopWatching = context.WithCancel(ctx)
	changes := make(chan change)
	s.changes, s.latest = changes, map[*workspace]change{}
	for _, w := range s.workspaces {
		s.latest[w] = change{w, watch.Event{Err: checking.ErrLate}}
		options := w.sinceStart()
		internal := checking.Copy(options.Internal)
		options.Internal, internal.LateAfter = &internal, quietWait
		events := startWatching(ctx, w.dir, options)
		go func() {
			for event := range events {
				select {
				case changes <- w.changeOf(event):
				case <-ctx.Done():
				}
			}
		}()
	}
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
			s.signalled = s.signalled || process.IsFatal(received)
			switch s.job.Handle(received) {
			case process.Exited:
				return nil
			case process.Suspended:
				s.job.Suspend(s.sealed())
				// The user may have switched branches meanwhile.
				s.pause()
				s.paused.brief = true
				s.watch(ctx)
				end = s.settle(ctx)
			case process.Running:
			}
		case err := <-s.denied:
			end = func() (int, error) { return 0, fmt.Errorf("ended %s, since %w", s.name, err) }
		case breach := <-s.breaches:
			end = s.onBreach(breach)
		case c := <-s.changes:
			s.latest[c.workspace] = c
			end = s.settle(ctx)
		case <-ctx.Done():
			end = func() (int, error) { return 0, ctx.Err() }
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

func (s *supervisor) endFor(c change) ending {
	return func() (int, error) {
		if c.Err == nil && c.Report.Decision == trust.Deny {
			return 0, s.refuse(c.Report, "ended "+s.name+", since its config is now denied")
		} else if c.Err == nil {
			return 0, s.refuse(c.Report, "ended "+s.name+", since "+c.subject()+" changed")
		} else if errors.Is(c.Err, trust.ErrVerification) {
			s.logBlock(c.report, "ended "+s.name+", since a plugin failed verification")
			return 0, fmt.Errorf("ended %s, since %w", s.name, c.Err)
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
	// Whoever asked this process to end should not have to wait for a slow decision.
	var giveUp <-chan time.Time
	if s.signalled {
		giveUp = time.After(quietWait)
	}
	for _, w := range s.workspaces {
		done := make(chan watch.Event, 1)
		go func() {
			report, err := trust.Check(ctx, w.dir, w.sinceStart())
			done <- watch.Event{Report: report, Err: err}
		}()
		var last watch.Event
		select {
		case last = <-done:
		case <-giveUp:
			return
		}
		report, err := last.Report, last.Err
		switch {
		case err != nil:
			s.notify(safetext.Redact(err.Error()))
		case report.Allowed():
			if len(report.Notices) == 0 || s.signalled || !s.offerSavedAnswers(ctx, w) {
				s.notify(report.Notices...)
			}
		default:
			s.Notify(Notice{Text: s.name + " has exited, and " + w.subject() + " has changed", Report: report})
		}
	}
}
