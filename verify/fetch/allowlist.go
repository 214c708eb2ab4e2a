package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/feed"
	"github.com/trustgate/trustgate/verify/internal/listfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/signed"
)

const defaultRefresh = 6 * time.Hour

// ListRequest names an allowlist, and who must have signed it.
type ListRequest struct {
	// Source is a path, an https:// URL or oci://REGISTRY/REPOSITORY[:TAG].
	Source string
	// Keys are public keys in PEM. Without them, Identity and Issuer name a keyless signer.
	Keys             []string
	Identity, Issuer string
	// TrustedRoot is the JSON of a private Sigstore's trusted root. The default is the public one.
	TrustedRoot string
	// MinSerial refuses an older list.
	MinSerial int64
	// System follows the list for every user of the machine. It needs the administrator.
	System bool
	// Groups are those that this machine belongs to. Nil keeps those that the subscription already has.
	Groups []string
	// Refresh is nil for the period that the subscription already has, or for six hours.
	Refresh *time.Duration
	// Internal is for this module's own commands. Other programs leave it out.
	Internal userdir.Dirs
}

func (r ListRequest) signer() liststore.Signer {
	return liststore.Signer{Keys: r.Keys, Identity: r.Identity, Issuer: r.Issuer, TrustedRoot: r.TrustedRoot}
}

// VerifiedList is an allowlist whose signature, format and expiry are right.
type VerifiedList struct {
	allowlist.Header
	// Source is the request's, with a path made absolute.
	Source string
	// SignedBy is the identity, or the fingerprint of the key.
	SignedBy string
}

// fetchedList is a verified list with all that storing it needs.
type fetchedList struct {
	VerifiedList
	file         *listfile.List
	sha256, etag string
	// byNextKey means that a key which the list before it announced has signed it.
	byNextKey bool
}

// VerifyList fetches and checks an allowlist, and stores nothing.
func VerifyList(ctx context.Context, request ListRequest) (VerifiedList, error) {
	if err := request.settle(); err != nil {
		return VerifiedList{}, err
	}
	fetched, err := request.fetch(ctx, liststore.Subscription{Source: request.Source, Signer: request.signer()})
	if err != nil {
		return VerifiedList{}, err
	}
	return fetched.VerifiedList, nil
}

// settle checks the request, and fills in its folders and the whole path of its source.
func (r *ListRequest) settle() (err error) {
	if r.Internal, err = r.Internal.OrCurrent(); err != nil {
		return fault.New(fault.Settings, "%w", err)
	}
	for _, group := range r.Groups {
		if !liststore.ValidName(group) {
			return fault.New(fault.Usage, "the group %q must be 1 to 64 letters, digits, dots, hyphens or underscores", group)
		}
	}
	r.Source, err = feed.CanonicalSource(r.Source)
	return err
}

func (r ListRequest) fetch(ctx context.Context, sub liststore.Subscription) (*fetchedList, error) {
	fetched, err := fetchList(ctx, r.Internal, sub)
	if err == nil && fetched.Serial < r.MinSerial {
		return nil, feed.Refused("%s is refused: its serial %d is older than --min-serial %d", r.Source, fetched.Serial, r.MinSerial)
	}
	return fetched, err
}

