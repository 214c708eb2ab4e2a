package guard

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
)

// The fixture holds what release ffee014 wrote.
func TestReadsTreeFormatV1(t *testing.T) {
	g := Guard{Dirs: userdir.Below(t.TempDir())}
	fixture := os.DirFS(filepath.Join(testtool.Root(t), "testdata", "formats", "tree-v1"))
	if err := os.CopyFS(filepath.Join(g.Dirs.Data(), "trees"), fixture); err != nil {
		t.Fatal(err)
	}
	launch := lockfile.Launches([]string{"npx", "-y", "docs@1.0.0"})[0]
	tree, found := g.keptTree(launch)
	if !found || tree.Resolved.Year() != 2026 || len(tree.Pin.Packages) != 2 || tree.Pin.Packages[1].Version != "1.0.1" {
		t.Errorf("found %t: %+v", found, tree)
	}
	g.Env = []string{"npm_config_registry=https://mirror.example.com"}
	if _, found := g.keptTree(launch); found {
		t.Error("the tree also stands for another registry")
	}
}
