package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

const (
	forever time.Duration = -1
	// maxChanged is the number of changed paths past which a whole search is simpler.
	maxChanged = 200
)

// files turns file events into one question: could the last decision have changed?
type files struct {
	// tree is watched at every depth, since an instruction file can appear anywhere in it.
	tree   string
	report *trust.Report
	// wanted holds the other folders that the report read from, with their ancestors, existing or not.
	wanted map[string]bool
	// aliases gives the report's names for folders that it reached through a link.
	aliases map[string][]string
	// search tells the next decision which parts of the tree it has to search again.
	search checking.Search

	notify  *fsnotify.Watcher
	add     func(*fsnotify.Watcher, string) error
	watched map[string]bool
	// descriptors counts the entries of watched folders, each of which costs kqueue an open file.
	descriptors int
	sizes       map[string]int
	// opensEntries is set for kqueue, which stops reading a folder at an entry that it cannot open.
	opensEntries bool
	// pollReason is set once events have been given up for good.
	pollReason string
}

func newFiles(tree string) *files {
	f := &files{tree: tree, add: (*fsnotify.Watcher).Add, opensEntries: opensEntries}
	f.open()
	return f
}

// open starts afresh.
func (f *files) open() {
	f.close()
	f.watched, f.sizes, f.descriptors = map[string]bool{}, map[string]int{}, 0
	var err error
	if f.notify, err = fsnotify.NewWatcher(); err != nil {
		f.giveUp(f.tree, err)
		return
	}
	f.watchTree(f.tree)
}

func (f *files) close() {
	f.search = checking.Search{}
	if f.notify != nil {
		_ = f.notify.Close()
		f.notify = nil
	}
}

// giveUp also frees the watches, since the user's editor is likely to need them.
func (f *files) giveUp(path string, cause error) {
	f.close()
	f.pollReason = fmt.Sprintf("cannot watch %s: %v", path, statefile.Cause(cause))
	if errors.Is(cause, syscall.ENOSPC) || errors.Is(cause, syscall.EMFILE) {
		f.pollReason = "the system has no file watches left; " + raiseLimit
	}
}

// watch reports whether path is now watched.
func (f *files) watch(path string) bool {
	if f.opensEntries && f.notify != nil {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink != 0 {
				f.giveUpIfBroken(filepath.Join(path, entry.Name()))
			}
		}
	}
	if f.notify == nil {
		return false
	}
	err := f.add(f.notify, path)
	if err == nil {
		f.watched[path] = true
	} else if !isClosedOrGone(path, err) {
		f.giveUp(path, err)
	}
	return err == nil
}

// giveUpIfBroken turns to polling if path is a link that dangles or loops.
func (f *files) giveUpIfBroken(path string) {
	if _, err := os.Readlink(path); err != nil {
		return
	}
	if _, err := os.Stat(path); err != nil {
		f.giveUp(filepath.Dir(path), fmt.Errorf("the link %s leads nowhere, and this system then misses events", filepath.Base(path)))
	}
}

