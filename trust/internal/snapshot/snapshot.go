// Package snapshot reads each file that a decision rests on exactly once.
//
// Links are resolved here, one step at a time, so that nothing is ever read outside a view's folder and the
// repository's other checkouts, and every name that was looked up is known to a watcher.
// Paths are absolute. A snapshot is for one goroutine.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// The limits on one snapshot. A file of more than maxKeptBytes is hashed, but not parsed or shown.
const (
	maxFileBytes  = 128 << 20
	maxTotalBytes = 256 << 20
	maxKeptBytes  = 4 << 20
	maxKeptTotal  = 64 << 20
	maxLinks      = 40
)

// Snapshot is a workspace as it was when each part of it was first asked for.
type Snapshot struct {
	Place
	entries  map[question]entry
	folders  map[fileKey]*File
	listings map[string]*listing
	// recorded holds the folded names in each folder whose listing was recorded in place of an absent name.
	recorded map[string]map[string]bool
	files    map[fileKey]*File
	contents map[string]*content
	// questions are the name patterns that were looked up. Only a watcher needs them sorted by folder, in asked.
	questions    []question
	asked        map[string]map[string]bool
	askedMutex   sync.Mutex
	hashed, kept int64
	spent        Cost
	aside        aside
	walk         *walk
	// searches are the further walks that Search has made.
	searches []*walk
	index    *gitIndex
	// siblings are the repository's checkouts, and others the snapshots that hold their indexes. Both are made on demand.
	siblings []string
	others   map[string]*Snapshot
	hidden   userdir.Paths
	replaced map[string][]byte
	buffer   [4 << 10]byte
}

// Open begins a snapshot, and starts the search of the start folder's tree for the nested names.
// A name is lower case, and may hold * for any part of it.
func Open(ctx context.Context, place Place, nested []string, options checking.Options) *Snapshot {
	return OpenWith(ctx, place, nested, options, nil)
}

// OpenWith is Open for a search that may rely on earlier ones, if recall is not nil.
func OpenWith(ctx context.Context, place Place, nested []string, options checking.Options, recall Recall) *Snapshot {
	return &Snapshot{
		Place:     place,
		entries:   make(map[question]entry, 128),
		folders:   map[fileKey]*File{},
		questions: make([]question, 0, 512),
		listings:  map[string]*listing{},
		recorded:  map[string]map[string]bool{},
		files:     map[fileKey]*File{},
		contents:  map[string]*content{},
		asked:     map[string]map[string]bool{},
		walk:      startWalk(ctx, place, nested, options.Search, recall),
		hidden:    options.Hidden,
		replaced:  options.Replaced,
	}
}

// View reads files on behalf of one owner, and refuses any that lie outside that owner's folder.
type View struct {
	*Snapshot
	// Bound is the folder. It is empty for the user, who may keep files anywhere.
	Bound string
	// shared opens the repository's other checkouts, which otherwise only a link does.
	shared bool
}

// Workspace is the view for what the repository holds.
func (s *Snapshot) Workspace() View { return View{Snapshot: s, Bound: s.Root, shared: s.user != nil} }

// Above is the view for the files in a folder above the root.
func (s *Snapshot) Above(dir string) View { return View{Snapshot: s, Bound: dir} }

// User is the view for the user's own config.
func (s *Snapshot) User() View { return View{Snapshot: s} }

// State says what was found at a path.
type State uint8

// The states. The zero value is the one that can never be approved.
const (
	Unreadable State = iota
	Absent
	// Outside is a path that leaves the view, itself or through a link. It is never read.
	Outside
	Folder
	Regular
)

// File is what a path led to.
type File struct {
	// Path is the name that was asked for, and Real is where it led.
	Path, Real string
	State      State
	// Err is the cause, when the file is Unreadable.
	Err error
	// Links holds the target of each link on the way.
	Links []string
	// Data is nil for a file that was too large to keep.
	Data       []byte
	Size       int64
	SHA256     string
	Executable bool

	inWorkspace bool
}

type fileKey struct {
	bound, path string
	shared      bool
}

type content struct {
	data   []byte
	size   int64
	sha256 string
	mode   fs.FileMode
	err    error
}

// Stat resolves path without reading it. The path may hold "..", which is followed as the system would.
func (v View) Stat(path string) *File {
	file := &File{Path: filepath.Clean(path)}
	v.resolve(file, path)
	return file
}

// Read returns the file at path. It never fails: the result's State says what is there.
func (v View) Read(path string) *File {
	key := fileKey{v.Bound, path, v.shared}
	if file := v.files[key]; file != nil {
		return file
	}
	file := v.Stat(path)
	file.inWorkspace = v.Bound != ""
	v.files[key] = file
	if file.State != Regular {
		return file
	}
	c := v.contents[file.Real]
	if c == nil && !v.Spend(costFile, 1) {
		c = &content{err: ErrTooMuchWork}
	} else if c == nil {
		c = v.load(file.Real)
		v.contents[file.Real] = c
	}
	if c.err != nil {
		file.State, file.Err = Unreadable, statefile.Cause(c.err)
		return file
	}
	file.Data, file.Size, file.SHA256, file.Executable = c.data, c.size, c.sha256, c.mode&0o100 != 0
	return file
}

