package watch

import "golang.org/x/sys/unix"

const (
	maxDescriptors = 0
	watchesInodes  = true
	opensEntries   = false
	raiseLimit     = "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances"
)

// remoteKind names the file system of dir, if another machine or process can change it without an event here.
func remoteKind(dir string) string {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return ""
	}
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC:
		return "NFS"
	case unix.CIFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return "SMB"
	case unix.V9FS_MAGIC:
		return "9P"
	case unix.FUSE_SUPER_MAGIC:
		return "FUSE"
	case unix.CEPH_SUPER_MAGIC:
		return "Ceph"
	}
	return ""
}
