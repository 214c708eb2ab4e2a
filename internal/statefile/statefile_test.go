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
	if _, err := lockWithin(dir, 1500*time.Millisecond); !errors.Is(err, fault.State) || !errors.Is(err, ErrBusy) || told != filepath.Join(dir, "lock") {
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

func TestScratchThatNoProcessHoldsIsRemoved(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	live, remove, err := Scratch(parent, "live")
	if err != nil {
		t.Fatal(err)
	}
	killed, foreign := filepath.Join(parent, scratchPrefix+"killed-1"), filepath.Join(parent, "trust-confined-1")
	linked := filepath.Join(elsewhere, "file")
	if err := errors.Join(os.MkdirAll(filepath.Join(killed, "deep"), 0o700), os.Mkdir(foreign, 0o700), os.WriteFile(linked, nil, 0o600),
		os.Symlink(elsewhere, filepath.Join(parent, scratchPrefix+"link"))); err != nil {
		t.Fatal(err)
	}
	next, removeNext, err := Scratch(parent, "next")
	if err != nil {
		t.Fatal(err)
	}
	defer remove()
	removeNext()
	for path, stays := range map[string]bool{live: true, foreign: true, linked: true, killed: false, next: false} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s: %v", path, err)
		}
	}
}
