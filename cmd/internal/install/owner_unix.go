//go:build unix

package install

import (
	"io/fs"
	"syscall"
)

// othersCanReplace reports whether someone other than the owner of etc can change a file, or the names in a folder.
func othersCanReplace(info, etc fs.FileInfo) bool {
	// In a user namespace, what the real root owns shows as nobody's.
	const nobody = 65534
	owner, admin := info.Sys().(*syscall.Stat_t).Uid, etc.Sys().(*syscall.Stat_t).Uid
	return owner != admin && owner != 0 && owner != nobody || info.Mode()&0o002 != 0 && info.Mode()&fs.ModeSticky == 0
}
