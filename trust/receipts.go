package trust

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/trust/internal/repeat"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Receipt is what the user approved in one place.
type Receipt struct {
	Root string `json:"root"`
	// Folder is true for the approval of files that workspaces below Root load. It has no states.
	Folder bool `json:"folder,omitempty"`
	// User is true for the approval of the user's own extensions.
	User bool `json:"user,omitempty"`
	// Gone is true when the checkout that was approved is no longer there.
	Gone        bool      `json:"gone,omitempty"`
	Approved    time.Time `json:"approved"`
	AcceptProse bool      `json:"acceptProse"`
	// States are newest first.
	States []State `json:"states"`

	store receipt.Store
	live  []receipt.Summary
}

// State is one approval of a workspace.
type State struct {
	Digest string `json:"digest"`
	// Checkout is the worktree that it was approved in, and Start the start folder within that.
	Checkout string    `json:"checkout"`
	Start    string    `json:"start"`
	Agents   []string  `json:"agents"`
	Approved time.Time `json:"approved"`
	// Lapses is zero until a later state supersedes this one.
	Lapses time.Time `json:"lapses,omitzero"`
	// These hold the IDs of the items that were approved in these ways, or not at all.
	CommandOnly []string `json:"commandOnly,omitempty"`
	Unpinned    []string `json:"unpinned,omitempty"`
	Declined    []string `json:"declined,omitempty"`
}

func openStore(dirs userdir.Dirs) (userdir.Dirs, receipt.Store, error) {
	dirs, err := dirs.OrCurrent()
	if err != nil {
		return dirs, receipt.Store{}, fault.New(fault.Settings, "%w", err)
	}
	return dirs, receipt.Store{Dir: dirs.State()}, nil
}

// List returns the user's receipts. If some are damaged, it returns the others together with an error.
func List(context.Context) ([]Receipt, error) {
	_, store, err := openStore(userdir.Dirs{})
	if err != nil {
		return nil, err
	}
	receipts, folders, failures := store.All()
	list, now := []Receipt{}, time.Now()
	for _, stored := range receipts {
		entry := Receipt{Root: stored.Root, User: stored.Identity == snapshot.UserIdentity, Gone: isGone(stored), Approved: stored.States[0].Approved, AcceptProse: stored.AcceptProse, States: []State{}, store: store}
		for _, s := range stored.States {
			state := State{s.Digest, s.Checkout, s.Start, s.Agents, s.Approved, time.Time{}, s.CommandOnly, s.Unpinned, s.Declined}
			if !s.Superseded.IsZero() {
				state.Lapses = s.Superseded.Add(receipt.Lapse)
			}
			if !s.Lapsed(now) {
				entry.States, entry.live = append(entry.States, state), append(entry.live, s)
			}
		}
		list = append(list, entry)
	}
	for _, folder := range folders {
		list = append(list, Receipt{Root: folder.Dir, Folder: true, Gone: isMissing(folder.Dir), Approved: folder.Approved, States: []State{}})
	}
	return list, errors.Join(failures...)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// isGone reports whether a receipt's checkout was deleted or replaced. One that cannot be opened may come back.
func isGone(stored *receipt.Receipt) bool {
	if stored.Identity == snapshot.UserIdentity {
		return false
	}
	place, err := snapshot.Locate(stored.Root)
	if err != nil || place.Main != stored.Root {
		return isMissing(stored.Root)
	}
	identity, err := place.Identity()
	return err == nil && identity != stored.Identity
}

// Revoke deletes the receipt of the workspace that holds dir, which need not exist any more.
// It returns the workspace's root, or "" if there was no receipt.
func Revoke(_ context.Context, dir string) (string, error) { return revoke(userdir.Dirs{}, dir) }

func revoke(dirs userdir.Dirs, dir string) (string, error) {
	dirs, store, err := openStore(dirs)
	if err != nil {
		return "", err
	}
	root, err := receiptRoot(store, dir)
	if err != nil || !store.Has(root) {
		return "", err
	}
	unlock, err := store.Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	// Unlike an approval, a revocation takes effect even if it cannot be logged.
	if err := errors.Join(store.Remove(root), toolpin.For(dirs, root).Forget()); err != nil {
		return "", err
	}
	repeat.Forget(store.Dir)
	return root, auditlog.AppendLocked(dirs, auditlog.Entry{Event: "revoke", Root: root})
}

// receiptRoot returns the place whose receipt speaks for dir.
func receiptRoot(store receipt.Store, dir string) (string, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return "", fault.New(fault.Workspace, "%w", err)
	}
	root = userdir.Canonical(root)
	if place, err := snapshot.Locate(dir); err == nil && (store.Has(place.Main) || !store.Has(root)) {
		root = place.Main
	}
	return root, nil
}

// Pruned says what Prune removed.
type Pruned struct {
	// Roots are the places whose receipts went, as they no longer exist.
	Roots []string `json:"roots"`
	// States counts the lapsed states of the other receipts.
	States int `json:"states"`
	// Packages counts the store's entries that no receipt used.
	Packages int `json:"packages"`
}

// Prune removes lapsed states, the receipts of checkouts that are gone, and the packages that no receipt uses.
func Prune(context.Context) (Pruned, error) { return prune(userdir.Dirs{}) }

func prune(dirs userdir.Dirs) (Pruned, error) {
	pruned := Pruned{Roots: []string{}}
	dirs, store, err := openStore(dirs)
	if err != nil || isMissing(store.Dir) {
		return pruned, err
	}
	unlock, err := store.Lock()
	if err != nil {
		return pruned, err
	}
	defer unlock()
	receipts, folders, failures := store.All()
	remove := func(root string) {
		pruned.Roots = append(pruned.Roots, root)
		err := store.Remove(root)
		if err == nil {
			err = auditlog.AppendLocked(dirs, auditlog.Entry{Event: "prune", Root: root})
		}
		failures = append(failures, err, toolpin.For(dirs, root).Forget())
	}
	var kept []*receipt.Receipt
	for _, stored := range receipts {
		before := len(stored.States)
		stored.States = slices.DeleteFunc(stored.States, func(s receipt.Summary) bool { return s.Lapsed(time.Now()) })
		if len(stored.States) == 0 || isGone(stored) {
			remove(stored.Root)
			continue
		}
		if kept = append(kept, stored); len(stored.States) < before {
			pruned.States += before - len(stored.States)
			failures = append(failures, store.Save(stored))
		}
	}
	for _, folder := range folders {
		if isMissing(folder.Dir) && !slices.Contains(pruned.Roots, folder.Dir) {
			remove(folder.Dir)
		}
	}
	store.DropStaleHints(kept)
	repeat.Forget(store.Dir)
	if errors.Join(failures...) == nil {
		pruned.Packages, err = prunePackages(dirs, store)
		failures = append(failures, err)
	}
	return pruned, errors.Join(failures...)
}
