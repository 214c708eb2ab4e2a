package verify

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
)

// readySuffix names the empty file beside a working copy that says that all its files are in place.
const readySuffix = ".ready"

// WorkingCopy is the folder from which one workspace runs a package, and in which the package may save data.
//
// It is copies/WORKSPACE/PACKAGE/ENTRY below the store's data folder, where the first two are hashes of the
// workspace's path and of the package's name. Its files are hard links to the entry's, except in Own.
type WorkingCopy struct {
	Dir string
	// Own is the package's own folder, without its dependencies. Writing there cannot reach the entry or
	// another workspace. It is empty if the package has no such folder.
	Own string
}

func (s Store) workingCopy(pin lockfile.Pin, workspace string) string {
	short := func(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
	return filepath.Join(s.Data, "copies", short(workspace), short(string(pin.Ecosystem)+":"+pin.Name), entry(pin.ID()))
}

// WorkingCopy verifies a pin's entry, and returns the verified copy of it for the workspace at a canonical path.
//
// It makes the copy on first use, and moves into it the data that the workspace saved with other versions of the
// package, except those in inUse. Where the store is read-only and has no copy, it returns the entry itself.
func (s Store) WorkingCopy(pin lockfile.Pin, workspace string, inUse []lockfile.Pin) (WorkingCopy, error) {
	source, installed, err := s.verify(pin)
	if err != nil {
		return WorkingCopy{}, err
	}
	working, own := WorkingCopy{Dir: s.workingCopy(pin, workspace)}, ownFolder(pin, installed)
	if own != "" {
		working.Own = filepath.Join(working.Dir, own)
	}
	if !isReady(working.Dir) {
		unlock, err := s.lock(entry(pin.ID()))
		if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
			return WorkingCopy{Dir: source}, nil
		}
		if err != nil {
			return WorkingCopy{}, err
		}
		defer unlock()
		if err := s.fill(working.Dir, source, own, installed, inUse); err != nil {
			return WorkingCopy{}, fmt.Errorf("cannot copy %s %s for this workspace: %w", pin.Name, pin.Version, err)
		}
	}
	return working, s.mismatch(pin, working.Dir, installed.compare(working.Dir, source))
}

// VerifyWorkingCopy is [Store.Verify] for a pin's entry and then for the workspace's copy, if it has one. It
// returns the entry's folder, and writes nothing.
func (s Store) VerifyWorkingCopy(pin lockfile.Pin, workspace string) (dir string, err error) {
	source, installed, err := s.verify(pin)
	if working := s.workingCopy(pin, workspace); err == nil && isReady(working) {
		err = s.mismatch(pin, working, installed.compare(working, source))
	}
	return source, err
}

// ResetWorkingCopy has a workspace's copy made afresh at its next use. Its data stays.
func (s Store) ResetWorkingCopy(pin lockfile.Pin, workspace string) error {
	name := entry(pin.ID())
	unlock, err := s.lock(name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.empty(s.workingCopy(pin, workspace), s.listingOrNone(name))
}

func isReady(dir string) bool {
	_, noMarker := os.Lstat(dir + readySuffix)
	_, noFolder := os.Lstat(dir)
	return noMarker == nil && noFolder == nil
}

// empty leaves only the data in a working copy.
func (s Store) empty(dir string, installed *listing) error {
	if err := os.RemoveAll(dir + readySuffix); err != nil {
		return err
	}
	err := uninstall(dir, installed, s.kept(), true)
	_ = os.Remove(dir) // it stays if it holds data
	return err
}

// workingCopies returns every workspace's copy of an entry.
func (s Store) workingCopies(name string) []string {
	copies := filepath.Join(s.Data, "copies")
	found, _ := fs.Glob(os.DirFS(copies), "*/*/"+name)
	for i := range found {
		found[i] = filepath.Join(copies, found[i])
	}
	return found
}

// ownFolder returns where in its entry a package's own files are, or "".
func ownFolder(pin lockfile.Pin, installed *listing) string {
	pattern := "node_modules/" + pin.Name
	switch {
	case pin.PackageEcosystem() == lockfile.PyPI:
		pattern = "venv/lib/*/site-packages/" + strings.ReplaceAll(strings.ToLower(pin.Name), "-", "_")
	case pin.Ecosystem == lockfile.Git:
		pattern = "src"
	}
	for _, name := range installed.paths {
		if matches, _ := path.Match(pattern, name); matches && installed.states[name] == stateFolder {
			return name
		}
	}
	return ""
}

// fill puts an entry's files into a working copy, around the data that is there. The caller holds the lock.
func (s Store) fill(dir, source, own string, installed *listing, inUse []lockfile.Pin) error {
	if isReady(dir) {
		return nil
	}
	if err := errors.Join(s.empty(dir, installed), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range installed.paths {
		from, state := filepath.Join(source, name), installed.states[name]
		switch {
		case state == stateFolder:
			err = root.MkdirAll(name, 0o755)
		case strings.HasPrefix(state, "link "):
			var target string
			if target, err = os.Readlink(from); err == nil {
				err = root.Symlink(target, name)
			}
		case strings.HasPrefix(name, own+"/") || os.Link(from, filepath.Join(dir, name)) != nil:
			err = copyFile(from, root, name)
		}
		if err != nil {
			return err
		}
	}
	if err := s.takeData(dir, installed, inUse); err != nil {
		return err
	}
	// Packages once ran from the entry itself, and saved their data there.
	inStore, _ := filepath.Rel(s.Data, source)
	inCopies, _ := filepath.Rel(s.Data, dir)
	if err := moveData(s.Data, inStore, installed, inCopies, installed); err != nil {
		return err
	}
	return statefile.Write(dir+readySuffix, nil)
}

// takeData moves into a working copy the data of the copies of other versions beside it.
func (s Store) takeData(dir string, installed *listing, inUse []lockfile.Pin) error {
	base, name := filepath.Split(dir)
	others, err := os.ReadDir(base)
	if err != nil {
		return err
	}
	for _, other := range others {
		isUsed := slices.ContainsFunc(inUse, func(pin lockfile.Pin) bool { return entry(pin.ID()) == other.Name() })
		if !other.IsDir() || other.Name() == name || isUsed {
			continue
		}
		// Its files stay for a server that is still running. Without the marker, its next use takes the data back.
		if err := os.RemoveAll(filepath.Join(base, other.Name()+readySuffix)); err != nil {
			return err
		}
		if err := moveData(base, other.Name(), s.listingOrNone(other.Name()), name, installed); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from string, root *os.Root, name string) error {
	source, info, err := statefile.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
