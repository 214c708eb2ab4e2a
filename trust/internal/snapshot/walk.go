package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// The limits on the search for nested names.
const (
	maxWalkEntries = 2_000_000
	maxWalkDepth   = 200
	maxWalkFound   = 20_000
)

// walk searches the start folder's whole tree, ignored files included: an agent reads those too.
// It follows no links, since a target inside the tree is searched anyway.
type walk struct {
	place   Place
	start   string
	names   map[string]bool
	endings []string
	// patterns are the names that neither of those can hold. They make the search slower.
	patterns []string
	// shapes has a bit for the length of each name, by first byte. It rejects most entries at once.
	shapes    [128]uint64
	worktrees []string
	// memory is nil unless earlier listings may be used.
	memory *memory

	mutex    sync.Mutex
	changed  sync.Cond
	queue    []queued
	busy     int
	entries  int
	count    int
	found    map[string][]string
	failures []*File
	done     sync.WaitGroup
}

type queued struct {
	path  string
	depth int
}

func startWalk(ctx context.Context, place Place, nested []string, search *checking.Search, recall Recall) *walk {
	w := &walk{place: place, start: place.Start, names: map[string]bool{}, found: map[string][]string{}}
	w.changed.L = &w.mutex
	for _, name := range nested {
		if name == "*" || strings.Contains(name[1:], "*") || name[0] >= 0x80 {
			w.patterns = append(w.patterns, name)
		} else if ending, ok := strings.CutPrefix(name, "*"); ok {
			w.endings = append(w.endings, ending)
		} else {
			w.names[name] = true
			w.shapes[name[0]&0x7f] |= 1 << (len(name) % 64)
		}
	}
	if recall != nil && place.Source == nil {
		w.memory = w.newMemory(recall, time.Now()) //nolint:forbidigo // it only says which stamps are kept
	}
	var earlier checking.Search
	if search != nil {
		earlier, *search = *search, checking.Search{Last: w}
	}
	if len(nested) > 0 {
		w.queue = []queued{{place.Start, 0}}
		w.done.Go(func() {
			w.worktrees = place.linkedWorktrees()
			w.resume(ctx, earlier)
			w.work(ctx, min(runtime.GOMAXPROCS(0), 8)-1)
		})
	}
	return w
}

// work empties the queue. It starts its helpers only once the tree proves large enough to repay them.
func (w *walk) work(ctx context.Context, helpers int) {
	buffer := make([]byte, 16<<10)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for {
		for len(w.queue) == 0 && w.busy > 0 {
			w.changed.Wait()
		}
		if len(w.queue) == 0 {
			w.changed.Broadcast()
			return
		}
		for ; helpers > 0 && w.entries > 500; helpers-- {
			w.done.Go(func() { w.work(ctx, 0) })
		}
		dir := w.queue[len(w.queue)-1]
		w.queue, w.busy = w.queue[:len(w.queue)-1], w.busy+1
		remembers := w.memory != nil && w.entries > smallTree
		w.mutex.Unlock()
		result := w.scan(dir.path, buffer, remembers)
		w.mutex.Lock()
		if w.busy--; remembers {
			w.memory.keep(dir.path, result)
		}
		w.record(ctx, dir, result)
		w.changed.Broadcast()
	}
}

type scanned struct {
	Listed
	recalled bool
	err      error
}

func (w *walk) scan(dir string, buffer []byte, remembers bool) (result scanned) {
	visit := func(name []byte, mode fs.FileMode) {
		result.Entries++
		if w.wanted(name) != "" {
			result.Names = append(result.Names, string(name))
		}
		if mode.IsDir() && string(name) != ".git" {
			result.Folders = append(result.Folders, string(name))
		}
	}
	if !remembers {
		result.err = w.place.readFolder(dir, buffer, visit)
	} else if listed, unchanged := w.memory.recall(dir); unchanged {
		return scanned{Listed: listed, recalled: true}
	} else {
		result.err = readFolder(dir, buffer, &result.Stamp, visit)
	}
	return result
}

