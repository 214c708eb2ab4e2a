package repeat

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// life is the longest that a record holds.
const life = time.Hour

const maxRecordBytes = 32 << 20

func folder(state string) string { return filepath.Join(state, "repeats") }

func path(state string, key Key) string {
	return filepath.Join(folder(state), hex.EncodeToString(key[:1]))
}

// Allow is what the cache keeps of a decision that allowed.
type Allow struct {
	Approved time.Time
	Digest   string
	// JSON is the whole report, if the caller asked for that.
	JSON    []byte
	Notices []string
}

// Cached returns an earlier allow with this key, if all that it read is the same now. Otherwise it returns nil, after
// it has called decide and kept any allow that this gives. Snap must have read nothing yet.
func Cached(state string, key Key, now time.Time, snap *snapshot.Snapshot, decide func() *Allow) *Allow {
	if record := find(state, key, now, snap); record != nil {
		saveFolders(state, snap)
		return &record.Allow
	}
	const usualFacts = 200
	log := inputs.Record(usualFacts, now.Add(life))
	defer log.Close()
	allow := decide()
	if allow == nil {
		return nil
	}
	snap.NoteNested()
	if facts, until, whole := log.Close(); whole {
		record := Record{Key: key, From: now, Until: until, Allow: *allow, Facts: facts}
		save(path(state, key), record.encode())
	}
	saveFolders(state, snap)
	return nil
}

// find returns the record with this key, if each of its questions has the same answer now.
func find(state string, key Key, now time.Time, snap *snapshot.Snapshot) *Record {
	data, _ := statefile.Read(path(state, key), maxRecordBytes)
	record := decode(data)
	if record == nil || record.Key != key || now.Before(record.From) || !now.Before(record.Until) {
		return nil
	}
	log := inputs.Record(len(record.Facts), record.Until)
	defer log.Close()
	askSnapshot, buffer := snap.Asker(), make([]byte, 16<<10)
	// They are put in their first order, so a file is not opened once the way to it has changed.
	for _, fact := range record.Facts {
		if fact.Kind == inputs.File && fact.Failure == "" {
			if !stillHolds(fact, buffer) {
				return nil
			}
			continue
		}
		switch fact.Kind {
		case inputs.Variable:
			inputs.Getenv(fact.Subject)
		case inputs.Type:
			_, _ = inputs.TypeOf(fact.Subject)
		case inputs.Stat:
			_, _ = inputs.StatusOf(fact.Subject)
		case inputs.Link:
			_, _ = inputs.Readlink(fact.Subject)
		case inputs.RealPath:
			_, _ = inputs.EvalSymlinks(fact.Subject)
		case inputs.Names:
			_, _ = inputs.ReadNames(fact.Subject)
		case inputs.File:
			_, _ = statefile.Read(fact.Subject, fact.Limit)
		default:
			askSnapshot(fact.Question)
		}
		if !log.Has(fact) {
			return nil
		}
	}
	return record
}

// stillHolds reports whether a file has the bytes that were read. Hashing it in pieces is quicker than holding a long
// allowlist in memory.
func stillHolds(fact inputs.Fact, buffer []byte) bool {
	file, _, err := statefile.Open(fact.Subject) //nolint:forbidigo // this puts a recorded question again
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.CopyBuffer(hash, io.LimitReader(file, fact.Limit+1), buffer)
	return err == nil && bytes.Equal(hash.Sum(nil), fact.Answer[:])
}

// save only saves time, so it may fail, as it does under the seal. It needs no lock: any whole record will do.
func save(path string, data []byte) {
	if len(data) <= maxRecordBytes {
		_ = statefile.WriteUnsynced(path, data)
	}
}

// Forget deletes all records.
func Forget(state string) { _ = os.RemoveAll(folder(state)) }
