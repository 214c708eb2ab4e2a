package watch

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/trustgate/trustgate/internal/gitfile"
	"github.com/trustgate/trustgate/trust"
)

// How long a refusal is held back, from the start of the change. A whole, valid change is not held at all.
const (
	// missingPatience covers an editor that moves a file away before it writes the new one.
	missingPatience = 80 * time.Millisecond
	// partialPatience covers a program that is still writing, to one file or to several.
	partialPatience = time.Second
)

// patienceFor says how long to wait for the change between two reports to be finished.
func patienceFor(before, after *trust.Report) time.Duration {
	// An error is most often the user's own config in mid-save.
	if after == nil {
		return partialPatience
	}
	if before.Digest == after.Digest {
		return 0
	}
	if gitIsBusy(after.Root) {
		return partialPatience
	}
	sums := map[string]string{}
	for _, file := range before.Files {
		sums[file.Path] = file.SHA256
	}
	unparsed := map[string]bool{}
	for _, item := range after.Items {
		if item.Kind == trust.KindUnknown && item.Pending() && item.ID == item.Path {
			unparsed[item.Path] = true
		}
	}
	for _, file := range after.Files {
		if sums[file.Path] != file.SHA256 && (unparsed[file.Path] || isCutShort(before, after, file.Path)) {
			return partialPatience
		}
		delete(sums, file.Path)
	}
	if len(sums) > 0 {
		return missingPatience
	}
	return 0
}

// isCutShort reports whether a file is empty, or only the beginning of what it was.
func isCutShort(before, after *trust.Report, path string) bool {
	now, err := fs.ReadFile(after.FS(), path)
	was, _ := fs.ReadFile(before.FS(), path)
	return err == nil && bytes.HasPrefix(was, now)
}

// gitIsBusy reports a checkout in progress, half way through which the files belong to neither branch.
func gitIsBusy(root string) bool {
	dir := filepath.Join(root, ".git")
	dir = cmp.Or(gitfile.Read(dir, gitfile.GitDir), dir)
	_, err := os.Lstat(filepath.Join(dir, "index.lock"))
	return err == nil
}