// isClosedOrGone reports whether the agent, which runs as the same user, could not open a file there either.
func isClosedOrGone(dir string, err error) bool {
	if errors.Is(err, fs.ErrPermission) {
		_, err := os.Lstat(join(dir, ".")) //nolint:forbidigo // the search is run anew for each repeat
		return errors.Is(err, fs.ErrPermission)
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (w *walk) record(ctx context.Context, dir queued, result scanned) {
	if w.entries > maxWalkEntries || w.count > maxWalkFound {
		return
	}
	fail := func(path string, cause error) {
		w.failures = append(w.failures, &File{Path: path, State: Unreadable, Err: cause})
	}
	w.entries, w.count = w.entries+result.Entries, w.count+len(result.Names)
	for _, name := range result.Names {
		key := w.wanted([]byte(name))
		w.found[key] = append(w.found[key], dir.path)
	}
	var folders []queued
	for _, name := range result.Folders {
		// Another checkout of this repository is a workspace of its own.
		if path := join(dir.path, name); !slices.Contains(w.worktrees, path) {
			folders = append(folders, queued{path, dir.depth + 1})
		}
	}
	switch {
	case result.err != nil && !isClosedOrGone(dir.path, result.err):
		fail(dir.path, statefile.Cause(result.err))
	case dir.depth >= maxWalkDepth && len(folders) > 0:
		fail(dir.path, fmt.Errorf("is nested deeper than the limit of %d folders", maxWalkDepth))
	case ctx.Err() != nil:
		w.queue = nil
		fail(w.start, ctx.Err())
	case w.entries > maxWalkEntries || w.count > maxWalkFound:
		w.queue, w.found = nil, nil
		fail(w.start, fmt.Errorf("holds more than the limit of %d entries, or of %d agent files; start from a project's own folder", maxWalkEntries, maxWalkFound))
	default:
		w.queue = append(w.queue, folders...)
	}
}

// wanted returns the nested name that an entry's name matches, or "".
func (w *walk) wanted(name []byte) string {
	plain := !slices.ContainsFunc(name, func(b byte) bool { return b >= 0x80 })
	possible := !plain || w.shapes[lowerASCII(name[0])]&(1<<(len(name)%64)) != 0
	for _, ending := range w.endings {
		possible = possible || len(name) >= len(ending) && lowerASCII(name[len(name)-len(ending)]) == ending[0]
	}
	if !possible && w.patterns == nil {
		return ""
	}
	folded := fold(string(name))
	if w.names[folded] {
		return folded
	}
	for _, ending := range w.endings {
		if strings.HasSuffix(folded, ending) {
			return "*" + ending
		}
	}
	if i := slices.IndexFunc(w.patterns, func(pattern string) bool { return matchName(pattern, folded) }); i >= 0 {
		return w.patterns[i]
	}
	return ""
}

func lowerASCII(b byte) byte {
	if b >= 'A' && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

func (w *walk) affects(path string) bool {
	w.done.Wait()
	inOtherCheckout := slices.ContainsFunc(w.worktrees, func(dir string) bool { return userdir.Within(dir, filepath.Dir(path)) })
	if !userdir.Within(w.start, path) || inOtherCheckout || strings.Contains(filepath.ToSlash(path[len(w.start):]), "/.git/") {
		return false
	}
	return w.wanted([]byte(filepath.Base(path))) != ""
}

// Nested returns the folders at or below the start folder that hold an entry of one of these names,
// in any letter case. The names must be among those given to Open.
func (s *Snapshot) Nested(names ...string) []string {
	s.walk.done.Wait()
	var dirs []string
	for _, name := range names {
		dirs = append(dirs, s.walk.found[fold(name)]...)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// Search is Nested for a name that only config can tell. Unless it is among those given to Open, it costs another walk.
func (s *Snapshot) Search(name string) []string {
	const maxSearches = 16
	name = fold(name)
	for _, w := range append([]*walk{s.walk}, s.searches...) {
		if w.done.Wait(); w.names[name] {
			return slices.Compact(slices.Sorted(slices.Values(w.found[name])))
		}
	}
	switch {
	case name == "":
		return nil
	case len(s.searches) >= maxSearches || name[0] == '*':
		cause := fmt.Errorf("is to be searched for a name that begins with *, or for more than the limit of %d names", maxSearches)
		s.walk.failures = append(s.walk.failures, &File{Path: s.Start, State: Unreadable, Err: cause})
		return nil
	}
	w := startWalk(context.Background(), s.Place, []string{name}, nil, nil)
	w.done.Wait()
	s.searches, s.walk.failures = append(s.searches, w), append(s.walk.failures, w.failures...)
	return s.Search(name)
}

// Unsearched returns the folders in which nested names may have been missed.
func (s *Snapshot) Unsearched() []*File {
	s.walk.done.Wait()
	return s.walk.failures
}
