// Package auditlog keeps the record of approvals, revocations and blocks.
//
// The log is JSON Lines. Each line ends in a "hash" field: the SHA-256 of the bytes before that field,
// among which is the hash of the line before. So an edit, a removal or a reordering breaks the chain.
// Cutting off its end, or rewriting all of it, shows only against a head that was kept elsewhere.
package auditlog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

const (
	format       = 1
	maxLineBytes = 1 << 20
	maxTextBytes = 1 << 10
	maxItems     = 100
	hashField    = `,"hash":"`
)

// Entry is one record. Append fills in Format, Seq, Time, Previous and Hash.
type Entry struct {
	Format int       `json:"format"`
	Seq    int       `json:"seq"`
	Time   time.Time `json:"time"`
	// Event is a word such as approve, revoke or block.
	Event    string   `json:"event"`
	Root     string   `json:"root,omitempty"`
	Digest   string   `json:"digest,omitempty"`
	Detail   string   `json:"detail,omitempty"`
	Items    []string `json:"items,omitempty"`
	Previous string   `json:"prev"`
	Hash     string   `json:"hash,omitempty"`
}

// Path returns where the log is.
func Path(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "log.jsonl") }

// Append adds an entry under the state folder's lock.
func Append(dirs userdir.Dirs, entry Entry) error {
	unlock, err := statefile.Lock(dirs.State())
	if err != nil {
		return fault.New(fault.State, "cannot write the log: %w; make %s writable", err, dirs.State())
	}
	defer unlock()
	return AppendLocked(dirs, entry)
}

// AppendLocked is Append for a caller that holds the lock.
func AppendLocked(dirs userdir.Dirs, entry Entry) error {
	if err := appendTo(Path(dirs), entry); err != nil {
		return fault.New(fault.State, "cannot write the log %s: %w; check that the disk has room and the file is writable", Path(dirs), statefile.Cause(err))
	}
	return nil
}

func appendTo(path string, entry Entry) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return statefile.NotRegular(info.Mode())
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	lastLine, end, err := lastCompleteLine(file)
	if err != nil {
		return err
	}
	// After a damaged line the chain starts afresh. Verifying reports that, and approvals still work.
	var last Entry
	_ = json.Unmarshal(lastLine, &last)
	entry.Format, entry.Seq, entry.Time = format, last.Seq+1, time.Now().UTC().Truncate(time.Second)
	entry.Previous, entry.Hash, entry.Detail = last.Hash, "", clip(entry.Detail)
	items := entry.Items
	entry.Items = nil
	for _, item := range items[:min(len(items), maxItems)] {
		entry.Items = append(entry.Items, clip(item))
	}
	if len(items) > maxItems {
		entry.Items = append(entry.Items, fmt.Sprintf("and %d more", len(items)-maxItems))
	}
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	line = line[:len(line)-1]
	line = fmt.Appendf(line, "%s%s\"}\n", hashField, hash(line))
	// This drops what a crash or a full disk left of a line, which never counted.
	if err := file.Truncate(end); err != nil {
		return err
	}
	if _, err := file.WriteAt(line, end); err != nil {
		return errors.Join(err, file.Truncate(end))
	}
	return file.Sync()
}

func clip(text string) string {
	text = safetext.Redact(text)
	return text[:min(len(text), maxTextBytes)]
}

func hash(body []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(body)) }

// lastCompleteLine returns the last line that has its line end, and the offset after it.
func lastCompleteLine(file *os.File) (line []byte, end int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	for window := int64(8 << 10); ; window *= 16 {
		start := max(0, info.Size()-window)
		tail := make([]byte, info.Size()-start)
		if _, err := file.ReadAt(tail, start); err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		stop := bytes.LastIndexByte(tail, '\n')
		begin := bytes.LastIndexByte(tail[:max(stop, 0)], '\n')
		if begin >= 0 || start == 0 {
			return tail[begin+1 : max(stop, 0)], start + int64(stop) + 1, nil
		}
		if window > 2*maxLineBytes {
			return nil, 0, errors.New("its last line is too long to be ours")
		}
	}
}

// Read calls visit for each entry, oldest first. With verify it stops at the first break in the chain.
func Read(dirs userdir.Dirs, verify bool, visit func(Entry)) error {
	path := Path(dirs)
	file, _, err := statefile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fault.New(fault.State, "cannot read the log: %w", err)
	}
	defer file.Close()
	damaged := func(line int, cause string) error {
		code := fault.State
		if verify {
			code = fault.Verification
		}
		return fault.New(code, "%s:%d: %s; compare it with a copy that you kept, or move it aside to start a new log", path, line, cause)
	}
	reader, previous := bufio.NewReaderSize(file, maxLineBytes), ""
	for number := 1; ; number++ {
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var entry Entry
		if err != nil || json.Unmarshal(line, &entry) != nil {
			return damaged(number, "this line is not a log entry")
		}
		body := line[:max(0, bytes.LastIndex(line, []byte(hashField)))]
		switch {
		case !verify:
		case entry.Hash != hash(body) || len(line) != len(body)+len(hashField)+len(entry.Hash)+len("\"}\n"):
			return damaged(number, "this entry was altered")
		case entry.Previous != previous || entry.Seq != number:
			return damaged(number, "the chain is broken: an entry before this one was removed, moved or replaced")
		}
		previous = entry.Hash
		visit(entry)
	}
}
