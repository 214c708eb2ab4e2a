package verify

import (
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
//
// A package may add data to its folder: plain files of a closed list of types, such as .json or .sqlite, where
// they cannot change which code loads. Any other difference is a mismatch. No call deletes a file that is not
// as it was installed: data stays in its [WorkingCopy], and the rest moves to the folder "kept" below Data.
type Store struct {
	// Data and State are trust's own folders below the user's data and state folders.
	Data, State string
}

// entry includes the platform because one home folder can serve several, and they install different files.
func entry(pinID string) string { return pinID + "-" + runtime.GOOS + "-" + runtime.GOARCH }

func (s Store) folder(entry string) string { return filepath.Join(s.Data, "store", entry) }

func (s Store) listing(entry string) string { return filepath.Join(s.State, "listings", entry) }

func (s Store) staging() string { return filepath.Join(s.Data, "staging") }

func (s Store) kept() string { return filepath.Join(s.Data, "kept") }

// lock takes one of 256 locks, so that lock files never have to be removed.
func (s Store) lock(entry string) (unlock func(), err error) {
	return statefile.LockLong(filepath.Join(s.Data, "locks", entry[:2]))
}

// Verify hashes every file of a pin's entry, and returns the entry's folder if none has changed.
func (s Store) Verify(pin lockfile.Pin) (dir string, err error) {
	dir, _, err = s.verify(pin)
	return dir, err
}

func (s Store) verify(pin lockfile.Pin) (dir string, installed *listing, err error) {
	name := entry(pin.ID())
	dir = s.folder(name)
	if _, err = os.Lstat(dir); err == nil {
		installed, err = s.readListing(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%s %s %w", pin.Name, pin.Version, ErrNotInstalled)
	}
	if err == nil {
		err = installed.compare(dir, "")
	}
	if err != nil {
		return "", nil, s.mismatch(pin, dir, err)
	}
	return dir, installed, nil
}

// mismatch is the error for a difference in dir, or nil if there is none.
func (s Store) mismatch(pin lockfile.Pin, dir string, difference error) error {
	if difference == nil {
		return nil
	}
	return fault.New(fault.Verification, "%s %s does not match its pin: %w (in %s); `trust verify --repair` installs it again, "+
		"and moves what it did not install to %s", pin.Name, pin.Version, difference, dir, s.kept())
}

func (s Store) readListing(name string) (*listing, error) {
	data, err := statefile.Read(s.listing(name), maxListing)
	if err != nil {
		return nil, err
	}
	return parseListing(data)
}

// listingOrNone is for callers that delete. Without a listing, no file counts as installed.
func (s Store) listingOrNone(name string) *listing {
	if installed, err := s.readListing(name); err == nil {
		return installed
	}
	return &listing{}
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
	installed, err := listTree(work)
	if err != nil {
		return err
	}
	if err := statefile.Write(s.listing(name), installed); err != nil {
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

// remove empties an entry's working copies, and drops the listing before the entry, so that a half-deleted entry
// counts as absent. It also clears what an interrupted install left.
func (s Store) remove(name string) error {
	installed := s.listingOrNone(name)
	for _, dir := range s.workingCopies(name) {
		if len(installed.paths) == 0 {
			break // without a listing, data cannot be told from the rest
		}
		if err := s.empty(dir, installed); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(s.listing(name)); err != nil {
		return err
	}
	err := uninstall(s.folder(name), installed, s.kept(), false)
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

// CompareCopy reports how the folder dir differs from a pin's verified entry. It is nil for a copy
// that has at most gained data.
func (s Store) CompareCopy(pin lockfile.Pin, dir string) error {
	_, installed, err := s.verify(pin)
	if err != nil {
		return err
	}
	return installed.compare(dir, "")
}

// Copy makes dir a copy of a pin's verified entry, for a program that loads packages from a folder of its own. It
// reports whether it had to replace something else. If that was another entry's copy, its data is carried over.
// Files that no entry has move to the folder ".trust-kept" beside dir.
func (s Store) Copy(pin lockfile.Pin, dir string) (replaced bool, err error) {
	source, installed, err := s.verify(pin)
	if err != nil {
		return false, err
	}
	if installed.compare(dir, "") == nil {
		return false, nil
	}
	unlock, err := statefile.LockLong(filepath.Join(s.Data, "locks", "copies"))
	if err != nil {
		return false, err
	}
	defer unlock()
	if installed.compare(dir, "") == nil {
		return false, nil
	}
	base, name := filepath.Split(filepath.Clean(dir))
	fresh, kept := filepath.Join(base, ".trust-copy"), filepath.Join(base, ".trust-kept")
	if err := uninstall(fresh, installed, kept, false); err != nil {
		return false, err
	}
	if err := os.CopyFS(fresh, os.DirFS(source)); err != nil {
		return false, err
	}
	if installed.compare(fresh, "") != nil {
		return false, fault.New(fault.Verification, "%s %s changed while it was copied to %s", pin.Name, pin.Version, dir)
	}
	_, absent := os.Lstat(dir)
	old := s.listingOf(dir)
	if old == nil {
		old = installed
	} else if err := moveData(filepath.Clean(base), name, old, filepath.Base(fresh), installed); err != nil {
		return false, err
	}
	if err := uninstall(dir, old, kept, false); err != nil {
		return false, err
	}
	return absent == nil, os.Rename(fresh, dir)
}

// listingOf returns the listing of the entry that dir is a copy of, or nil.
func (s Store) listingOf(dir string) *listing {
	entries, _ := os.ReadDir(s.listing(""))
	for _, file := range entries {
		if installed, err := s.readListing(file.Name()); err == nil && installed.compare(dir, "") == nil {
			return installed
		}
	}
	return nil
}
