// Package osv keeps OSV records in an index that answers for one package with two small reads.
//
// It lives in the state folder:
//
//	advisories/head.json          a [Head]; replacing it switches to a new index
//	advisories/waivers.json       see package advisory
//	advisories/data/ID/index      an index, which never changes
//	advisories/data/ID/PIN        an empty file: that index has no malware for the pin with this ID
//
// An index is a table of Head.Buckets slots, and then the buckets. A slot is three big-endian uint32: the bucket's
// offset, its length, and the IEEE CRC-32 of "BUCKET/BUCKETS" followed by its bytes. A package is in the bucket
// that the CRC-32 of "TYPE\tNAME", modulo Buckets, gives. A bucket is lines of these fields, with tabs between:
//
//	TYPE  NAME  ID  MODIFIED  KIND  ENTRY
//
// MODIFIED counts microseconds since 1970, and ENTRY is the JSON of an [Entry]. KIND is m for malware, a for another
// advisory, or w for a record that is withdrawn or names no package. That has no NAME or ENTRY, and may be in any bucket.
package osv

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/internal/match"
)

const (
	format   = 1
	slotSize = 12
	maxHead  = 64 << 10
	// maxIndex keeps offsets within a slot.
	maxIndex = 2 << 30
)

// The kinds of line.
const (
	malware   = 'm'
	advisory  = 'a'
	withdrawn = 'w'
)

// ErrNewer marks an index that a later release wrote.
var ErrNewer = errors.New("upgrade trust")

// Head names the current index, and says where its records came from.
type Head struct {
	Format  int    `json:"format"`
	ID      string `json:"id"`
	Buckets uint32 `json:"buckets"`
	Size    int64  `json:"size"`
	// Source is the last one that answered, and Refreshed when it did.
	Source    string    `json:"source"`
	Refreshed time.Time `json:"refreshed"`
	// Feeds are by the type of package.
	Feeds map[string]Feed `json:"feeds"`

	folder string
}

// Feed describes one ecosystem's records.
type Feed struct {
	Source string `json:"source"`
	// Updated is when they were last compared with the source, and Newest the latest change among them.
	Updated time.Time `json:"updated"`
	Newest  time.Time `json:"newest"`
	// Records counts those in force, and Malware the malware among them.
	Records int `json:"records"`
	Malware int `json:"malware"`
	// ArchiveSeen is when all.zip was last asked for. SHA256 and ETag are what it had then.
	ArchiveSeen time.Time `json:"archiveSeen"`
	SHA256      string    `json:"sha256"`
	ETag        string    `json:"etag,omitempty"`
}

// Folder holds all that is stored about advisories.
func Folder(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "advisories") }

func (h *Head) path() string { return filepath.Join(h.folder, "head.json") }

// data is a folder of its own, so that work in progress wakes no watcher.
func (h *Head) data() string { return filepath.Join(h.folder, "data") }

func (h *Head) indexPath() string { return filepath.Join(h.data(), h.ID, "index") }

// ClearedPath is the file whose presence says that this index has no malware for a pin.
func (h *Head) ClearedPath(pinID string) string {
	return filepath.Join(h.data(), h.ID, filepath.Base(pinID))
}

func damaged(path string, cause error) error {
	return fault.New(fault.State, "the advisory data in %s cannot be used: %w; run `trust audit` to fetch it again",
		path, statefile.Cause(cause))
}

// ReadHead returns nil if there has never been an index.
func ReadHead(dirs userdir.Dirs) (*Head, error) {
	head := &Head{folder: Folder(dirs)}
	data, err := statefile.Read(head.path(), maxHead)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(data, head)
	}
	switch {
	case head.Format > format:
		return nil, fault.New(fault.State, "%s has format %d, which is newer than this program; %w", head.path(), head.Format, ErrNewer)
	case err != nil:
		return nil, damaged(head.path(), err)
	case head.Format != format || head.ID == "" || !match.ConsistsOf(head.ID, "") || head.Buckets == 0 || head.Feeds == nil:
		return nil, damaged(head.path(), errors.New("it names no index"))
	}
	return head, nil
}

