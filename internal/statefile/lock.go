package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/trustgate/trustgate/internal/fault"
)

// ErrBusy is in the error of a wait for a lock that has ended. That error gives its own advice.
var ErrBusy = errors.New("another trust command has held")

// Waiting is told of each lock that is not free within a second. A command sets it once, to tell its user.
var Waiting = func(path string) {}

// Lock waits for the exclusive lock on dir, creating the folder. The system drops it if the process dies.
// It is for locks that are held for a moment, and gives up after 30 seconds.
func Lock(dir string) (unlock func(), err error) { return lockWithin(dir, 30*time.Second) }

// LockLong is Lock for a lock that is held during a download. It gives up after 30 minutes.
func LockLong(dir string) (unlock func(), err error) { return lockWithin(dir, 30*time.Minute) }

func lockWithin(dir string, limit time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	type result struct {
		file *lockedfile.File
		err  error
	}
	path, locked, gaveUp := filepath.Join(dir, "lock"), make(chan result), make(chan struct{})
	go func() {
		file, err := lockedfile.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		select {
		case locked <- result{file, err}:
		case <-gaveUp:
			if err == nil {
				_ = file.Close()
			}
		}
	}()
	for slow, timeUp := time.After(time.Second), time.After(limit); ; {
		select {
		case got := <-locked:
			if got.err != nil {
				return nil, got.err
			}
			return func() { _ = got.file.Close() }, nil
		case <-slow:
			Waiting(path)
		case <-timeUp:
			close(gaveUp)
			return nil, fault.New(fault.State, "%w %s for %s; let it finish, or end it if it is stopped", ErrBusy, path, limit)
		}
	}
}
