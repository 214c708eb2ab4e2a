//go:build unix

package lease

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
)

func TestCoversOnlyItsOwnLiveRun(t *testing.T) {
	dirs := userdir.Below(t.TempDir())
	held, err := Hold(dirs, "/shop", "claude")
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	name := strings.TrimPrefix(held.Env(), Variable+"=")
	if !Covers(dirs, name, "/shop", "claude") {
		t.Error("a live lease does not cover its run")
	}
	for _, c := range [][3]string{
		{name, "/other", "claude"}, {name, "/shop", "codex"}, {"", "/shop", "claude"}, {"../runs/" + name, "/shop", "claude"},
	} {
		if Covers(dirs, c[0], c[1], c[2]) {
			t.Errorf("covers %q", c)
		}
	}
	_ = held.file.Close() // What a killed run leaves: the file without its lock.
	if Covers(dirs, name, "/shop", "claude") {
		t.Error("a dead run's lease still covers it")
	}
}

func TestReadsVersion1(t *testing.T) {
	dirs := userdir.Below(t.TempDir())
	if err := os.CopyFS(folder(dirs), os.DirFS(filepath.Join(testtool.Root(t), "testdata", "formats", "lease-v1"))); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(filepath.Join(folder(dirs), "LEASE"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := lock(file); err != nil {
		t.Fatal(err)
	}
	if !Covers(dirs, "LEASE", "/home/u/shop", "claude") {
		t.Error("the stored lease is not understood")
	}
}
