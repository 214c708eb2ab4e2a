package osv

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// MaxRecords bounds the records of one refresh, the old index's included.
const MaxRecords = 4_000_000

// Builder makes the next index from the current one and new records. Lines wait in a file, so it holds only some
// dozens of bytes for each in memory.
type Builder struct {
	// Head is the next head. The caller keeps its sources and times.
	Head *Head
	// Lost is set if the current index was damaged, so that this one starts empty.
	Lost error
	// Unusable counts the added records that are in force, and name no package of their ecosystem.
	Unusable int

	unlock  func()
	work    string
	spool   *os.File
	writer  *bufio.Writer
	size    int64
	records []stored
	lines   []spooled
	// current gives the place in records of each record that counts.
	current map[recordKey]int32
	// settled is the number of records that are no longer part of an open batch.
	settled int
	changed bool
}

// recordKey stands for a type of package and an ID.
type recordKey [12]byte

func keyOf(packageType, id string) recordKey {
	sum := sha256.Sum256([]byte(packageType + "\t" + id))
	return recordKey(sum[:])
}

type stored struct {
	modified  int64
	key       recordKey
	ecosystem int8
	kind      byte
	counts    bool
}

type spooled struct {
	offset, length, hash uint32
	record               int32
}

// Begin waits for any other refresh, and reads the current index. The caller must call Close.
func Begin(dirs userdir.Dirs) (*Builder, error) {
	empty := &Head{Format: format, Feeds: map[string]Feed{}, folder: Folder(dirs)}
	unlock, err := statefile.LockLong(empty.data())
	if err != nil {
		return nil, err
	}
	b := &Builder{Head: empty, unlock: unlock, work: filepath.Join(empty.data(), rand.Text()), current: map[recordKey]int32{}}
	head, err := ReadHead(dirs)
	if b.Lost = err; !errors.Is(err, ErrNewer) {
		err = os.MkdirAll(b.scratch(), 0o700)
	}
	if err == nil {
		b.spool, err = b.TempFile()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	b.writer = bufio.NewWriter(b.spool)
	if head != nil {
		b.removeAllBut(head.ID, filepath.Base(b.work))
		if b.Lost = b.carryOver(head); b.Lost == nil {
			b.Head = head
		}
	}
	b.Accept()
	b.changed = b.Head == empty
	return b, nil
}

// TempFile returns a file that is gone after Close.
func (b *Builder) TempFile() (*os.File, error) { return os.CreateTemp(b.scratch(), "") }

func (b *Builder) scratch() string { return filepath.Join(b.work, "scratch") }

// Close removes the work in progress, and lets the next refresh begin.
func (b *Builder) Close() {
	_ = b.spool.Close()
	_ = os.RemoveAll(b.scratch())
	if b.Head.ID != filepath.Base(b.work) {
		_ = os.RemoveAll(b.work)
	}
	b.unlock()
}

// removeAllBut removes old indexes, and what killed refreshes left.
func (b *Builder) removeAllBut(ids ...string) {
	entries, _ := os.ReadDir(b.Head.data())
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(ids, entry.Name()) {
			_ = os.RemoveAll(filepath.Join(b.Head.data(), entry.Name()))
		}
	}
}

// carryOver takes in all that can be read of an index, even if some of it is damaged.
func (b *Builder) carryOver(head *Head) (damage error) {
	reader, err := head.Open()
	if err != nil {
		return err
	}
	defer reader.Close()
	for number := range head.Buckets {
		lines, err := reader.bucket(number)
		damage = cmp.Or(damage, err)
		for text := range bytes.Lines(lines) {
			l, err := parseLine(text)
			if err != nil {
				return damaged(head.indexPath(), err)
			}
			key := keyOf(l.packageType, l.id)
			place, known := b.current[key]
			if !known {
				place = b.addRecord(l)
				b.current[key] = place
			}
			b.addLine(place, l.hash(), text)
		}
	}
	return damage
}

func (b *Builder) addRecord(l line) int32 {
	ecosystem := slices.IndexFunc(Ecosystems, func(e Ecosystem) bool { return e.Type == l.packageType })
	b.records = append(b.records, stored{
		modified: l.modified, key: keyOf(l.packageType, l.id), ecosystem: int8(ecosystem), kind: l.kind,
	})
	return int32(len(b.records) - 1)
}

func (b *Builder) addLine(record int32, hash uint32, text []byte) {
	b.lines = append(b.lines, spooled{uint32(b.size), uint32(len(text)), hash, record})
	b.size += int64(len(text))
	_, _ = b.writer.Write(text) // Flush reports it
}

// Has reports whether the index has a record as of that time, or later.
func (b *Builder) Has(ecosystem Ecosystem, id string, modified time.Time) bool {
	place, known := b.current[keyOf(ecosystem.Type, id)]
	return known && b.records[place].modified >= modified.UnixMicro()
}

