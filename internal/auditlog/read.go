package auditlog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Read yields each entry, oldest first, and holds only one in memory. An error ends it. With verify, a break in
// the chain is an error.
func Read(dirs userdir.Dirs, verify bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		files, err := openAll(dirs)
		for _, file := range files {
			defer file.Close()
		}
		if err != nil {
			yield(Entry{}, fault.New(fault.State, "cannot read the log: %w", err))
			return
		}
		r := reader{verify: verify}
		for _, file := range files {
			more, err := r.read(file, func(entry Entry) bool { return yield(entry, nil) })
			if err != nil {
				yield(Entry{}, err)
			}
			if !more {
				return
			}
		}
		if verify && r.firstSeq > max(1, r.firstKept) {
			yield(Entry{}, r.damaged(files[0], 1, brokenChain))
		}
	}
}

// openAll opens the log's files, oldest first. It takes no lock, so it opens the newest first: a rotation
// meanwhile then only gives that file another name.
func openAll(dirs userdir.Dirs) (files []*os.File, err error) {
	current, currentInfo, err := statefile.Open(Path(dirs))
	if err != nil && !isMissing(err) {
		return nil, err
	}
	old, err := oldFiles(dirs)
	for _, each := range old {
		file, info, openErr := statefile.Open(each.path)
		if err = openErr; err != nil {
			break
		}
		if current != nil && os.SameFile(info, currentInfo) {
			file.Close()
			break
		}
		files = append(files, file)
	}
	if current != nil {
		files = append(files, current)
	}
	return files, err
}

const brokenChain = "the chain is broken: an entry before this one was removed, moved or replaced"

// reader follows the chain from file to file.
type reader struct {
	verify bool
	last   Entry
	// firstSeq is where the log starts, and firstKept where its rotations say that it may.
	firstSeq, firstKept int
}

// read reports whether it reached the end of the file.
func (r *reader) read(file *os.File, visit func(Entry) bool) (bool, error) {
	lines := bufio.NewReaderSize(file, maxLineBytes)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		var entry Entry
		if err != nil || json.Unmarshal(line, &entry) != nil {
			return false, r.damaged(file, number, "this line is not a log entry")
		}
		body := line[:max(0, bytes.LastIndex(line, []byte(hashField)))]
		// Whether the records before the first may be missing shows only at the end.
		startsLate := r.firstSeq == 0 && entry.Seq > 1
		switch {
		case !r.verify:
		case entry.Hash != hash(body) || len(line) != len(body)+len(hashField)+len(entry.Hash)+len("\"}\n"):
			return false, r.damaged(file, number, "this entry was altered")
		case !startsLate && (entry.Previous != r.last.Hash || entry.Seq != r.last.Seq+1):
			return false, r.damaged(file, number, brokenChain)
		}
		if r.last, r.firstKept = entry, max(r.firstKept, entry.FirstKept); r.firstSeq == 0 {
			r.firstSeq = entry.Seq
		}
		if !visit(entry) {
			return false, nil
		}
	}
}

func (r *reader) damaged(file *os.File, line int, cause string) error {
	code := fault.State
	if r.verify {
		code = fault.Verification
	}
	return fault.New(code, "%s:%d: %s; compare it with a copy that you kept, or move the log's files aside to start a new log",
		file.Name(), line, cause)
}

// Events returns the kinds of record that this version writes.
func Events() []string {
	return strings.Fields("launch block finding sync advisories source waive follow unfollow install uninstall " +
		"approve revoke grant choose prune run-once rotate")
}
