//go:build unix

package liststore

import (
	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/inputs"
)

func writableOnlyByOwnerOf(file, guard inputs.Status) bool {
	return file.Owner == guard.Owner && file.Mode.Perm()&0o022 == 0
}

func canWrite(dir string) bool { return unix.Access(dir, unix.W_OK) == nil }
