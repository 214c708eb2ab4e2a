package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Source is a tree that stands at a place's root instead of the disk. Nothing else then exists but the
// folders on the way to it: no file above the root, and no user's config.
//
// Names are relative to the root, with forward slashes, and lead through no link. A source is used from
// several goroutines.
type Source interface {
	List(name string, visit func(name []byte, mode fs.FileMode)) error
	// Lookup returns an entry's type and, for a link, its target.
	Lookup(name string) (mode fs.FileMode, target string, err error)
	// Read returns a regular file of at most limit bytes.
	Read(name string, limit int64) (data []byte, executable bool, err error)
	// Untracked is as Snapshot.Untracked.
	Untracked(name string) bool
}

// With returns the place as it would be if source stood at its root, without a git folder.
func (p Place) With(source Source) Place {
	return Place{Root: p.Root, Start: p.Start, Main: p.Root, InGit: p.InGit, Source: source}
}

func (p Place) readFolder(dir string, buffer []byte, visit func(name []byte, mode fs.FileMode)) error {
	switch {
	case p.Source == nil:
		return readFolder(dir, buffer, nil, visit)
	case userdir.Within(p.Root, dir):
		return p.Source.List(p.Name(dir), visit)
	}
	return nil
}

func (s *Snapshot) sourceEntry(path string) entry {
	if userdir.Within(path, s.Root) {
		return entry{exists: true, mode: fs.ModeDir}
	}
	if !userdir.Within(s.Root, path) || isImpossibleName(filepath.Base(path)) {
		return entry{}
	}
	mode, target, err := s.Source.Lookup(s.Name(path))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return entry{}
	}
	return entry{exists: err == nil, mode: mode, target: target, err: err}
}

func (s *Snapshot) sourceContent(path string) *content {
	if s.hashed > maxTotalBytes {
		return &content{err: fmt.Errorf("is past the limit of %s in one decision", statefile.Size(maxTotalBytes))}
	}
	data, executable, err := s.Source.Read(s.Name(path), maxFileBytes)
	sum := sha256.Sum256(data)
	c := &content{size: int64(len(data)), sha256: hex.EncodeToString(sum[:]), err: err}
	if s.hashed += c.size; executable {
		c.mode = 0o100
	}
	if c.size <= maxKeptBytes && s.kept+c.size <= maxKeptTotal {
		c.data, s.kept = data, s.kept+c.size
	}
	return c
}

// Reread returns the present bytes of a regular file that was too large to keep. Compare their digest with its own.
func (s *Snapshot) Reread(file *File, limit int64) ([]byte, error) {
	if s.Source == nil {
		return statefile.Read(file.Real, limit)
	}
	data, _, err := s.Source.Read(s.Name(file.Real), limit)
	return data, err
}

// Asked returns the names that were looked for in a folder, in lower case. A * stands for any part of one.
func (s *Snapshot) Asked(dir string) []string {
	return slices.Sorted(maps.Keys(s.askedByFolder()[dir]))
}

// Adopt counts the files that another snapshot of the same tree has read among this one's.
func (s *Snapshot) Adopt(other *Snapshot) {
	for key, file := range other.files {
		if s.files[key] == nil {
			s.files[key] = file
		}
	}
}

// ShareListings makes s use the folder listings of another snapshot of the same tree, and add its own to them.
func (s *Snapshot) ShareListings(other *Snapshot) { s.listings = other.listings }

// folder is a source on disk. It holds only what a commit could: no .git, and no other checkout.
type folder struct {
	dir     string
	leftOut []string
	index   *Snapshot
}

// FolderSource returns the files of dir, less the folders in leftOut. The place's index says what is tracked.
func FolderSource(place Place, dir string, leftOut ...string) Source {
	return &folder{dir, append(place.linkedWorktrees(), leftOut...), Open(context.Background(), place, nil, checking.Options{})}
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

func (f *folder) List(name string, visit func([]byte, fs.FileMode)) error {
	dir := f.path(name)
	return readFolder(dir, nil, nil, func(name []byte, mode fs.FileMode) {
		if string(name) != ".git" && (!mode.IsDir() || !slices.Contains(f.leftOut, join(dir, string(name)))) {
			visit(name, mode)
		}
	})
}

func (f *folder) Lookup(name string) (mode fs.FileMode, target string, err error) {
	path := f.path(name)
	if filepath.Base(path) == ".git" || slices.Contains(f.leftOut, path) {
		return 0, "", fs.ErrNotExist
	}
	info, err := os.Lstat(path)
	if err != nil {
		return 0, "", err
	}
	if mode = linkMode(info.Mode().Type()); mode&fs.ModeSymlink != 0 {
		target, err = os.Readlink(path)
	}
	return mode, target, err
}

func (f *folder) Read(name string, limit int64) ([]byte, bool, error) {
	handle, info, err := statefile.Open(f.path(name))
	if err != nil {
		return nil, false, err
	}
	defer handle.Close()
	data, err := statefile.ReadOpened(handle, info, limit)
	return data, info.Mode()&0o100 != 0, err
}

func (f *folder) Untracked(name string) bool {
	return f.index.Untracked(filepath.Join(f.index.Root, filepath.FromSlash(name)))
}

// OnlyFolder is a source that holds one empty folder of this name, and nothing else.
type OnlyFolder string

// List visits the folder, at the root.
func (o OnlyFolder) List(name string, visit func([]byte, fs.FileMode)) error {
	if name == "." {
		visit([]byte(o), fs.ModeDir)
	}
	return nil
}

// Lookup finds the folder.
func (o OnlyFolder) Lookup(name string) (fs.FileMode, string, error) {
	if name == string(o) {
		return fs.ModeDir, "", nil
	}
	return 0, "", fs.ErrNotExist
}

// Read finds no file.
func (OnlyFolder) Read(string, int64) ([]byte, bool, error) { return nil, false, fs.ErrNotExist }

// Untracked is always false.
func (OnlyFolder) Untracked(string) bool { return false }
