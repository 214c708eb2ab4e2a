//go:build !linux

package snapshot

import (
	"io/fs"
	"os"
)

// readFolder calls visit for each entry.
func readFolder(dir string, _ []byte, visit func(name []byte, mode fs.FileMode)) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		visit([]byte(entry.Name()), entry.Type())
	}
	return err
}
