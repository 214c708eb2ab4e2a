package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
)

// listingAnswersFor reports whether a name that a folder's listing lacks in any letter case is surely absent.
// Some file systems also match by Unicode normal form or by short name, and Linux can mount those.
func listingAnswersFor(name string) bool {
	return runtime.GOOS == "linux" && !strings.ContainsFunc(name, func(r rune) bool { return r >= 0x80 || r == '~' })
}

// entry is one name in a real folder, with links not followed.
type entry struct {
	exists bool
	mode   fs.FileMode
	target string
	err    error
}

type listing struct {
	names []string
	// variants holds the real names under each folded one.
	variants map[string][]string
	modes    map[string]fs.FileMode
	err      error
}

// resolve follows path one component at a time, and fills in where it leads.
func (v View) resolve(file *File, path string) {
	current, pending := v.splitPath(path)
	mode := fs.ModeDir
	for len(pending) > 0 {
		name := pending[0]
		pending = pending[1:]
		if !v.Spend(costName, 1) {
			file.State, file.Err = Unreadable, ErrTooMuchWork
			return
		}
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			current, mode = filepath.Dir(current), fs.ModeDir
			continue
		}
		next := join(current, name)
		// On the way down to a folder that the view holds there are no links, and nothing else there is ours to see.
		if !v.holds(file, current) {
			if !v.leadsTo(file, next) {
				file.State = Outside
				return
			}
			current = next
			continue
		}
		found := entry{}
		if mode.IsDir() {
			found = v.lookup(current, name, v.Bound != "")
		}
		switch {
		case found.err != nil:
			file.State, file.Err = Unreadable, statefile.Cause(found.err)
			return
		case !found.exists:
			file.State, file.Real = Absent, filepath.Join(append([]string{next}, pending...)...)
			if !v.holds(file, file.Real) {
				file.State = Outside
			}
			return
		case found.mode&fs.ModeSymlink == 0:
			current, mode = next, found.mode
			continue
		}
		if file.Links = append(file.Links, found.target); len(file.Links) > maxLinks {
			file.State, file.Err, file.Links = Unreadable, fmt.Errorf("is a link loop, or a chain of more than %d links", maxLinks), nil
			return
		}
		steps := splitSteps(found.target)
		if filepath.IsAbs(found.target) {
			current, steps = v.splitPath(found.target)
		}
		pending = append(steps, pending...)
	}
	file.Real = current
	switch {
	case !v.holds(file, current):
		file.State = Outside
	case mode.IsDir():
		file.State = Folder
	case mode.IsRegular():
		file.State = Regular
	default:
		file.State, file.Err = Unreadable, statefile.NotRegular(mode)
	}
}

// splitPath returns a real folder at which an absolute path begins, and the steps from there.
func (v View) splitPath(path string) (string, []string) {
	if rest, ok := strings.CutPrefix(path, v.Bound); ok && v.Bound != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		return v.Bound, splitSteps(rest)
	}
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), splitSteps(path[len(volume):])
}

func splitSteps(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }

func join(dir, name string) string {
	if os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// lookup finds a name in a real folder. A name that may be a word from config is private.
func (v View) lookup(dir, name string, private bool) entry {
	s := v.Snapshot
	if found, ok := s.entries[question{dir, name}]; ok {
		return found
	}
	if !v.Spend(costNewName, 1) {
		return entry{err: ErrTooMuchWork}
	}
	path := join(dir, name)
	s.noteAsked(dir, name)
	if s.hidden.Has(path) {
		return entry{}
	}
	found := s.readEntry(dir, name, path, private)
	if found.mode&fs.ModeSymlink != 0 && s.Source == nil {
		found.target, found.err = inputs.Readlink(path)
	}
	s.entries[question{dir, name}] = found
	return found
}

func (s *Snapshot) readEntry(dir, name, path string, private bool) entry {
	if s.Source != nil {
		return s.sourceEntry(path)
	}
	if list := s.listings[dir]; list != nil && list.err == nil {
		if mode, ok := list.modes[name]; ok {
			return entry{exists: true, mode: linkMode(mode)}
		}
		if listingAnswersFor(name) && list.variants[fold(name)] == nil {
			return entry{}
		}
	}
	var recordFailure func(error)
	if private {
		recordFailure = func(err error) { s.recordAbsence(dir, name, err) }
	}
	mode, err := inputs.TypeOfOr(path, recordFailure)
	switch {
	case err == nil:
		return entry{exists: true, mode: linkMode(mode)}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), isImpossibleName(name):
		return entry{}
	}
	return entry{err: err}
}

// linkMode counts a Windows junction as the link that it is.
func linkMode(mode fs.FileMode) fs.FileMode {
	if runtime.GOOS == "windows" && mode&fs.ModeIrregular != 0 {
		return fs.ModeSymlink
	}
	return mode
}

func isImpossibleName(name string) bool {
	return len(name) > 255 || strings.Contains(name, "\x00") || runtime.GOOS == "windows" && strings.ContainsAny(name, "<>:\"|?*\n")
}

func (s *Snapshot) list(dir string) *listing {
	if list := s.listings[dir]; list != nil {
		return list
	}
	list := &listing{variants: map[string][]string{}, modes: map[string]fs.FileMode{}}
	list.err = s.listFolder(dir, func(raw []byte, mode fs.FileMode) {
		name := string(raw)
		list.names, list.modes[name] = append(list.names, name), mode
	})
	slices.Sort(list.names)
	for _, name := range list.names {
		list.variants[fold(name)] = append(list.variants[fold(name)], name)
	}
	s.listings[dir] = list
	return list
}

// listFolder is readFolder as a recorded question. Visit may be nil.
func (s *Snapshot) listFolder(dir string, visit func(name []byte, mode fs.FileMode)) error {
	var answer []byte
	err := s.readFolder(dir, s.buffer[:], func(name []byte, mode fs.FileMode) {
		if inputs.Recording() {
			answer = binary.BigEndian.AppendUint32(append(append(answer, name...), 0), uint32(mode))
		}
		if visit != nil {
			visit(name, mode)
		}
	})
	inputs.Note(inputs.Question{Kind: inputs.Listing, Subject: dir}, answer, err)
	return err
}

// fold makes names that a case-insensitive file system takes as equal compare equal.
func fold(name string) string {
	for i := range len(name) {
		if name[i] >= 0x80 {
			return strings.ToLower(strings.ToUpper(name))
		}
	}
	return strings.ToLower(name)
}
