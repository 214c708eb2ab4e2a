package snapshot

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderIdentity is the inode with its birth time, since inode numbers are reused at once.
// The device number is left out, as it can change at a restart.
func folderIdentity(dir string) (string, error) {
	var extended unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &extended) == nil && extended.Mask&unix.STATX_BTIME != 0 {
		return fmt.Sprintf("%d@%d.%09d", extended.Ino, extended.Btime.Sec, extended.Btime.Nsec), nil
	}
	var plain unix.Stat_t
	if err := unix.Stat(dir, &plain); err != nil {
		return "", fmt.Errorf("cannot open %s: %w", dir, err)
	}
	return fmt.Sprint(plain.Ino), nil
}
