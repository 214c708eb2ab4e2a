//go:build unix

package liststore

import (
	"io/fs"
	"syscall"
)

func writableOnlyByOwnerOf(file, guard fs.FileInfo) bool {
	fileStat, fileOK := file.Sys().(*syscall.Stat_t)
	guardStat, guardOK := guard.Sys().(*syscall.Stat_t)
	return fileOK && guardOK && fileStat.Uid == guardStat.Uid && file.Mode().Perm()&0o022 == 0
}
