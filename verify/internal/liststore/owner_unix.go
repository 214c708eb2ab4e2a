//go:build unix

package liststore

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

func writableOnlyByOwnerOf(file, guard fs.FileInfo) bool {
	fileStat, fileOK := file.Sys().(*syscall.Stat_t)
	guardStat, guardOK := guard.Sys().(*syscall.Stat_t)
	return fileOK && guardOK && fileStat.Uid == guardStat.Uid && file.Mode().Perm()&0o022 == 0
}

func canWrite(dir string) bool { return unix.Access(dir, unix.W_OK) == nil }