// fetchList returns nil if the source still has the subscription's ETag.
func fetchList(ctx context.Context, dirs userdir.Dirs, sub liststore.Subscription) (*fetchedList, error) {
	source := sub.Source
	ctx, cancel := context.WithTimeout(ctx, feed.Timeout)
	defer cancel()
	d, err := feed.Fetch(ctx, source, sub.ETag)
	switch {
	case fault.CodeOf(err) == fault.Verification:
		return nil, fmt.Errorf("%s is refused: %w", source, err)
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("cannot fetch %s: it did not answer in time; try again later", source)
	case err != nil:
		return nil, fmt.Errorf("cannot fetch %s: %w", source, err)
	case d.Unchanged:
		return nil, nil
	}
	publisher, err := signed.Verify(ctx, d.List, d.Bundle, acceptedSigner(dirs, sub.Signer))
	byNextKey := false
	if errors.Is(err, signed.ErrInvalid) && len(sub.NextKeys) > 0 {
		next := liststore.Signer{Keys: sub.NextKeys, TrustedRoot: sub.Signer.TrustedRoot}
		if successor, nextErr := signed.Verify(ctx, d.List, d.Bundle, acceptedSigner(dirs, next)); nextErr == nil {
			publisher, err, byNextKey = successor, nil, true
		}
	}
	if errors.Is(err, signed.ErrInvalid) && sub.Name != "" {
		return nil, feed.Refused("%s is refused: %w; tell the list's publisher, and if this machine missed a change of key, "+
			"run `trust allowlist add` with the new one", source, err)
	} else if errors.Is(err, signed.ErrInvalid) {
		return nil, feed.Refused("%s is refused: %w; check the signer that you named, or tell the list's publisher", source, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot verify %s: %w", source, err)
	}
	list, err := listfile.Parse(source, d.List)
	if err != nil {
		return nil, feed.Refused("the list is signed, but refused: %w", err)
	}
	if list.Expired(time.Now()) {
		return nil, expiredList(source, list.Header)
	}
	return &fetchedList{VerifiedList{list.Header, source, publisher.Identity}, list, liststore.SHA256(d.List), d.ETag, byNextKey}, nil
}

func acceptedSigner(dirs userdir.Dirs, signer liststore.Signer) signed.Signer {
	accepted := signed.Signer{Keys: signer.Keys, Identity: signer.Identity, Issuer: signer.Issuer}
	if signer.TrustedRoot != "" {
		accepted.Root = func() ([]byte, error) { return []byte(signer.TrustedRoot), nil }
	} else if len(signer.Keys) == 0 {
		accepted.Root = signed.PublicRoot(dirs.SigstoreCache())
	}
	return accepted
}

func expiredList(source string, header liststore.Header) error {
	return feed.Refused("%s is refused: it expired at %s; its publisher must run `trust allowlist sign --bump --expires 90d`",
		source, header.Expires.Format(time.RFC3339))
}

// succeeds refuses a list that is not the subscription's own or a later one.
func (f *fetchedList) succeeds(sub liststore.Subscription, source string) error {
	switch {
	case f.Name != sub.Name:
		return feed.Refused("%s is refused: it is the list %q, not %q; tell the list's publisher", source, f.Name, sub.Name)
	case f.Serial < sub.Serial:
		return feed.Refused("%s is refused: its serial %d is older than %d, which is in force; to go back, publish the old entries under a higher serial",
			source, f.Serial, sub.Serial)
	case f.Serial == sub.Serial && f.sha256 != sub.ListSHA256:
		return feed.Refused("%s is refused: it differs from the list in force, under the same serial %d; its publisher must run `trust allowlist sign --bump`",
			source, f.Serial)
	}
	return nil
}

func (f *fetchedList) store(scope liststore.Scope, sub liststore.Subscription) error {
	index, err := f.file.Index()
	if err != nil {
		return err
	}
	if f.byNextKey {
		sub.Rotate()
	}
	sub.Name, sub.Serial, sub.ListSHA256, sub.ETag, sub.NextKeys = f.Name, f.Serial, f.sha256, f.etag, f.file.NextKeys
	return scope.Write(syncedNow(sub), index)
}

func syncedNow(sub liststore.Subscription) liststore.Subscription {
	sub.Synced, sub.Failed, sub.Unreachable, sub.Refusal = time.Now().UTC(), time.Time{}, "", ""
	return sub
}

// FollowList subscribes to an allowlist, so that every later decision applies it. For a list that is already
// followed it changes the source, the signer or the groups. The serial never goes back, and a signer that the
// list has retired does not come back: it stands for the one that replaced it.
func FollowList(ctx context.Context, request ListRequest) (VerifiedList, error) {
	if err := request.settle(); err != nil {
		return VerifiedList{}, err
	}
	scope := liststore.UserScope(request.Internal)
	if request.System {
		scope = liststore.SystemScope(request.Internal)
	}
	sub := request.subscription(scope)
	fetched, err := request.fetch(ctx, sub)
	if err == nil {
		err = request.subscribe(scope, sub, fetched)
	}
	if err != nil {
		return VerifiedList{}, err
	}
	// The list is in force even if the log cannot be written.
	_ = auditlog.Append(request.Internal, auditlog.Entry{
		Event: "follow", List: fetched.Name, Serial: fetched.Serial, Detail: "from " + request.Source + ", signed by " + fetched.SignedBy,
	})
	return fetched.VerifiedList, nil
}

// subscription is what the request asks for, with what this machine has learnt about the source's keys.
func (r ListRequest) subscription(scope liststore.Scope) liststore.Subscription {
	sub := liststore.Subscription{Source: r.Source, Signer: r.signer(), Groups: r.Groups}
	names, _ := scope.Names() // subscribe reports this
	for _, name := range names {
		old, err := scope.Read(name)
		if err != nil || old.Source != r.Source {
			continue
		}
		if sub.Retired = old.Retired; old.Replaced(sub.Signer) {
			sub.Signer = old.Signer
		}
		if sub.Signer.Equal(old.Signer) {
			sub.NextKeys = old.NextKeys
		}
	}
	return sub
}

func (r ListRequest) subscribe(scope liststore.Scope, sub liststore.Subscription, fetched *fetchedList) error {
	unlock, err := scope.Lock()
	if r.System && errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.State, "%w; --system needs the administrator", err)
	} else if err != nil {
		return fault.New(fault.State, "cannot store the subscription: %w", err)
	}
	defer unlock()
	names, err := scope.Names()
	if err != nil {
		return err
	}
	refresh := defaultRefresh
	for _, name := range names {
		old, err := scope.Read(name)
		if err != nil || old.Source != r.Source && !strings.EqualFold(old.Name, fetched.Name) {
			continue
		}
		if old.Source != r.Source && !sharesSigner(old.Signer, sub.Signer) {
			return fault.New(fault.Usage, "you follow another list named %q, from %s and with another signer; run `trust allowlist remove %s` first",
				old.Name, old.Source, old.Name)
		}
		if err := fetched.succeeds(old, r.Source); err != nil {
			return err
		}
		if refresh, sub.Retired = old.Refresh(), old.Retired; r.Groups == nil {
			sub.Groups = old.Groups
		}
	}
	sub.RefreshSeconds = int64(*cmp.Or(r.Refresh, &refresh) / time.Second)
	return fetched.store(scope, sub)
}

func sharesSigner(a, b liststore.Signer) bool {
	return a.Issuer == b.Issuer && slices.ContainsFunc(a.Names(), func(name string) bool { return slices.Contains(b.Names(), name) })
}
