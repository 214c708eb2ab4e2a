package snapshot

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderIdentity is the inode with its birth time, since inode numbers can be reused.
func folderIdentity(dir string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return "", fmt.Errorf("cannot open %s: %w", dir, err)
	}
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec), nil
}
