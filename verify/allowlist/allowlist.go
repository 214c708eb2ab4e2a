// Package allowlist applies the signed allowlists that a user or a machine follows. It works offline.
//
// trust.Check applies them by itself. To ask about one package or URL, start with [Load], [Ask] and
// [Lists.Judge]. To follow a list and keep it fresh, use package fetch; to publish one, package publish.
//
// No list can lift what another denies. What cannot be told apart from a denied thing is denied, and only what
// surely matches an allow entry is listed. A list whose stored copy is missing or altered is an error, never
// an empty list.
package allowlist

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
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

// Header is what a list says about itself: its Name, Serial, Expires, Mode, Covers and Contact, and the numbers
// of its entries, Allows and Denies.
type Header = liststore.Header

// Lists are all the lists that a user follows, the system's first. They are not safe for concurrent use.
type Lists []list

type list struct {
	current *matcher
	// ahead is the user's own later sync of a system list, or nil. It can only add denials.
	ahead *matcher
}

// matcher holds subjects against one version of a list.
type matcher struct {
	*liststore.Index
	// searched holds the denied members of each pin's tree.
	searched map[*lockfile.Pin][]match.Package
}

func newMatcher(stored *liststore.List) *matcher {
	if stored == nil {
		return nil
	}
	return &matcher{Index: stored.Index, searched: map[*lockfile.Pin][]match.Package{}}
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
		lists = append(lists, list{newMatcher(stored), newMatcher(stored.Ahead)})
	}
	return lists, nil
}

// Notices are the warnings that go with every decision.
func (ls Lists) Notices(now time.Time) []string {
	var notices []string
	for _, list := range ls {
		if x := list.current; x.Expired(now) {
			notices = append(notices, fmt.Sprintf(
				"allowlist %q expired on %s: it still denies, and pre-approves nothing; run `trust allowlist sync`",
				x.Name, x.Expires.UTC().Format(time.DateOnly)))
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
	Signers        []string  `json:"signers"`
	Issuer         string    `json:"issuer,omitempty"`
	RefreshSeconds int64     `json:"refreshSeconds"`
	Synced         time.Time `json:"synced,omitzero"`
	// Due means that it is time to ask the source again.
	Due bool `json:"due"`
	// UserSerial is that of the user's own later copy of a system list.
	UserSerial int64 `json:"userSerial,omitempty"`
	// Status is "current", "stale", "expired" or "broken". Problem says why a list is broken.
	Status  string `json:"status"`
	Problem string `json:"problem,omitempty"`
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
	sub, newest := stored.Subscription, stored.Newest()
	row := Subscription{
		Header: Header{Name: sub.Name, Serial: sub.Serial}, System: stored.Scope.System(), Source: safetext.Redact(sub.Source),
		Signers: sub.Signer.Names(), Issuer: sub.Signer.Issuer, RefreshSeconds: sub.RefreshSeconds,
		Synced: newest.Synced, Due: stored.Stale(now), Status: "current",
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
	case row.Expired(now):
		row.Status = "expired"
	case now.Sub(newest.Synced) >= sub.Refresh():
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
	return nil
}
