package allowlist

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/publishers"
)

// Options say whose lists are meant. The zero value means those of the user that the environment names.
type Options struct {
	// Internal is for this module's own commands. Other programs leave it out.
	Internal userdir.Dirs
}

func (o Options) dirs() (userdir.Dirs, error) {
	dirs, err := o.Internal.OrCurrent()
	if err != nil {
		return dirs, fault.New(fault.Settings, "%w", err)
	}
	return dirs, nil
}

func (o Options) survey() ([]*liststore.List, error) {
	dirs, err := o.dirs()
	if err != nil {
		return nil, err
	}
	return liststore.Survey(dirs)
}

// Header is what a list says about itself: its Name, Serial, Expires, Mode, Covers, Contact, MaxAgeSeconds
// and Require, and the numbers of its entries, Allows and Denies.
type Header = liststore.Header

// Lists are all the lists that a user follows, the system's first. They are not safe for concurrent use.
type Lists []list

type list struct {
	current *matcher
	// ahead is the user's own later sync of a system list, or nil. It can only add denials.
	ahead *matcher
}

// Load returns the lists, or an error if any of them cannot be applied.
func Load(options Options) (Lists, error) {
	all, err := options.survey()
	if err != nil {
		return nil, err
	}
	var lists Lists
	for _, stored := range all {
		if err := stored.Problem(); err != nil {
			return nil, fault.New(fault.Verification, "allowlist %q cannot be applied, so nothing is allowed: %w",
				stored.Subscription.Name, err)
		}
		groups := stored.Subscription.Groups
		lists = append(lists, list{newMatcher(stored, groups), newMatcher(stored.Ahead, groups)})
	}
	return lists, nil
}

// Notices are the warnings that go with every decision.
func (ls Lists) Notices(now time.Time) []string {
	var notices []string
	for _, list := range ls {
		x := list.current
		if x.Expired(now) {
			notices = append(notices, fmt.Sprintf(
				"allowlist %q expired on %s: it still denies, and pre-approves nothing; run `trust allowlist sync`",
				x.Name, x.Expires.UTC().Format(time.DateOnly)))
		}
		if x.stored.Overdue(now) {
			notices = append(notices, fmt.Sprintf("allowlist %q is overdue: %s", x.Name, x.overdue()))
		}
		if last := x.stored.LastTry(); last.Refusal != "" {
			notices = append(notices, fmt.Sprintf("allowlist %q CANNOT BE UPDATED, and stays at serial %d: %s", x.Name, last.Serial, last.Refusal))
		}
	}
	return notices
}

// Folders are the folders in which a change can alter what the lists say. Some may not exist yet.
func Folders(options Options) []string {
	dirs, err := options.dirs()
	if err != nil {
		return nil
	}
	return liststore.Folders(dirs)
}

// Subscription describes a list that is followed.
type Subscription struct {
	Header
	// System means that the whole machine follows it.
	System bool   `json:"system"`
	Source string `json:"source"`
	// Signers are identities, or the fingerprints of keys.
	Signers []string `json:"signers"`
	Issuer  string   `json:"issuer,omitempty"`
	// NextSigners are the keys that the list has announced.
	NextSigners    []string  `json:"nextSigners,omitempty"`
	Groups         []string  `json:"groups,omitempty"`
	RefreshSeconds int64     `json:"refreshSeconds"`
	Synced         time.Time `json:"synced,omitzero"`
	// Due means that it is time to ask the source again.
	Due bool `json:"due"`
	// NextSync is when a process that keeps running asks the source again.
	NextSync time.Time `json:"nextSync,omitzero"`
	// UserSerial is that of the user's own later copy of a system list.
	UserSerial int64 `json:"userSerial,omitempty"`
	// Failed is when the last sync failed, unless one has worked since. Unreachable says why it got no answer.
	// Refusal says why the last list that the source gave was refused.
	Failed      time.Time `json:"failed,omitzero"`
	Unreachable string    `json:"unreachable,omitempty"`
	Refusal     string    `json:"refusal,omitempty"`
	// Status is "current", "stale", "refused", "expired", "overdue" or "broken". Problem explains the last two.
	Status  string `json:"status"`
	Problem string `json:"problem,omitempty"`
}

// Troubles says in sentences what keeps the list from being current.
func (s Subscription) Troubles() []string {
	var troubles []string
	for _, trouble := range [][2]string{
		{"it is " + s.Status + ": ", s.Problem}, {"it cannot be updated: ", s.Refusal}, {"the last sync failed: ", s.Unreachable},
	} {
		if trouble[1] != "" {
			troubles = append(troubles, trouble[0]+trouble[1])
		}
	}
	return troubles
}

// Subscriptions describes each list that the user follows, also one that cannot be applied.
func Subscriptions(options Options) ([]Subscription, error) {
	all, err := options.survey()
	rows := []Subscription{}
	for _, stored := range all {
		rows = append(rows, describe(stored, time.Now())) //nolint:forbidigo // no decision rests on it
	}
	return rows, err
}

func describe(stored *liststore.List, now time.Time) Subscription {
	sub, newest, last := stored.Subscription, stored.Newest(), stored.LastTry()
	row := Subscription{
		Header: Header{Name: sub.Name, Serial: sub.Serial}, System: stored.Scope.System(), Source: safetext.Redact(sub.Source),
		Signers: sub.Signer.Names(), Issuer: sub.Signer.Issuer, RefreshSeconds: sub.RefreshSeconds,
		Synced: newest.Synced, Due: stored.Stale(now), Status: "current",
		NextSigners: liststore.Signer{Keys: sub.NextKeys}.Names(), Groups: sub.Groups,
		Failed: last.Failed, Unreachable: last.Unreachable, Refusal: last.Refusal, NextSync: stored.NextSync(),
	}
	if stored.Index != nil {
		row.Header = stored.Index.Header
	}
	if newest.Serial > sub.Serial {
		row.UserSerial = newest.Serial
	}
	switch problem := stored.Problem(); {
	case problem != nil:
		row.Status, row.Problem = "broken", problem.Error()
	case stored.Overdue(now):
		row.Status, row.Problem = "overdue", newMatcher(stored, nil).overdue()
	case row.Expired(now):
		row.Status = "expired"
	case row.Refusal != "":
		row.Status = "refused"
	case now.Sub(newest.Synced) >= stored.Period():
		row.Status = "stale"
	}
	return row
}

// Unfollow ends the user's subscription to a list, or with system set the machine's.
func Unfollow(name string, system bool, options Options) error {
	dirs, err := options.dirs()
	if err != nil {
		return err
	}
	scope := liststore.UserScope(dirs)
	if system {
		scope = liststore.SystemScope(dirs)
	}
	err = scope.Unsubscribe(name)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && liststore.ValidName(name) && liststore.SystemScope(dirs).Load(name) != nil,
		system && errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Usage, "%q is followed by the whole machine; only the administrator can remove it, with --system", name)
	case missing:
		return fault.New(fault.Usage, "there is no such subscription as %q; see `trust allowlist list`", name)
	case err != nil:
		return fault.New(fault.State, "cannot remove %q: %w", name, err)
	}
	return auditlog.Append(dirs, auditlog.Entry{Event: "unfollow", List: name})
}

// VerifiedPublisher returns who this machine found to have published a pin's very content, or the zero value. A pin
// from trust.lock names no publisher itself, since a repository could claim any.
func VerifiedPublisher(pin lockfile.Pin, options Options) lockfile.Publisher {
	dirs, err := options.dirs()
	if err != nil {
		return lockfile.Publisher{}
	}
	return publishers.Verified(dirs, pin)
}
