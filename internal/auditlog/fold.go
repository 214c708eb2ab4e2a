package auditlog

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// An agent that is blocked tries again and again. A line that has been written never changes, so the repeats are
// counted in log-repeats.json. Each count becomes one more line when folding ends: after an hour, or at the next
// entry that is not of the folding kind.
const (
	foldPeriod = time.Hour
	maxFolds   = 64
)

// folds is the JSON of log-repeats.json. Its entries are logged already, and their Repeats are not.
type folds struct {
	Format  int       `json:"format"`
	Since   time.Time `json:"since"`
	Entries []Entry   `json:"entries"`
}

func foldsPath(dirs userdir.Dirs) string { return filepath.Join(dirs.State(), "log-repeats.json") }

// readFolds takes a damaged file for none, which costs only a count.
func readFolds(dirs userdir.Dirs) (open folds) {
	data, err := statefile.Read(foldsPath(dirs), maxFolds*maxLineBytes)
	if err != nil || json.Unmarshal(data, &open) != nil || open.Format != format {
		return folds{}
	}
	return open
}

// AppendFolded is Append for entries that may come again and again. One that was logged lately is only counted.
func AppendFolded(dirs userdir.Dirs, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return locked(dirs, func() error {
		open := readFolds(dirs)
		if age := time.Since(open.Since); age < 0 || age >= foldPeriod || len(open.Entries) >= maxFolds {
			if err := endFolding(dirs); err != nil {
				return err
			}
			open = folds{Format: format, Since: time.Now().UTC()}
		}
		var fresh []Entry
		for _, entry := range entries {
			if !open.count(entry.clipped()) {
				fresh = append(fresh, entry)
			}
		}
		if len(fresh) > 0 {
			if _, err := write(dirs, fresh); err != nil {
				return err
			}
		}
		data, err := json.Marshal(open)
		if err != nil {
			return err
		}
		return statefile.WriteUnsynced(foldsPath(dirs), data)
	})
}

// count reports whether the entry is a repeat. If not, it looks out for repeats from now on.
func (f *folds) count(entry Entry) bool {
	for i, earlier := range f.Entries {
		if earlier.Repeats = 0; reflect.DeepEqual(earlier, entry) {
			f.Entries[i].Repeats++
			return true
		}
	}
	if len(f.Entries) < maxFolds {
		f.Entries = append(f.Entries, entry)
	}
	return false
}

// endFolding logs the counts.
func endFolding(dirs userdir.Dirs) error {
	repeated := slices.DeleteFunc(readFolds(dirs).Entries, func(entry Entry) bool { return entry.Repeats == 0 })
	if len(repeated) > 0 {
		if _, err := write(dirs, repeated); err != nil {
			return err
		}
	}
	_ = os.Remove(foldsPath(dirs)) // there is usually none
	return nil
}