// Reader looks packages up.
type Reader struct {
	head *Head
	file *os.File
}

// Open opens the index. The error is fs.ErrNotExist if a refresh has just replaced it.
func (h *Head) Open() (*Reader, error) {
	status, err := inputs.StatusOf(h.indexPath())
	if err == nil && status.Size != h.Size {
		err = errors.New("its size is wrong")
	}
	if err != nil {
		return nil, damaged(h.indexPath(), err)
	}
	file, _, err := statefile.Open(h.indexPath()) //nolint:forbidigo // it never changes, and the head that names it is recorded
	if err != nil {
		return nil, damaged(h.indexPath(), err)
	}
	return &Reader{h, file}, nil
}

// Close releases the file.
func (r *Reader) Close() { _ = r.file.Close() }

func checksum(bucket, buckets uint32, lines []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d/%d", bucket, buckets)), crc32.IEEETable, lines)
}

func (r *Reader) bucket(number uint32) ([]byte, error) {
	var slot [slotSize]byte
	if _, err := r.file.ReadAt(slot[:], int64(number)*slotSize); err != nil {
		return nil, damaged(r.file.Name(), err)
	}
	offset, length := int64(binary.BigEndian.Uint32(slot[0:])), int64(binary.BigEndian.Uint32(slot[4:]))
	if offset+length > r.head.Size {
		return nil, damaged(r.file.Name(), errors.New("its table is wrong"))
	}
	lines := make([]byte, length)
	if _, err := r.file.ReadAt(lines, offset); err != nil {
		return nil, damaged(r.file.Name(), err)
	}
	if checksum(number, r.head.Buckets, lines) != binary.BigEndian.Uint32(slot[8:]) {
		return nil, damaged(r.file.Name(), errors.New("a checksum is wrong"))
	}
	return lines, nil
}

// Find returns the entries for a package, whatever their versions.
func (r *Reader) Find(p match.Package) (entries []Entry, err error) {
	key := []byte(p.Type + "\t" + p.NormalName() + "\t")
	lines, err := r.bucket(crc32.ChecksumIEEE(key[:len(key)-1]) % r.head.Buckets)
	for text := range bytes.Lines(lines) {
		if !bytes.HasPrefix(text, key) {
			continue
		}
		l, err := parseLine(text)
		entry := Entry{ID: l.id, Malware: l.kind == malware}
		if err == nil && l.kind == withdrawn {
			continue
		} else if err == nil {
			err = json.Unmarshal(l.entry, &entry)
		}
		if err != nil {
			return nil, damaged(r.file.Name(), err)
		}
		entries = append(entries, entry)
	}
	return entries, err
}

type line struct {
	packageType, name, id string
	modified              int64
	kind                  byte
	entry                 []byte
}

func parseLine(text []byte) (line, error) {
	fields := bytes.SplitN(bytes.TrimSuffix(text, []byte("\n")), []byte("\t"), 6)
	if len(fields) != 6 || len(fields[4]) != 1 {
		return line{}, errors.New("a line lacks fields")
	}
	modified, err := strconv.ParseInt(string(fields[3]), 10, 64)
	return line{string(fields[0]), string(fields[1]), string(fields[2]), modified, fields[4][0], fields[5]}, err
}

func (l line) bytes() []byte {
	return fmt.Appendf(nil, "%s\t%s\t%s\t%d\t%c\t%s\n", l.packageType, l.name, l.id, l.modified, l.kind, l.entry)
}

// hash picks the line's bucket. Lines with no name are spread by their IDs.
func (l line) hash() uint32 {
	if l.name == "" {
		return crc32.ChecksumIEEE([]byte(l.id))
	}
	return crc32.ChecksumIEEE([]byte(l.packageType + "\t" + l.name))
}
