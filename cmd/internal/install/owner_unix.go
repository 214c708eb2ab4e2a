//go:build unix

package install

import (
	"io/fs"
	"syscall"
)

// othersCanReplace reports whether someone other than the owner of etc can change a file, or the names in a folder.
func othersCanReplace(info, etc fs.FileInfo) bool {
	// In a user namespace, what the real root owns shows as nobody's. Elsewhere, nobody is a user like any other.
	var root syscall.Stat_t
	_ = syscall.Stat("/", &root)
	got, admin := info.Sys().(*syscall.Stat_t), etc.Sys().(*syscall.Stat_t)
	isOthers := func(id, admins uint32) bool { return id != admins && id != 0 && id != root.Uid }
	writable := info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && isOthers(got.Gid, admin.Gid)
	// A link's mode means nothing, and in a sticky folder only a file's owner can replace it.
	return isOthers(got.Uid, admin.Uid) || writable && info.Mode()&(fs.ModeSymlink|fs.ModeSticky) == 0
}
