package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/internal/liststore"
)

// dueTimeout is short, since somebody may be waiting for an agent to start.
const dueTimeout = 10 * time.Second

// SyncOptions choose the allowlists to sync. The zero value means all that the user follows.
type SyncOptions struct {
	Names []string
	// OnlyDue leaves out the lists whose refresh period has not passed, and gives up sooner.
	OnlyDue bool
	// Internal is for this module's own commands. Other programs leave it out.
	Internal userdir.Dirs
}

// SyncLists fetches and verifies the allowlists that the user follows. It returns those that are up to date
// now, and an error that names each of the others. For those, the last good list stays in force.
func SyncLists(ctx context.Context, options SyncOptions) ([]SyncedList, error) {
	dirs, err := options.Internal.OrCurrent()
	if err != nil {
		return nil, fault.New(fault.Settings, "%w", err)
	}
	lists, err := options.choose(dirs)
	if err != nil {
		return nil, err
	}
	if options.OnlyDue {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dueTimeout)
		defer cancel()
	}
	results, failures := make([]SyncedList, len(lists)), make([]error, len(lists))
	var group sync.WaitGroup
	for i, list := range lists {
		group.Go(func() { results[i], failures[i] = syncList(ctx, dirs, list) })
	}
	group.Wait()
	good, code := []SyncedList{}, fault.Other
	for i, list := range lists {
		if logSync(dirs, list, results[i], failures[i]); failures[i] == nil {
			good = append(good, results[i])
			continue
		}
		if code != fault.Verification {
			code = fault.CodeOf(failures[i])
		}
		outcome := "allows nothing until it is synced"
		if list.Problem() == nil {
			outcome = fmt.Sprintf("stays at serial %d", list.Newest().Serial)
		}
		failures[i] = fmt.Errorf("allowlist %q %s: %w", results[i].Name, outcome, failures[i])
	}
	if failure := errors.Join(failures...); failure != nil {
		return good, fault.New(code, "%w", failure)
	}
	return good, nil
}

func (o SyncOptions) choose(dirs userdir.Dirs) ([]*liststore.List, error) {
	lists, err := liststore.Survey(dirs)
	if err != nil {
		return nil, err
	}
	for _, name := range o.Names {
		if !slices.ContainsFunc(lists, func(l *liststore.List) bool { return l.Subscription.Name == name }) {
			return nil, fault.New(fault.Usage, "you follow no list named %q; see `trust allowlist list`", name)
		}
	}
	return slices.DeleteFunc(lists, func(l *liststore.List) bool {
		return len(o.Names) > 0 && !slices.Contains(o.Names, l.Subscription.Name) || o.OnlyDue && !l.Stale(time.Now())
	}), nil
}

// SyncedList is the result of one good sync.
type SyncedList struct {
	Name    string `json:"name"`
	System  bool   `json:"system"`
	Serial  int64  `json:"serial"`
	Updated bool   `json:"updated"`
	// UserCopy means that the user could not write the system's copy, so only new denials apply.
	UserCopy bool `json:"userCopy"`
	// NewSigner is the announced key that has signed for the first time. The signer before it no longer counts.
	NewSigner string `json:"newSigner,omitempty"`
}

