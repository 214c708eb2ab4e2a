package verify

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
)

// ErrNotInstalled means that the store has no whole entry for a pin.
var ErrNotInstalled = errors.New("is not installed")

// Store holds installed packages, each in a folder named by its pin's ID.
//
// An entry counts only with its listing, which records every file as it was installed. Listings live
// with the receipts and not with the packages, so whoever can write an entry cannot also vouch for it.
type Store struct {
	// Data and State are trust's own folders below the user's data and state folders.
	Data, State string
}

// entry includes the platform because one home folder can serve several, and they install different files.
func entry(pinID string) string { return pinID + "-" + runtime.GOOS + "-" + runtime.GOARCH }

func (s Store) folder(entry string) string { return filepath.Join(s.Data, "store", entry) }

func (s Store) listing(entry string) string { return filepath.Join(s.State, "listings", entry) }

func (s Store) staging() string { return filepath.Join(s.Data, "staging") }

// lock takes one of 256 locks, so that lock files never have to be removed.
func (s Store) lock(entry string) (unlock func(), err error) {
	return statefile.Lock(filepath.Join(s.Data, "locks", entry[:2]))
}

// Verify hashes every file of a pin's entry, and returns the entry's folder if none has changed.
func (s Store) Verify(pin lockfile.Pin) (dir string, err error) {
	dir, _, err = s.verify(pin)
	return dir, err
}

func (s Store) verify(pin lockfile.Pin) (dir string, listing []byte, err error) {
	name := entry(pin.ID())
	dir = s.folder(name)
	if _, err = os.Lstat(dir); err == nil {
		listing, err = statefile.Read(s.listing(name), maxListing)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%s %s %w", pin.Name, pin.Version, ErrNotInstalled)
	}
	if err == nil {
		err = compareTree(dir, listing)
	}
	if err != nil {
		return "", nil, fault.New(fault.Verification, "%s %s does not match its pin: %w (in %s); run `trust verify --repair` to install it again",
			pin.Name, pin.Version, err, dir)
	}
	return dir, listing, nil
}

// Install makes sure that the pin has a verified entry. If there is none, fill writes the files into an
// empty folder, checking them against the pin's digests, and that folder becomes the entry in one step.
// Of several processes that install one pin, one does the work. An edited entry is an error.
func (s Store) Install(pin lockfile.Pin, fill func(dir string) error) error {
	name := entry(pin.ID())
	unlock, err := s.lock(name)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := s.Verify(pin); !errors.Is(err, ErrNotInstalled) {
		return err
	}
	if err := errors.Join(s.remove(name), os.MkdirAll(s.staging(), 0o700), os.MkdirAll(s.folder(""), 0o700)); err != nil {
		return err
	}
	work, err := os.MkdirTemp(s.staging(), name+".")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := fill(work); err != nil {
		return err
	}
	listing, err := listTree(work)
	if err != nil {
		return err
	}
	if err := statefile.Write(s.listing(name), listing); err != nil {
		return err
	}
	return os.Rename(work, s.folder(name))
}

// Remove deletes a pin's entry, if it has one.
func (s Store) Remove(pin lockfile.Pin) error { return s.lockAndRemove(entry(pin.ID())) }

func (s Store) lockAndRemove(name string) error {
	unlock, err := s.lock(name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.remove(name)
}

// remove drops the listing first, so that a half-deleted entry counts as absent. It also clears what an
// interrupted install left.
func (s Store) remove(name string) error {
	err := errors.Join(os.RemoveAll(s.listing(name)), os.RemoveAll(s.folder(name)))
	leftovers, _ := os.ReadDir(s.staging())
	for _, leftover := range leftovers {
		if strings.HasPrefix(leftover.Name(), name+".") {
			_ = os.RemoveAll(filepath.Join(s.staging(), leftover.Name()))
		}
	}
	return err
}

// Prune deletes the entries whose pin ID is not in keep, and returns how many there were.
func (s Store) Prune(keep map[string]bool) (removed int, err error) {
	for _, dir := range []string{s.folder(""), s.listing(""), s.staging()} {
		found, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return removed, err
		}
		for _, file := range found {
			name, _, _ := strings.Cut(file.Name(), ".")
			id, _, _ := strings.Cut(name, "-")
			if len(id) != 64 || keep[id] {
				continue
			}
			if err := s.lockAndRemove(name); err != nil {
				return removed, err
			}
			if dir == s.folder("") {
				removed++
			}
		}
	}
	return removed, nil
}

// CompareCopy reports how the folder dir differs from a pin's verified entry. It is nil for an exact copy.
func (s Store) CompareCopy(pin lockfile.Pin, dir string) error {
	_, listing, err := s.verify(pin)
	if err != nil {
		return err
	}
	return compareTree(dir, listing)
}

// Copy makes dir an exact copy of a pin's verified entry, for a program that loads packages from a folder
// of its own. It reports whether it had to replace something else.
func (s Store) Copy(pin lockfile.Pin, dir string) (replaced bool, err error) {
	source, listing, err := s.verify(pin)
	if err != nil {
		return false, err
	}
	if compareTree(dir, listing) == nil {
		return false, nil
	}
	unlock, err := statefile.Lock(filepath.Join(s.Data, "locks", "copies"))
	if err != nil {
		return false, err
	}
	defer unlock()
	if compareTree(dir, listing) == nil {
		return false, nil
	}
	work := filepath.Join(filepath.Dir(dir), ".trust-copy")
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
		return false, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	fresh := filepath.Join(work, "new")
	if err := os.CopyFS(fresh, os.DirFS(source)); err != nil {
		return false, err
	}
	if copied, err := listTree(fresh); err != nil || !bytes.Equal(copied, listing) {
		return false, fault.New(fault.Verification, "%s %s changed while it was copied to %s", pin.Name, pin.Version, dir)
	}
	err = os.Rename(dir, filepath.Join(work, "old"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return err == nil, os.Rename(fresh, dir)
}