func (s *Snapshot) load(path string) *content {
	if s.Source != nil {
		return s.sourceContent(path)
	}
	c := s.diskContent(path)
	if data, ok := s.replaced[path]; ok && c.err == nil {
		return &content{data: data, size: int64(len(data)), sha256: fmt.Sprintf("%x", sha256.Sum256(data)), mode: c.mode}
	}
	if inputs.Recording() {
		inputs.Note(inputs.Question{Kind: inputs.Content, Subject: path}, binary.BigEndian.AppendUint32([]byte(c.sha256), uint32(c.mode)), c.err)
	}
	return c
}

func (s *Snapshot) diskContent(path string) *content {
	handle, info, err := statefile.Open(path) //nolint:forbidigo // load records it
	if err != nil {
		return &content{err: err}
	}
	defer handle.Close()
	c := &content{size: info.Size(), mode: info.Mode()}
	switch {
	case c.size > maxFileBytes:
		c.err = fmt.Errorf("is larger than the limit of %s", statefile.Size(maxFileBytes))
	case s.hashed+c.size > s.scaled(maxTotalBytes):
		c.err = fmt.Errorf("is past the limit of %s in one decision", statefile.Size(s.scaled(maxTotalBytes)))
	case c.size <= maxKeptBytes && s.kept+c.size <= s.scaled(maxKeptTotal):
		c.data, c.err = statefile.ReadOpened(handle, info, maxKeptBytes)
		sum := sha256.Sum256(c.data)
		c.sha256, s.kept, s.hashed = hex.EncodeToString(sum[:]), s.kept+c.size, s.hashed+c.size
	default:
		hash := sha256.New()
		_, c.err = io.Copy(hash, io.LimitReader(handle, maxFileBytes))
		c.sha256, s.hashed = hex.EncodeToString(hash.Sum(nil)), s.hashed+c.size
	}
	return c
}

// Bytes returns the content of a regular file that was small enough to keep, or the reason why not.
func (f *File) Bytes() ([]byte, error) {
	switch {
	case f.State == Regular && f.Data != nil:
		return f.Data, nil
	case f.State == Regular && f.Size > maxKeptBytes:
		return nil, fmt.Errorf("is larger than the limit of %s", statefile.Size(maxKeptBytes))
	case f.State == Regular:
		return nil, fmt.Errorf("is past the limit of %s of text in one decision", statefile.Size(maxKeptTotal))
	case f.State == Folder:
		return nil, statefile.NotRegular(fs.ModeDir)
	case f.State == Absent:
		return nil, fs.ErrNotExist
	case f.State == Outside:
		return nil, fmt.Errorf("leads outside the workspace")
	}
	return nil, f.Err
}

// Name is how a path is shown and stored: relative to the root where it can be, with forward slashes.
func (p Place) Name(path string) string {
	if path == p.Root {
		return "."
	}
	if p.user != nil && !userdir.Within(p.Root, path) {
		return p.user.name(path)
	}
	if userdir.Within(p.Root, path) {
		path = strings.TrimPrefix(path[len(p.Root):], string(filepath.Separator))
	}
	return filepath.ToSlash(path)
}

// Files returns the regular files that were read for the repository or from above it, sorted by path.
func (s *Snapshot) Files() []*File {
	byPath := map[string]*File{}
	for _, file := range s.files {
		if file.inWorkspace && file.State == Regular {
			byPath[file.Path] = file
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
}

// Affects reports whether a change at path could make a new snapshot differ from this one.
func (s *Snapshot) Affects(path string) bool {
	dir, name := filepath.Dir(path), fold(filepath.Base(path))
	asked := s.askedByFolder()[dir]
	if userdir.Within(path, s.Start) || asked[name] || name == ".git" && userdir.Within(dir, s.Start) {
		return true
	}
	for pattern := range asked {
		if strings.Contains(pattern, "*") && matchName(pattern, name) {
			return true
		}
	}
	return s.walk.affects(path) || slices.ContainsFunc(s.searches, func(w *walk) bool { return w.affects(path) })
}

// Folders returns the folders in which names were looked up.
func (s *Snapshot) Folders() []string { return slices.Sorted(maps.Keys(s.askedByFolder())) }

// question is a name, or a pattern of names, in a real folder.
type question struct{ dir, name string }

func (s *Snapshot) noteAsked(dir, pattern string) {
	const maxWaiting = 4096
	if s.questions = append(s.questions, question{dir, pattern}); len(s.questions) > maxWaiting {
		s.askedByFolder()
	}
}

// askedByFolder returns, for each folder, the folded name patterns that were looked up in it.
func (s *Snapshot) askedByFolder() map[string]map[string]bool {
	s.askedMutex.Lock()
	defer s.askedMutex.Unlock()
	for _, q := range s.questions {
		if s.asked[q.dir] == nil {
			s.asked[q.dir] = map[string]bool{}
		}
		s.asked[q.dir][fold(q.name)] = true
	}
	s.questions = s.questions[:0]
	return s.asked
}
