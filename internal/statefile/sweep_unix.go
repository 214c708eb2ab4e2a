//go:build unix

package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// joinWriters takes the shared lock that every writer holds on a folder, until the folder is closed. A writer that
// finds itself alone first removes the temporary files there, which only a killed one can have left.
func joinWriters(folder *os.File) {
	fd := int(folder.Fd())
	if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		names, _ := folder.Readdirnames(-1)
		for _, name := range names {
			if strings.HasPrefix(name, tempPrefix) {
				_ = syscall.Unlink(filepath.Join(folder.Name(), name))
			}
		}
	}
	// Another program may lock the folder for reasons of its own, so the wait is short.
	for range 200 {
		if !errors.Is(syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}
