// Package gitfile reads the one-line files in which git names another folder.
package gitfile

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
)

// GitDir begins a .git that is a file. The files commondir and gitdir hold a path alone.
const GitDir = "gitdir: "

// Target returns the path that such a file names, as git reads it, or "". It is not cleaned, since a link gives ".."
// another meaning.
func Target(file string, data []byte, prefix string) string {
	text, _, _ := strings.Cut(strings.TrimRight(string(data), "\r\n"), "\x00")
	target, ok := strings.CutPrefix(text, prefix)
	switch {
	case !ok || target == "":
		return ""
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Dir(file) + string(filepath.Separator) + filepath.FromSlash(target)
}

// Read is Target for a file on disk, with the path cleaned.
func Read(file, prefix string) string {
	data, _ := statefile.Read(file, 8<<10)
	if target := Target(file, data, prefix); target != "" {
		return filepath.Clean(target)
	}
	return ""
}
