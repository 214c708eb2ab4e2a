package repeat

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Life is the longest that a record holds.
const Life = time.Hour

const maxRecordBytes = 32 << 20

func folder(state string) string { return filepath.Join(state, "repeats") }

func path(state string, key Key) string {
	return filepath.Join(folder(state), hex.EncodeToString(key[:1]))
}

// Find returns the record with this key, if each of its questions has the same answer now. Snap has read nothing yet.
func Find(state string, key Key, now time.Time, snap *snapshot.Snapshot) *Record {
	data, _ := statefile.Read(path(state, key), maxRecordBytes)
	record := decode(data)
	if record == nil || record.Key != key || now.Before(record.From) || !now.Before(record.Until) {
		return nil
	}
	log := inputs.Record(len(record.Facts), record.Until)
	defer log.Close()
	askSnapshot := snap.Asker()
	// They are put in their first order, so a file is not opened once the way to it has changed.
	for _, fact := range record.Facts {
		switch fact.Kind {
		case inputs.Variable:
			inputs.Getenv(fact.Subject)
		case inputs.Type:
			_, _ = inputs.TypeOf(fact.Subject)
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

// Save only saves time, so it may fail, as it does under the seal. It needs no lock: any whole record will do.
func (r *Record) Save(state string) {
	if data := r.encode(); len(data) <= maxRecordBytes {
		_ = statefile.WriteUnsynced(path(state, r.Key), data)
	}
}

// Forget deletes all records.
func Forget(state string) { _ = os.RemoveAll(folder(state)) }
