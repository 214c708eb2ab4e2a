package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/allowlist"
	"github.com/trustgate/trustgate/internal/allowlist/listfile"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/signed"
)

// timeout bounds fetching one list with its signature.
const timeout = 30 * time.Second

const defaultRefresh = 6 * time.Hour

// SigstoreCache is the folder in which the public service's documents are kept.
func SigstoreCache(dirs userdir.Dirs) string { return filepath.Join(dirs.Data(), "sigstore") }

// Fetched is a list whose signature, format and expiry are right.
type Fetched struct {
	*listfile.List
	// SignedBy is the identity, or the fingerprint of the key.
	SignedBy     string
	sha256, etag string
}

// Verify fetches and checks a list, and stores nothing.
func Verify(ctx context.Context, dirs userdir.Dirs, source string, signer allowlist.Signer) (*Fetched, error) {
	return verify(ctx, dirs, source, signer, "")
}

// verify returns nil if the source still has the ETag.
func verify(ctx context.Context, dirs userdir.Dirs, source string, signer allowlist.Signer, etag string) (*Fetched, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	d, err := fetch(ctx, source, etag)
	switch {
	case fault.CodeOf(err) == fault.Verification:
		return nil, fmt.Errorf("%s is refused: %w", source, err)
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("cannot fetch %s: it did not answer in time; try again later", source)
	case err != nil:
		return nil, fmt.Errorf("cannot fetch %s: %w", source, err)
	case d.unchanged:
		return nil, nil
	}
	accepted := signed.Signer{Keys: signer.Keys, Identity: signer.Identity, Issuer: signer.Issuer}
	if signer.TrustedRoot != "" {
		accepted.Root = func() ([]byte, error) { return []byte(signer.TrustedRoot), nil }
	} else if len(signer.Keys) == 0 {
		accepted.Root = signed.PublicRoot(SigstoreCache(dirs))
	}
	publisher, err := signed.Verify(ctx, d.list, d.bundle, accepted)
	if errors.Is(err, signed.ErrInvalid) {
		return nil, refused("%s is refused: %w; check the signer that you named, or tell the list's publisher", source, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot verify %s: %w", source, err)
	}
	list, err := listfile.Parse(source, d.list)
	if err != nil {
		return nil, refused("the list is signed, but refused: %w", err)
	}
	if list.Expired(time.Now()) {
		return nil, expired(source, list.Header)
	}
	return &Fetched{list, publisher.Identity, allowlist.SHA256(d.list), d.etag}, nil
}

func expired(source string, header allowlist.Header) error {
	return refused("%s is refused: it expired at %s; its publisher must run `trust allowlist sign --bump --expires 90d`",
		source, header.Expires.Format(time.RFC3339))
}

// succeeds refuses a list that is not the subscription's own or a later one.
func (f *Fetched) succeeds(sub allowlist.Subscription, source string) error {
	switch {
	case f.Name != sub.Name:
		return refused("%s is refused: it is the list %q, not %q; tell the list's publisher", source, f.Name, sub.Name)
	case f.Serial < sub.Serial:
		return refused("%s is refused: its serial %d is older than %d, which is in force; to go back, publish the old entries under a higher serial",
			source, f.Serial, sub.Serial)
	case f.Serial == sub.Serial && f.sha256 != sub.ListSHA256:
		return refused("%s is refused: it differs from the list in force, under the same serial %d; its publisher must run `trust allowlist sign --bump`",
			source, f.Serial)
	}
	return nil
}

func (f *Fetched) store(scope allowlist.Scope, sub allowlist.Subscription) error {
	index, err := f.Index()
	if err != nil {
		return err
	}
	sub.Name, sub.Serial, sub.ListSHA256, sub.ETag = f.Name, f.Serial, f.sha256, f.etag
	sub.Synced, sub.Failed = time.Now().UTC(), time.Time{}
	return scope.Write(sub, index)
}

// Request is a wish to follow a list.
type Request struct {
	Source    string
	Signer    allowlist.Signer
	System    bool
	MinSerial int64
	// Refresh is nil for the period that the subscription already has, or the default.
	Refresh *time.Duration
}

// Add subscribes to a list, or changes the source or the signer of a subscription.
func Add(ctx context.Context, dirs userdir.Dirs, r Request) (*Fetched, error) {
	fetched, err := Verify(ctx, dirs, r.Source, r.Signer)
	if err != nil {
		return nil, err
	}
	if fetched.Serial < r.MinSerial {
		return nil, refused("%s is refused: its serial %d is older than --min-serial %d", r.Source, fetched.Serial, r.MinSerial)
	}
	scope := allowlist.UserScope(dirs)
	if r.System {
		scope = allowlist.SystemScope(dirs)
	}
	unlock, err := scope.Lock()
	if r.System && errors.Is(err, fs.ErrPermission) {
		return nil, fault.New(fault.State, "%w; --system needs the administrator", err)
	} else if err != nil {
		return nil, fault.New(fault.State, "cannot store the subscription: %w", err)
	}
	defer unlock()
	names, err := scope.Names()
	if err != nil {
		return nil, err
	}
	refresh := defaultRefresh
	for _, name := range names {
		old, err := scope.Read(name)
		if err != nil || old.Source != r.Source && !strings.EqualFold(old.Name, fetched.Name) {
			continue
		}
		if old.Source != r.Source && !sharesSigner(old.Signer, r.Signer) {
			return nil, fault.New(fault.Usage, "you follow another list named %q, from %s and with another signer; run `trust allowlist remove %s` first",
				old.Name, old.Source, old.Name)
		}
		if err := fetched.succeeds(old, r.Source); err != nil {
			return nil, err
		}
		refresh = old.Refresh()
	}
	refresh = *cmp.Or(r.Refresh, &refresh)
	return fetched, fetched.store(scope, allowlist.Subscription{Source: r.Source, Signer: r.Signer, RefreshSeconds: int64(refresh / time.Second)})
}

func sharesSigner(a, b allowlist.Signer) bool {
	return a.Identity != "" && a.Identity == b.Identity && a.Issuer == b.Issuer ||
		slices.ContainsFunc(a.Keys, func(key string) bool { return slices.Contains(b.Keys, key) })
}

// Synced is the result of one good sync.
type Synced struct {
	Name    string `json:"name"`
	System  bool   `json:"system"`
	Serial  int64  `json:"serial"`
	Updated bool   `json:"updated"`
	// UserCopy means that the user could not write the system's copy, so only new denials apply.
	UserCopy bool `json:"userCopy"`
}

// Sync brings one list up to date. After an error the last good list is still in force.
func Sync(ctx context.Context, dirs userdir.Dirs, list *allowlist.List) (Synced, error) {
	result := Synced{Name: list.Subscription.Name, System: list.Scope.System()}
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
	before, etag := list.Subscription, list.Subscription.ETag
	if list.Err != nil {
		etag = ""
	}
	fetched, failure := verify(ctx, dirs, before.Source, before.Signer, etag)
	if failure == nil && fetched == nil && list.Index.Expired(time.Now()) {
		failure = expired(before.Source, list.Index.Header)
	}

	// The network is not waited for under the lock, so the subscription may have moved on.
	unlock, err := list.Scope.Lock()
	if err != nil {
		return result, cmp.Or(failure, fault.New(fault.State, "cannot store the list: %w", err))
	}
	defer unlock()
	sub, err := list.Scope.Read(before.Name)
	if err != nil || sub.Source != before.Source || !sub.Signer.Equal(before.Signer) {
		return result, fault.New(fault.State, "the subscription changed during the sync; sync again")
	}
	if failure == nil && fetched != nil {
		failure = fetched.succeeds(sub, sub.Source)
	}
	switch {
	case failure != nil:
		sub.Failed = time.Now().UTC()
		_ = list.Scope.Write(sub, nil) // it only delays the next try
		return result, failure
	case fetched == nil:
		result.Serial, sub.Synced, sub.Failed = sub.Serial, time.Now().UTC(), time.Time{}
		return result, list.Scope.Write(sub, nil)
	}
	result.Serial, result.Updated = fetched.Serial, fetched.Serial != sub.Serial || list.Err != nil
	return result, fetched.store(list.Scope, sub)
}

// writableCopy returns a system list itself for the administrator, and the user's own copy for anyone else.
func writableCopy(dirs userdir.Dirs, list *allowlist.List) (*allowlist.List, error) {
	ahead, name := allowlist.AheadScope(dirs), list.Subscription.Name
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
	return &allowlist.List{Subscription: list.Subscription, Scope: ahead, Index: list.Index}, ahead.Write(list.Subscription, list.Index.Bytes())
}
