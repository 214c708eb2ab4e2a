package snapshot

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
)

// resume narrows a walk that has not begun to the subtrees that changed since the last one, if that one was
// whole and looked for the same things.
func (w *walk) resume(ctx context.Context, search checking.Search) {
	last, ok := search.Last.(*walk)
	if !ok {
		return
	}
	last.done.Wait()
	if len(last.failures) > 0 || last.start != w.start || !maps.Equal(last.names, w.names) ||
		!slices.Equal(last.endings, w.endings) || !slices.Equal(last.patterns, w.patterns) || !slices.Equal(last.worktrees, w.worktrees) {
		return
	}
	// folders need only their own entries listed again.
	var subtrees, folders []string
	for _, path := range slices.Compact(slices.Sorted(slices.Values(search.Changed))) {
		if userdir.Within(path, w.start) {
			return
		}
		if userdir.Within(w.start, path) {
			subtrees = append(subtrees, path)
		}
		if last.affects(path) && !slices.Contains(folders, filepath.Dir(path)) {
			folders = append(folders, filepath.Dir(path))
		}
	}
	for name, dirs := range last.found {
		kept := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return withinAny(subtrees, dir) || slices.Contains(folders, dir) })
		w.found[name], w.count = kept, w.count+len(kept)
	}
	w.queue = nil
	for _, dir := range subtrees {
		if place, ok := w.reaches(dir); ok && !withinAny(subtrees, filepath.Dir(dir)) {
			w.queue = append(w.queue, place)
		}
	}
	buffer := make([]byte, 16<<10)
	for _, dir := range folders {
		if place, ok := w.reaches(dir); ok && !withinAny(subtrees, dir) {
			result := w.scan(dir, buffer, false)
			result.Folders = nil
			w.record(ctx, place, result)
		}
	}
}

// reaches reports whether a whole walk would enter dir, which lies in the start folder's tree.
func (w *walk) reaches(dir string) (queued, bool) {
	steps := strings.FieldsFunc(dir[len(w.start):], func(r rune) bool { return r == filepath.Separator })
	info, err := os.Lstat(dir)
	isRealFolder := err == nil && info.IsDir() && userdir.Canonical(dir) == dir
	inOtherCheckout := slices.ContainsFunc(w.worktrees, func(other string) bool { return userdir.Within(other, dir) && !userdir.Within(other, w.start) })
	return queued{dir, len(steps)}, isRealFolder && !slices.Contains(steps, ".git") && !inOtherCheckout
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return userdir.Within(dir, path) })
}
