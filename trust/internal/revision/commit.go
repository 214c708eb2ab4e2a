package revision

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// The limits on what is read from git. Files past maxCachedBytes are read again when they are asked for again.
const (
	maxTreeBytes   = 64 << 20
	maxEntries     = 4_000_000
	maxLinkBytes   = 4 << 10
	maxCachedBytes = 64 << 20
)

// Commit is a snapshot.Source that holds one commit's files.
type Commit struct {
	// ID is the commit's full object name.
	ID    string
	place snapshot.Place
	// disk is the checkout, through which no link out of it is followed.
	disk snapshot.View

	mutex      sync.Mutex
	base, head entry
	main       *repository
	submodules map[string]*repository
	// tops holds the top tree of each submodule's commit. It is zero if that cannot be read.
	tops            map[treeKey]entry
	trees           map[treeKey][]entry
	blobs           map[string][]byte
	entries, cached int
	err             error
}

type treeKey struct {
	in *repository
	id string
}

// Open finds the commit that rev names in a place's repository. The error is ErrMissing if there is none.
func Open(ctx context.Context, workspace safeenv.Workspace, place snapshot.Place, rev string) (_ *Commit, err error) {
	c := &Commit{place: place, disk: snapshot.Open(ctx, place, nil, checking.Options{}).Workspace(), main: newRepository(ctx, workspace, place.GitDir, place.Root),
		submodules: map[string]*repository{}, tops: map[treeKey]entry{}, trees: map[treeKey][]entry{}, blobs: map[string][]byte{}}
	if c.ID, c.base, err = c.main.commit(rev); err != nil {
		c.Close()
		return nil, err
	}
	if _, c.head, err = c.main.commit("HEAD"); errors.Is(err, ErrMissing) {
		// A branch with no commit yet has no submodules or modes of its own.
		c.head, err = c.base, nil
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// commit returns the commit that rev names, and its top tree.
func (r *repository) commit(rev string) (id string, top entry, err error) {
	found, err := r.object(rev, maxTreeBytes)
	if err == nil && found.kind == "tag" {
		found, err = r.object(found.id+"^{}", maxTreeBytes)
	}
	if err != nil {
		return "", entry{}, err
	}
	line, _, _ := strings.Cut(string(found.data), "\n")
	tree, ok := strings.CutPrefix(line, "tree ")
	if found.kind != "commit" || !ok || len(tree) != len(found.id) || strings.Trim(tree, "0123456789abcdef") != "" {
		return "", entry{}, fmt.Errorf("it names a %s, and no readable commit", found.kind)
	}
	return found.id, entry{id: tree, mode: modeTree, in: r}, nil
}

// Close ends the git processes.
func (c *Commit) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.main.stop()
	for _, r := range c.submodules {
		if r != nil {
			r.stop()
		}
	}
}

// Err returns the first failure to read an object. After one, the commit was not seen whole.
func (c *Commit) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.err
}

func (c *Commit) fail(name string, err error) error {
	if errors.Is(err, ErrMissing) {
		err = fmt.Errorf("%s %w", name, err)
	} else {
		err = fmt.Errorf("%s: %w", name, err)
	}
	if c.err == nil {
		c.err = err
	}
	return err
}

// children returns what is in a folder. A submodule is empty unless it is checked out, as in a checkout.
func (c *Commit) children(name string, folder entry) ([]entry, error) {
	if c.err != nil {
		return nil, c.err
	}
	if folder.is(modeSubmodule) {
		return c.submoduleChildren(name, folder)
	}
	if !folder.is(modeTree) {
		return nil, fs.ErrNotExist
	}
	key := treeKey{folder.in, folder.id}
	if entries, ok := c.trees[key]; ok {
		return entries, nil
	}
	found, err := folder.in.object(folder.id, maxTreeBytes)
	var entries []entry
	if err == nil {
		entries, err = parseTree(found.data, len(folder.id)/2)
	}
	if c.entries += len(entries); c.entries > maxEntries {
		err = fmt.Errorf("is past the limit of %d entries", maxEntries)
	}
	if err != nil {
		return nil, c.fail(name, err)
	}
	for i := range entries {
		entries[i].in = folder.in
	}
	c.trees[key] = entries
	return entries, nil
}

// find returns the entry at a name below top.
func (c *Commit) find(top entry, name string) (entry, error) {
	if name == "." {
		return top, nil
	}
	at, dir := top, "."
	for step := range strings.SplitSeq(name, "/") {
		entries, err := c.children(dir, at)
		if err != nil {
			return entry{}, err
		}
		next, found := findEntry(entries, step)
		if !found {
			i := slices.IndexFunc(entries, func(e entry) bool { return strings.EqualFold(e.name, step) })
			if i < 0 || c.main.settings()["core.ignorecase"] != "true" || !c.ignoresCase() {
				return entry{}, fs.ErrNotExist
			}
			next = entries[i]
		}
		at, dir = next, path.Join(dir, next.name)
	}
	return at, nil
}

// ignoresCase asks the file system, as the setting that says so is copied with a repository.
func (c *Commit) ignoresCase() bool {
	return c.disk.Stat(c.onDisk(".GIT")).State != snapshot.Absent
}

func (c *Commit) onDisk(name string) string {
	return filepath.Join(c.place.Root, filepath.FromSlash(name))
}

// List implements snapshot.Source.
func (c *Commit) List(name string, visit func([]byte, fs.FileMode)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	folder, err := c.find(c.base, name)
	if err != nil {
		return err
	}
	entries, err := c.children(name, folder)
	for _, e := range entries {
		visit([]byte(e.name), e.fileType())
	}
	return err
}

// Lookup implements snapshot.Source.
func (c *Commit) Lookup(name string) (fs.FileMode, string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e, err := c.find(c.base, name)
	if err != nil {
		return 0, "", err
	}
	if e.fileType() != fs.ModeSymlink {
		return e.fileType(), "", nil
	}
	target, err := c.blob(name, e, maxLinkBytes)
	return fs.ModeSymlink, filepath.FromSlash(string(target)), err
}

// Read implements snapshot.Source.
func (c *Commit) Read(name string, limit int64) ([]byte, bool, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e, err := c.find(c.base, name)
	if err != nil {
		return nil, false, err
	}
	data, err := c.blob(name, e, limit)
	if err != nil {
		return nil, false, err
	}
	return c.checkedOut(name, e, data, limit), c.executable(name, e), nil
}

// Untracked implements snapshot.Source. As in an index, all that is below a submodule counts as tracked.
func (c *Commit) Untracked(name string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for at := name; ; at = path.Dir(at) {
		if e, err := c.find(c.base, at); err == nil || at == path.Dir(at) {
			return at != name && e.is(modeTree) && e.in == c.main
		}
	}
}

func (c *Commit) blob(name string, e entry, limit int64) ([]byte, error) {
	if data, ok := c.blobs[e.id]; ok && int64(len(data)) <= limit {
		return data, nil
	}
	found, err := e.in.object(e.id, limit)
	if _, large := errors.AsType[tooLarge](err); large {
		return nil, err
	} else if err != nil {
		return nil, c.fail(name, err)
	}
	if c.cached+len(found.data) <= maxCachedBytes {
		c.blobs[e.id], c.cached = found.data, c.cached+len(found.data)
	}
	return found.data, nil
}
