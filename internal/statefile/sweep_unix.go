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

// holdScratch marks a folder as in use, with a lock that ends with the process. It reports false if the folder is gone.
func holdScratch(dir string) (release func(), held bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return func() {}, !errors.Is(err, os.ErrNotExist)
	}
	// Where nothing can be locked, nothing is swept.
	for errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_SH), syscall.EINTR) {
		continue
	}
	if _, err := os.Lstat(dir); errors.Is(err, os.ErrNotExist) {
		_ = folder.Close()
		return nil, false
	}
	return func() { _ = folder.Close() }, true
}

// sweepScratch removes this user's scratch folders that no process holds.
func sweepScratch(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		folder, err := os.OpenFile(filepath.Join(parent, entry.Name()), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		info, err := folder.Stat()
		isOwn := err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
		if isOwn && syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.RemoveAll(folder.Name())
		}
		_ = folder.Close()
	}
}
