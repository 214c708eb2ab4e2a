//go:build !unix

package statefile

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// joinWriters removes the temporary files of killed writers. A folder cannot be locked here, so it goes by their age.
func joinWriters(folder *os.File) {
	entries, _ := folder.Readdir(-1)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), tempPrefix) && time.Since(entry.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(folder.Name(), entry.Name()))
		}
	}
}

// With no lock to tell which scratch folders are in use, none is swept.
func holdScratch(string) (release func(), held bool) { return func() {}, true }

func sweepScratch(string) {}