// isClosedOrGone reports whether nothing can be loaded from path, until an event in its parent says otherwise.
func isClosedOrGone(path string, err error) bool {
	if errors.Is(err, fs.ErrPermission) {
		_, err := os.Lstat(path + string(filepath.Separator) + ".")
		return err != nil
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// watchTree watches each folder before it lists it, so that no entry escapes both.
// It reports whether it met anything that matters.
func (f *files) watchTree(dir string) (matters bool) {
	if !f.watch(dir) {
		return f.notify == nil
	}
	entries, err := os.ReadDir(dir)
	f.descriptors, f.sizes[dir] = f.descriptors+len(entries)-f.sizes[dir], len(entries)
	if maxDescriptors > 0 && f.descriptors > maxDescriptors {
		f.giveUp(f.tree, fmt.Errorf("it has more than %d entries, and this system opens each one", maxDescriptors))
	} else if err != nil && !isClosedOrGone(dir, err) {
		f.giveUp(dir, err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		matters = matters || f.matters(path)
		if entry.IsDir() && entry.Name() != ".git" && f.watchTree(path) {
			matters = true
		}
	}
	return matters || f.notify == nil
}

func (f *files) matters(path string) bool {
	// A .git entry decides whether a nested worktree is part of the workspace.
	return f.wanted[path] || filepath.Base(path) == ".git" && userdir.Within(f.tree, path) || f.report.Affects(path) ||
		slices.ContainsFunc(f.aliases[filepath.Dir(path)], func(alias string) bool {
			return f.report.Affects(filepath.Join(alias, filepath.Base(path)))
		})
}

// follow watches what a new report rests on, and reports whether any of that is new.
func (f *files) follow(report *trust.Report, also ...string) (added bool) {
	f.report, f.wanted, f.aliases = report, map[string]bool{}, map[string][]string{}
	if f.notify == nil {
		f.search = checking.Search{}
		return false
	}
	for _, path := range slices.Concat(report.Folders(), also, []string{f.tree}) {
		f.want(path)
	}
	if !f.watched[f.tree] {
		f.watchTree(f.tree)
		added, f.search = f.watched[f.tree], checking.Search{}
	}
	for dir := range f.wanted {
		added = !f.watched[dir] && f.watch(dir) || added
	}
	if kind := remoteKind(f.tree); kind != "" {
		f.giveUp(f.tree, fmt.Errorf("%s does not report changes that are made elsewhere", kind))
	}
	// A write through another hard link shows on the file, and not in its folder.
	for _, file := range report.Files {
		path := filepath.FromSlash(file.Path)
		if !filepath.IsAbs(path) {
			path = filepath.Join(report.Root, path)
		}
		if watchesInodes && !f.watched[path] {
			path = userdir.Canonical(path)
			added = !f.watched[path] && f.watch(path) || added
		}
	}
	return added
}

func (f *files) want(path string) {
	for ; !f.wanted[path]; path = filepath.Dir(path) {
		if resolved := userdir.Canonical(path); resolved == path {
			f.wanted[path] = true
		} else if !slices.Contains(f.aliases[resolved], path) {
			f.aliases[resolved] = append(f.aliases[resolved], path)
			f.want(resolved)
		}
	}
}

// changed handles events until one could matter, or the time is up.
func (f *files) changed(ctx context.Context, limit time.Duration) bool {
	var timeUp <-chan time.Time
	if limit != forever {
		timeUp = time.After(limit)
	}
	for {
		var events <-chan fsnotify.Event
		var failures <-chan error
		if f.notify != nil {
			events, failures = f.notify.Events, f.notify.Errors
		}
		select {
		case <-ctx.Done():
			return false
		case <-timeUp:
			return false
		case event, ok := <-events:
			if !ok {
				f.giveUp(f.tree, errors.New("the stream of events ended"))
			}
			if !ok || f.handle(event) {
				return true
			}
		case <-failures:
			// Whether the queue overflowed or something else failed, events are lost, and new folders with them.
			f.open()
			return true
		}
	}
}

func (f *files) handle(event fsnotify.Event) (matters bool) {
	path := filepath.Clean(event.Name)
	if f.opensEntries {
		if f.giveUpIfBroken(path); f.notify == nil {
			return true
		}
	}
	matters = f.matters(path)
	if event.Op == fsnotify.Write {
		return matters
	}
	defer func() {
		if matters && len(f.search.Changed) < maxChanged {
			f.search.Changed = append(f.search.Changed, path)
		} else if matters {
			f.search = checking.Search{}
		}
	}()
	// Events can be late, so what is at the path now counts, and not what the event says happened.
	if f.watched[path] && event.Op != fsnotify.Chmod {
		f.forget(path, !event.Has(fsnotify.Remove))
	}
	rest := strings.TrimPrefix(path, f.tree)
	if !userdir.Within(f.tree, path) || strings.Contains(filepath.ToSlash(rest)+"/", "/.git/") {
		return matters
	}
	// A folder whose mode changed is searched like a new one, since it may have been closed until now.
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && f.watchTree(path) || matters
}

// forget drops watches that would go on reporting a moved folder under its old name.
func (f *files) forget(path string, withContents bool) {
	drop := func(path string) {
		_ = f.notify.Remove(path)
		f.descriptors -= f.sizes[path]
		delete(f.watched, path)
		delete(f.sizes, path)
	}
	drop(path)
	if !withContents {
		return
	}
	prefix := path + string(filepath.Separator)
	for other := range f.watched {
		if strings.HasPrefix(other, prefix) {
			drop(other)
		}
	}
}