// syncList brings one list up to date. After an error the last good list is still in force.
func syncList(ctx context.Context, dirs userdir.Dirs, list *liststore.List) (SyncedList, error) {
	result := SyncedList{Name: list.Subscription.Name, System: list.Scope.System()}
	if !list.Readable() {
		return result, fault.New(fault.Verification, "%w", list.Problem())
	}
	if list.Scope.System() {
		var err error
		if list, err = writableCopy(dirs, list); err != nil {
			return result, err
		}
		result.UserCopy = !list.Scope.System()
	}
	before := list.Subscription
	if list.Err != nil {
		before.ETag = ""
	}
	fetched, failure := fetchList(ctx, dirs, before)
	if failure == nil && fetched == nil && list.Index.Expired(time.Now()) {
		failure = expiredList(before.Source, list.Index.Header)
	}

	// The network is not waited for under the lock, so the subscription may have moved on.
	unlock, err := list.Scope.Lock()
	if err != nil {
		return result, cmp.Or(failure, fault.New(fault.State, "cannot store the list: %w", err))
	}
	defer unlock()
	sub, err := list.Scope.Read(before.Name)
	sameKeys := sub.Signer.Equal(before.Signer) && (fetched == nil || !fetched.byNextKey || slices.Equal(sub.NextKeys, before.NextKeys))
	if err == nil && !sameKeys && fetched != nil && fetched.sha256 == sub.ListSHA256 {
		result.Serial = sub.Serial // another sync has stored this very list
		return result, nil
	}
	if err != nil || sub.Source != before.Source || !sameKeys {
		return result, fault.New(fault.State, "the subscription changed during the sync; sync again")
	}
	if failure == nil && fetched != nil {
		failure = fetched.succeeds(sub, sub.Source)
	}
	switch {
	case failure != nil:
		_ = list.Scope.Write(failedNow(sub, failure), nil) // the caller hears of the failure either way
		return result, failure
	case fetched == nil:
		result.Serial = sub.Serial
		return result, list.Scope.Write(syncedNow(sub), nil)
	}
	if fetched.byNextKey {
		result.NewSigner = fetched.SignedBy
	}
	result.Serial, result.Updated = fetched.Serial, fetched.Serial != sub.Serial || list.Err != nil
	return result, fetched.store(list.Scope, sub)
}

func failedNow(sub liststore.Subscription, failure error) liststore.Subscription {
	const maxCause = 1 << 10
	cause := safetext.Redact(failure.Error())
	cause = cause[:min(len(cause), maxCause)]
	if sub.Failed, sub.Unreachable = time.Now().UTC(), cause; fault.CodeOf(failure) == fault.Verification {
		sub.Unreachable, sub.Refusal = "", cause
	}
	return sub
}

// logSync records the result. A sync takes effect even if the log cannot be written.
func logSync(dirs userdir.Dirs, list *liststore.List, result SyncedList, failure error) {
	entry := auditlog.Entry{Event: "sync", List: result.Name, Serial: result.Serial, Detail: "unchanged"}
	switch {
	case failure != nil:
		if entry.Serial, entry.Detail, entry.Reason = list.Newest().Serial, "failed", failure.Error(); errors.Is(failure, fault.Verification) {
			entry.Detail = "refused"
		}
		_ = auditlog.AppendFolded(dirs, entry)
		return
	case !result.Updated && result.NewSigner == "" && list.LastTry().Failed.IsZero():
		_ = auditlog.AppendFolded(dirs, entry)
		return
	case result.NewSigner != "":
		entry.Detail, entry.Reason = "updated", "now signed by "+result.NewSigner
	case result.Updated:
		entry.Detail = "updated"
	}
	_ = auditlog.Append(dirs, entry)
}

// writableCopy returns a system list itself for the administrator, and the user's own copy for anyone else.
func writableCopy(dirs userdir.Dirs, list *liststore.List) (*liststore.List, error) {
	ahead, name := liststore.AheadScope(dirs), list.Subscription.Name
	if unlock, err := list.Scope.Lock(); err == nil {
		unlock()
		if list.Ahead == nil {
			return list, nil
		}
		return list, ahead.Unsubscribe(name)
	}
	if list.Err != nil {
		return nil, fault.New(fault.Verification, "%w", list.Problem())
	}
	if list.Ahead != nil && list.Ahead.Readable() {
		return list.Ahead, nil
	}
	unlock, err := ahead.Lock()
	if err != nil {
		return nil, fault.New(fault.State, "cannot store the list: %w", err)
	}
	defer unlock()
	return &liststore.List{Subscription: list.Subscription, Scope: ahead, Index: list.Index}, ahead.Write(list.Subscription, list.Index.Bytes())
}
