//go:build unix

package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
)

func TestAWaitForALockIsToldAndEnds(t *testing.T) {
	dir, told := t.TempDir(), ""
	Waiting = func(path string) { told = path }
	unlock, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := lockWithin(dir, 1500*time.Millisecond); !errors.Is(err, fault.State) || told != filepath.Join(dir, "lock") {
		t.Errorf("got %v, and was told of %q", err, told)
	}
	// The wait that gave up must not keep the lock once it gets it.
	unlock()
	if unlock, err = Lock(dir); err != nil {
		t.Fatal(err)
	}
	unlock()
}

func TestAWriteRemovesOnlyWhatAKilledWriterLeft(t *testing.T) {
	dir := t.TempDir()
	ours, theirs := filepath.Join(dir, tempPrefix+"1"), filepath.Join(dir, ".tmp-1")
	writer, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	joinWriters(writer)
	if err := errors.Join(os.WriteFile(ours, nil, 0o600), os.WriteFile(theirs, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, alive := range []bool{true, false} {
		if err := Write(filepath.Join(dir, "state"), nil); err != nil {
			t.Fatal(err)
		}
		_, oursErr := os.Stat(ours)
		if _, theirsErr := os.Stat(theirs); (oursErr == nil) != alive || theirsErr != nil {
			t.Errorf("with the writer alive=%v: %v, %v", alive, oursErr, theirsErr)
		}
		writer.Close()
	}
}
