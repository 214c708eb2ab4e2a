//go:build !linux

package snapshot

import (
	"io/fs"
	"os"
)

// No file system here has been shown to keep stamps.
func stampedDevice(string) uint64 { return 0 }

func stampOf(string) Stamp { return Stamp{} }

// readFolder calls visit for each entry.
func readFolder(dir string, _ []byte, _ *Stamp, visit func(name []byte, mode fs.FileMode)) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		visit([]byte(entry.Name()), entry.Type())
	}
	return err
}
