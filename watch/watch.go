package watch

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
)

const (
	// A save is several events. Deciding waits for a quiet spell, but not for long.
	quietSpell  = 8 * time.Millisecond
	longestWait = 40 * time.Millisecond
	// Polling rests for pollFactor times as long as a decision took, within these bounds.
	pollFactor   = 5
	shortestPoll = 250 * time.Millisecond
	longestPoll  = 5 * time.Second
)

// Event is the state of the workspace. It has either a Report or an Err, and an Err is a refusal.
type Event struct {
	Report *trust.Report
	Err    error
	// Notice is set on every event from the moment that the watcher has to poll, and says why.
	Notice string
}

// Start watches the workspace of dir until ctx ends, and then closes the channel.
//
// The first event is the decision at the time when all watches are in place. Another follows whenever
// the decision, the digest, the pending items, the notices or the error change. A reader that falls
// behind gets only the newest. A turn from allow to a refusal that may stem from a half-written file is
// held back for up to a second.
//
// If options.Since is nil, each decision is that of [trust.Check], except that a restriction which held at
// the first allow cannot be dropped without review.
func Start(ctx context.Context, dir string, options trust.Options) <-chan Event {
	return start(ctx, dir, options, newFiles)
}

func start(ctx context.Context, dir string, options trust.Options, open func(tree string) *files) <-chan Event {
	w := &watcher{options: options, out: make(chan Event, 1)}
	internal := checking.Copy(options.Internal)
	if w.options.Internal = &internal; options.Since == nil {
		internal.Session = &checking.Session{Strict: true}
	}
	go func() {
		defer close(w.out)
		absolute, err := filepath.Abs(dir)
		if err != nil {
			w.send(Event{Err: err})
			return
		}
		w.dir = userdir.Canonical(absolute)
		w.files = open(w.dir)
		defer w.files.close()
		w.run(ctx)
	}()
	return w.out
}

type watcher struct {
	dir     string
	options trust.Options
	files   *files
	out     chan Event
	// latest is the newest result, and sent the newest that the reader was given.
	latest, sent Event
	// rest is the time until the next poll.
	rest time.Duration
}

func (w *watcher) run(ctx context.Context) {
	// A folder that was read before it was watched has to be read again.
	const firstTries = 5
	stale := true
	for try := 0; stale && try < firstTries; try++ {
		stale = w.decide(ctx, nil)
	}
	if ctx.Err() != nil {
		return
	}
	w.send(w.latest)

	// unsettled is when the change began that the reader has not yet heard of.
	var unsettled time.Time
	for ctx.Err() == nil {
		if !stale {
			stale = w.wait(ctx, !unsettled.IsZero())
		}
		if unsettled.IsZero() {
			unsettled = time.Now()
		}
		if stale {
			for end := time.Now().Add(longestWait); time.Now().Before(end) && w.files.changed(ctx, quietSpell); {
			}
			var late <-chan time.Time
			if limit := w.options.Internal.LateAfter; limit > 0 && w.sent.Report.Allowed() {
				late = time.After(limit - time.Since(unsettled))
			}
			stale = w.decide(ctx, late)
			if ctx.Err() != nil {
				return
			}
		}
		if w.sent.Report.Allowed() && !w.latest.Report.Allowed() {
			patience := patienceFor(w.sent.Report, w.latest.Report)
			// Files that changed during the decision may have shown it a state that never existed.
			if w.files.changed(ctx, time.Millisecond) {
				stale, patience = true, partialPatience
			}
			if time.Since(unsettled) < patience {
				continue
			}
		}
		if key(w.latest) != key(w.sent) {
			w.send(w.latest)
		}
		unsettled = time.Time{}
	}
}

// wait blocks until there is something to do, and reports whether that is to decide anew.
func (w *watcher) wait(ctx context.Context, holding bool) bool {
	switch {
	// After an error, nothing says which files would put it right.
	case w.files.pollReason != "" || w.latest.Err != nil:
		w.files.changed(ctx, w.rest)
		return true
	case holding:
		return w.files.changed(ctx, quietSpell)
	}
	return w.files.changed(ctx, forever)
}

// decide checks the workspace, and reports whether that read from places which were not being watched.
// However long the check takes, it returns when ctx ends, and tells the reader when late fires.
func (w *watcher) decide(ctx context.Context, late <-chan time.Time) (stale bool) {
	began := time.Now()
	// A check that is left behind must share nothing with the watcher.
	options, internal, search := w.options, *w.options.Internal, w.files.search
	options.Internal, internal.Search = &internal, &search
	done := make(chan Event, 1)
	go func() {
		report, err := trust.Check(ctx, w.dir, options)
		done <- Event{Report: report, Err: err}
	}()
	for finished := false; !finished; {
		select {
		case <-ctx.Done():
			return false
		case <-late:
			w.send(Event{Err: checking.ErrLate})
		case w.latest = <-done:
			finished = true
		}
	}
	w.files.search = search
	w.rest = min(max(pollFactor*time.Since(began), shortestPoll), longestPoll)
	if w.latest.Err == nil {
		// The settings file may be a link into a folder of dotfiles.
		dirs, _ := w.options.Internal.Dirs.OrCurrent()
		stale = w.files.follow(w.latest.Report, append(w.manifestFiles(), settings.Path(dirs))...)
	}
	if w.files.pollReason != "" {
		w.latest.Notice = "polling, so changes show later: " + w.files.pollReason
	}
	return stale
}

// manifestFiles returns the third parties' manifests. If one has just become unreadable, the next decision says so.
func (w *watcher) manifestFiles() (paths []string) {
	known, _ := agents.Load(agents.Options{Files: w.options.Manifests, Internal: w.options.Internal})
	for _, m := range known {
		if m.File != "" {
			paths = append(paths, m.File)
		}
	}
	return paths
}

// send never blocks: a reader that is busy with one change must not blind the watcher to the next.
func (w *watcher) send(event Event) {
	w.sent = event
	select {
	case <-w.out:
	default:
	}
	w.out <- event
}

// key is equal for two events between which the reader has nothing to learn.
func key(event Event) string {
	if event.Err != nil {
		return fmt.Sprintf("%q %q", event.Notice, event.Err)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%q %s %s %q", event.Notice, event.Report.Decision, event.Report.Digest, event.Report.Notices)
	for _, item := range event.Report.Items {
		if item.Pending() {
			fmt.Fprintf(&text, " %q %s", item.ID, item.Status)
		}
	}
	return text.String()
}
