//go:build unix

package install

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestNobodyIsNotTheAdministrator(t *testing.T) {
	const nobody = 65534
	if must(os.Stat("/")).Sys().(*syscall.Stat_t).Uid == nobody {
		t.Skip("in this user namespace, root shows as nobody")
	}
	ownedBy := func(id uint32) fs.FileInfo {
		return must(fs.Stat(fstest.MapFS{"f": {Mode: 0o755, Sys: &syscall.Stat_t{Uid: id, Gid: id}}}, "f"))
	}
	for id, want := range map[uint32]bool{0: false, 54321: true, nobody: true} {
		if got := othersCanReplace(ownedBy(id), ownedBy(0)); got != want {
			t.Errorf("others can replace a file of user %d: %v", id, got)
		}
	}
}
