package liststore

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/userdir"
)

// List is a subscription with its cached list.
type List struct {
	Subscription Subscription
	Scope        Scope
	// Index is nil exactly when Err is set.
	Index *Index
	Err   error
	// Ahead is the user's own later sync of a system list. It can only add denials.
	Ahead *List
}

// Survey returns the lists, also those that are broken. The system's come first.
func Survey(dirs userdir.Dirs) ([]*List, error) {
	var lists []*List
	for _, scope := range []Scope{SystemScope(dirs), UserScope(dirs)} {
		names, err := scope.Names()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			list := scope.Load(name)
			if list == nil {
				continue
			}
			if scope.System() {
				if ahead := AheadScope(dirs).Load(name); ahead != nil && ahead.follows(list) {
					list.Ahead = ahead
				}
			}
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// follows reports whether l is a copy of the system list that the system has not overtaken.
func (l *List) follows(system *List) bool {
	own, base := l.Subscription, system.Subscription
	sameSigner := own.Signer.Equal(base.Signer) || own.Replaced(base.Signer)
	return !l.Readable() || own.Source == base.Source && sameSigner && own.Serial >= base.Serial
}

// Load returns one list, or nil if the scope has no such subscription.
func (s Scope) Load(name string) *List {
	list := &List{Scope: s}
	for {
		sub, err := s.Read(name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !s.has(name):
			return nil
		case err != nil:
			return &List{Scope: s, Subscription: Subscription{Name: name}, Err: err}
		case sub.IndexSHA256 == list.Subscription.IndexSHA256:
			return list
		}
		list.Subscription = sub
		if list.Index, list.Err = s.Open(sub); list.Err == nil {
			return list
		}
		// A sync may have replaced the index since the record was read, so read it again.
	}
}

// Readable reports whether the subscription itself could be read, whatever became of its cache.
func (l *List) Readable() bool { return l.Subscription.Source != "" }

// Newest returns the record of the latest sync, which for a system list may be the user's own.
func (l *List) Newest() Subscription {
	if l.Ahead != nil && l.Ahead.Subscription.Synced.After(l.Subscription.Synced) {
		return l.Ahead.Subscription
	}
	return l.Subscription
}

// Problem says why the list cannot be applied, and what to do about it.
func (l *List) Problem() error {
	who, flag := "", ""
	if l.Scope.System() {
		who, flag = "as the administrator, ", " --system"
	}
	switch {
	case !l.Readable():
		return fmt.Errorf("%w; %srun `trust allowlist remove%s %s` and add the list again", l.Err, who, flag, l.Subscription.Name)
	case l.Err != nil:
		return fmt.Errorf("%w; %srun `trust allowlist sync`", l.Err, who)
	case l.Ahead != nil && l.Ahead.Err != nil:
		return fmt.Errorf("%w; run `trust allowlist sync`", l.Ahead.Err)
	}
	return nil
}

// Stale reports whether it is time to ask the source again.
func (l *List) Stale(now time.Time) bool {
	if l.Problem() != nil {
		return true
	}
	sub := l.Subscription
	if within(sub.Synced, now, l.Period()) && !l.Index.Expired(now) {
		return false
	}
	// Only a sync ends the refusals, so that is worth a wait.
	if l.Overdue(now) {
		return true
	}
	return !within(sub.Failed, now, min(l.Period(), retryAfter)) && (l.Ahead == nil || l.Scope.Writable() || l.Ahead.Stale(now))
}

// Period is how long a sync lasts. It leaves time for more tries before the list's max_age has passed.
func (l *List) Period() time.Duration {
	if l.Index != nil && l.Index.MaxAgeSeconds > 0 {
		return min(l.Subscription.Refresh(), l.Index.MaxAge()/2)
	}
	return l.Subscription.Refresh()
}

// NextSync is when the period of the last sync ends, or the pause after the last failure.
func (l *List) NextSync() time.Time {
	last := l.LastTry()
	if last.Failed.IsZero() {
		return last.Synced.Add(l.Period())
	}
	return last.Failed.Add(min(l.Period(), retryAfter))
}

// Overdue reports whether the last good sync is older than the list's max_age. The user's own sync of a system
// list does not count, since the user could write its time. Nor does a sync that the clock has not reached.
func (l *List) Overdue(now time.Time) bool {
	const clockSkew = 5 * time.Minute
	synced := l.Subscription.Synced
	return l.Index.MaxAgeSeconds > 0 && (!inputs.Reached(now, synced.Add(-clockSkew)) || inputs.Reached(now, synced.Add(l.Index.MaxAge())))
}

// LastTry returns the record of the latest attempt to sync, good or not.
func (l *List) LastTry() Subscription {
	if l.Ahead != nil && l.Ahead.Subscription.Tried().After(l.Subscription.Tried()) {
		return l.Ahead.Subscription
	}
	return l.Subscription
}

// Tried is when the source was last asked.
func (s Subscription) Tried() time.Time {
	if s.Failed.After(s.Synced) {
		return s.Failed
	}
	return s.Synced
}
