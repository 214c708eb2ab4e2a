package auditlog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// These are variables so that a test need not write hundreds of megabytes.
var (
	maxFileBytes int64 = 8 << 20
	maxOldFiles        = 32
)

const oldFileName = "log.%06d.jsonl"

type oldFile struct {
	path   string
	number int
}

// oldFiles returns the files that were rotated out, oldest first.
func oldFiles(dirs userdir.Dirs) ([]oldFile, error) {
	names, err := os.ReadDir(dirs.State())
	if err != nil && !isMissing(err) {
		return nil, err
	}
	var files []oldFile
	for _, name := range names {
		var number int
		if _, err := fmt.Sscanf(name.Name(), "log.%d.jsonl", &number); err == nil && name.Name() == fmt.Sprintf(oldFileName, number) {
			files = append(files, oldFile{filepath.Join(dirs.State(), name.Name()), number})
		}
	}
	slices.SortFunc(files, func(a, b oldFile) int { return cmp.Compare(a.number, b.number) })
	return files, nil
}

// rotateIfFull deletes old files last, once the chain says so. A crash at any point leaves a log that verifies.
func rotateIfFull(dirs userdir.Dirs) error {
	if info, err := os.Stat(Path(dirs)); err != nil || info.Size() < maxFileBytes {
		return nil //nolint:nilerr // appending meets the same error
	}
	files, err := oldFiles(dirs)
	if err != nil {
		return err
	}
	newest := oldFile{number: 1}
	if len(files) > 0 {
		newest.number += files[len(files)-1].number
	}
	newest.path = filepath.Join(dirs.State(), fmt.Sprintf(oldFileName, newest.number))
	if err := os.Rename(Path(dirs), newest.path); err != nil {
		return err
	}
	files = append(files, newest)
	entry := Entry{Event: "rotate", Detail: "the records before this one are in " + filepath.Base(newest.path)}
	dropped := files[:max(0, len(files)-maxOldFiles)]
	if len(dropped) > 0 {
		entry.FirstKept = firstSeq(files[len(dropped)].path)
		entry.Detail += fmt.Sprintf("; those before number %d are deleted", entry.FirstKept)
	}
	if _, err := appendLines(dirs, []Entry{entry}); err != nil {
		return err
	}
	for _, file := range dropped {
		if err := os.Remove(file.path); err != nil {
			return err
		}
	}
	return nil
}

// firstSeq is zero for a file that cannot be read, which verifying then reports.
func firstSeq(path string) (seq int) {
	if file, _, err := statefile.Open(path); err == nil {
		defer file.Close()
		_, _ = (&reader{}).read(file, func(entry Entry) bool {
			seq = entry.Seq
			return false
		})
	}
	return seq
}

// lastRotatedLine returns the line that an empty log.jsonl follows, if there is one.
func lastRotatedLine(dirs userdir.Dirs) ([]byte, error) {
	files, err := oldFiles(dirs)
	if len(files) == 0 {
		return nil, err
	}
	file, _, err := statefile.Open(files[len(files)-1].path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	line, _, err := lastCompleteLine(file)
	return line, err
}
