package watch

import "golang.org/x/sys/unix"

const (
	// maxDescriptors stays well below the 10,240 files that a process may open, which the decision needs too.
	maxDescriptors = 4000
	watchesInodes  = false // kqueue watches each file of a folder already.
	opensEntries   = true
	raiseLimit     = "raise the limit on open files"
)

// remoteKind names the file system of dir, if another machine can change it without an event here.
func remoteKind(dir string) string {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Flags&unix.MNT_LOCAL != 0 {
		return ""
	}
	return unix.ByteSliceToString(stat.Fstypename[:])
}
