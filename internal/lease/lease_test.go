//go:build unix

package lease

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
)

func TestGuardsOnlyItsOwnLiveRun(t *testing.T) {
	dirs := userdir.Below(t.TempDir())
	held, err := Hold(dirs, "claude", "/shop")
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	name := strings.TrimPrefix(held.Env(), Variable+"=")
	if !slices.Equal(Guarded(dirs, name, "claude"), []string{"/shop"}) {
		t.Error("a live lease does not cover its run")
	}
	for _, c := range [][2]string{{name, "codex"}, {"", "claude"}, {"../runs/" + name, "claude"}} {
		if Guarded(dirs, c[0], c[1]) != nil {
			t.Errorf("covers %q", c)
		}
	}
	_ = held.file.Close() // What a killed run leaves: the file without its lock.
	if Guarded(dirs, name, "claude") != nil {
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
	if !slices.Equal(Guarded(dirs, "LEASE", "claude"), []string{"/home/u/shop"}) {
		t.Error("the stored lease is not understood")
	}
}