// Add puts a record's JSON in the open batch. It counts after Accept.
func (b *Builder) Add(ecosystem Ecosystem, data []byte) error {
	r, err := parseRecord(data)
	if err != nil {
		return err
	}
	if len(b.records) >= MaxRecords || b.size > maxIndex {
		return fmt.Errorf("is beyond the index's limits of %d records and %s", MaxRecords, statefile.Size(maxIndex))
	}
	l := line{packageType: ecosystem.Type, id: r.ID, kind: withdrawn}
	l.modified = max(r.modified.UnixMicro(), r.withdrawn.UnixMicro(), 0)
	entries := r.entries(ecosystem)
	if !r.withdrawn.IsZero() {
		entries = nil
	} else if len(entries) == 0 {
		b.Unusable++
	}
	for _, entry := range entries {
		if l.kind = advisory; entry.Malware {
			l.kind = malware
		}
	}
	place, known := b.current[keyOf(l.packageType, l.id)]
	if known && b.records[place].kind == malware && l.kind != malware && r.withdrawn.IsZero() {
		return nil // only a withdrawal ends a malware record
	}
	place = b.addRecord(l)
	if len(entries) == 0 {
		b.addLine(place, l.hash(), l.bytes())
	}
	for name, entry := range entries {
		l.name = name
		if l.entry, err = json.Marshal(entry); err != nil {
			return err
		}
		b.addLine(place, l.hash(), l.bytes())
	}
	return nil
}

// Accept makes the open batch count. A record takes the place of its earlier copy, unless that is the newer one.
func (b *Builder) Accept() {
	for ; b.settled < len(b.records); b.settled++ {
		next := &b.records[b.settled]
		if place, known := b.current[next.key]; known {
			if b.records[place].modified > next.modified {
				continue
			}
			b.records[place].counts = false
		}
		b.current[next.key], next.counts, b.changed = int32(b.settled), true, true
	}
}

// AcceptAll is Accept for a batch that is all that a source has for an ecosystem. Advisories that it lacks are
// dropped, but never malware.
func (b *Builder) AcceptAll(ecosystem Ecosystem) {
	for i := range b.records[:b.settled] {
		if old := &b.records[i]; old.counts && old.kind == advisory && int(old.ecosystem) == slices.Index(Ecosystems, ecosystem) {
			old.counts = false
			delete(b.current, old.key)
		}
	}
	b.Accept()
}

// Reject forgets the open batch.
func (b *Builder) Reject() { b.settled = len(b.records) }

// Write stores the index if it has changed. The returned call makes it the current one.
func (b *Builder) Write() (commit func() error, err error) {
	next := *b.Head
	if b.changed {
		b.count(&next)
		if err := b.writeIndex(&next); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", next.indexPath(), statefile.Cause(err))
		}
	}
	data, err := json.Marshal(next)
	return func() error {
		if err := statefile.Write(next.path(), data); err != nil {
			return err
		}
		b.Head = &next
		b.removeAllBut(next.ID)
		return nil
	}, err
}

func (b *Builder) count(head *Head) {
	for i, ecosystem := range Ecosystems {
		feed, newest := head.Feeds[ecosystem.Type], int64(0)
		feed.Records, feed.Malware = 0, 0
		for _, r := range b.records {
			if !r.counts || int(r.ecosystem) != i {
				continue
			}
			if newest = max(newest, r.modified); r.kind != withdrawn {
				feed.Records++
			}
			if r.kind == malware {
				feed.Malware++
			}
		}
		if newest > 0 {
			feed.Newest = time.UnixMicro(newest).UTC()
		}
		if feed != (Feed{}) {
			head.Feeds[ecosystem.Type] = feed
		}
	}
}

func (b *Builder) writeIndex(head *Head) error {
	const linesInBucket = 4
	lines := slices.DeleteFunc(b.lines, func(l spooled) bool { return !b.records[l.record].counts })
	head.ID, head.Buckets = filepath.Base(b.work), uint32(len(lines)/linesInBucket+1)
	slices.SortFunc(lines, func(x, y spooled) int {
		return cmp.Or(cmp.Compare(x.hash%head.Buckets, y.hash%head.Buckets), cmp.Compare(x.offset, y.offset))
	})
	if err := b.writer.Flush(); err != nil {
		return err
	}
	file, err := os.OpenFile(head.indexPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	head.Size = int64(head.Buckets) * slotSize
	out := bufio.NewWriter(io.NewOffsetWriter(file, head.Size))
	var table, bucket []byte
	for number := range head.Buckets {
		for bucket = bucket[:0]; len(lines) > 0 && lines[0].hash%head.Buckets == number; lines = lines[1:] {
			start := len(bucket)
			bucket = append(bucket, make([]byte, lines[0].length)...)
			if _, err := b.spool.ReadAt(bucket[start:], int64(lines[0].offset)); err != nil {
				return err
			}
		}
		for _, field := range []uint32{uint32(head.Size), uint32(len(bucket)), checksum(number, head.Buckets, bucket)} {
			table = binary.BigEndian.AppendUint32(table, field)
		}
		head.Size += int64(len(bucket))
		_, _ = out.Write(bucket) // Flush reports it
	}
	_, err = file.WriteAt(table, 0)
	return errors.Join(err, out.Flush(), file.Sync())
}
