package auditlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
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
	// maxListBytes bounds each list of an entry as JSON, so that no line grows too long to read.
	maxListBytes = 400 << 10
	hashField    = `,"hash":"`
)

// Entry is one record. Appending fills in Format, Seq, Time, Host, User, Previous and Hash.
type Entry struct {
	Format int       `json:"format"`
	Seq    int       `json:"seq"`
	Time   time.Time `json:"time"`
	Host   string    `json:"host,omitempty"`
	User   string    `json:"user,omitempty"`
	// Event is a word such as approve, revoke, launch, block, finding or sync.
	Event  string   `json:"event"`
	Root   string   `json:"root,omitempty"`
	Digest string   `json:"digest,omitempty"`
	Detail string   `json:"detail,omitempty"`
	Items  []string `json:"items,omitempty"`
	// Package is a package URL, with the version if that is known. Dependencies are the rest of its tree.
	Package      string   `json:"package,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
	// List and Serial name the allowlist that the entry is about, and Reason says why it happened.
	List   string `json:"list,omitempty"`
	Serial int64  `json:"serial,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Repeats counts how often an earlier entry that reads the same has happened again since it was logged.
	Repeats int `json:"repeats,omitempty"`
	// FirstKept, on a rotate entry, is the Seq of the oldest record that was not deleted.
	FirstKept int    `json:"firstKept,omitempty"`
	Previous  string `json:"prev"`
	Hash      string `json:"hash,omitempty"`
}

// Path returns the file that new entries go to.
func Path(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "log.jsonl") }

// Append adds entries under the state folder's lock.
func Append(dirs userdir.Dirs, entries ...Entry) error {
	return locked(dirs, func() error { return AppendLocked(dirs, entries...) })
}

func locked(dirs userdir.Dirs, write func() error) error {
	unlock, err := statefile.Lock(dirs.State())
	if errors.Is(err, statefile.ErrBusy) {
		return fmt.Errorf("cannot write the log: %w", err)
	} else if err != nil {
		return fault.New(fault.State, "cannot write the log: %w; make %s writable", err, dirs.State())
	}
	defer unlock()
	return write()
}

// AppendLocked is Append for a caller that holds the lock.
func AppendLocked(dirs userdir.Dirs, entries ...Entry) error {
	if err := endFolding(dirs); err != nil {
		return err
	}
	_, err := write(dirs, entries)
	return err
}

// CommitLocked logs a change and then makes it. If the change fails, the entry is taken back. So no change goes
// unlogged, and the log tells of none that failed. The caller holds the lock.
func CommitLocked(dirs userdir.Dirs, entry Entry, change func() error) error {
	if err := endFolding(dirs); err != nil {
		return err
	}
	start, err := write(dirs, []Entry{entry})
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return errors.Join(err, os.Truncate(Path(dirs), start))
	}
	return nil
}

// write returns the offset at which the entries start.
func write(dirs userdir.Dirs, entries []Entry) (start int64, err error) {
	if err = rotateIfFull(dirs); err == nil {
		start, err = appendLines(dirs, entries)
	}
	if err != nil {
		return 0, fault.New(fault.State, "cannot write the log %s: %w; check that the disk has room and the file is writable",
			Path(dirs), statefile.Cause(err))
	}
	return start, nil
}

func appendLines(dirs userdir.Dirs, entries []Entry) (start int64, err error) {
	if info, err := os.Stat(Path(dirs)); err == nil && !info.Mode().IsRegular() {
		return 0, statefile.NotRegular(info.Mode())
	}
	file, err := os.OpenFile(Path(dirs), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lastLine, start, err := lastCompleteLine(file)
	if err == nil && start == 0 {
		lastLine, err = lastRotatedLine(dirs)
	}
	if err != nil {
		return 0, err
	}
	// After a damaged line the chain starts afresh. Verifying reports that, and approvals still work.
	var last Entry
	_ = json.Unmarshal(lastLine, &last)
	var lines []byte
	for _, entry := range entries {
		entry = entry.after(last)
		line, err := json.Marshal(entry)
		if err != nil {
			return 0, err
		}
		body := line[:len(line)-1]
		entry.Hash = hash(body)
		lines, last = fmt.Appendf(lines, "%s%s%s\"}\n", body, hashField, entry.Hash), entry
	}
	// This drops what a crash or a full disk left of a line, which never counted.
	if err := file.Truncate(start); err != nil {
		return 0, err
	}
	if _, err := file.WriteAt(lines, start); err != nil {
		return 0, errors.Join(err, file.Truncate(start))
	}
	return start, file.Sync()
}

// after returns the entry as it is stored next to the last one, still without its hash.
func (e Entry) after(last Entry) Entry {
	e = e.clipped()
	e.Format, e.Seq, e.Time, e.Previous, e.Hash = format, last.Seq+1, time.Now().UTC().Truncate(time.Second), last.Hash, ""
	e.Host, e.User = machine()
	return e
}

// machine asks the system and not the environment, which a repository can set.
var machine = sync.OnceValues(func() (host, account string) {
	host, _ = os.Hostname()
	account = strconv.Itoa(os.Getuid())
	found, err := user.LookupId(account)
	if os.Getuid() < 0 {
		found, err = user.Current() // Windows has no numbers
	}
	if err == nil {
		account = found.Username
	}
	return host, account
})

// clipped returns the entry without secrets, and within the limits.
func (e Entry) clipped() Entry {
	e.Detail, e.Reason, e.Package = clip(e.Detail), clip(e.Reason), clip(e.Package)
	e.Items, e.Dependencies = clipAll(e.Items, maxItems), clipAll(e.Dependencies, len(e.Dependencies))
	return e
}

func clip(text string) string {
	text = safetext.Redact(text)
	return text[:min(len(text), maxTextBytes)]
}

func clipAll(texts []string, limit int) (kept []string) {
	size := 0
	for i, text := range texts {
		text = clip(text)
		encoded, _ := json.Marshal(text)
		if size += len(encoded) + 1; i == limit || size > maxListBytes {
			return append(kept, fmt.Sprintf("and %d more", len(texts)-i))
		}
		kept = append(kept, text)
	}
	return kept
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

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
