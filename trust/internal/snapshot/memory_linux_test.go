package snapshot

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
)

func TestASearchWithMemoryFindsWhatAWholeOneDoes(t *testing.T) {
	t.Parallel()
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	root, random := userdir.Canonical(t.TempDir()), rand.New(rand.NewPCG(1, 2))
	if stampedDevice(root) == 0 {
		t.Skip("the file system of the temporary folder is not one whose stamps are used")
	}
	const wide, name = 16, "agents.md"
	leaf := func(i int) string { return fmt.Sprintf("%s/d%d/d%d", root, i/wide, i%wide) }
	for i := range wide * wide {
		must(os.MkdirAll(leaf(i), 0o755), os.WriteFile(leaf(i)+"/"+[]string{name, "other"}[i%2], nil, 0o644))
	}
	for i := range smallTree + 1 {
		must(os.Link(leaf(1)+"/other", fmt.Sprint(root, "/f", i)))
	}
	place, err := Locate(root)
	must(err)
	var stored map[string]Listed
	search := func() *Snapshot {
		s := OpenWith(t.Context(), place, []string{name}, checking.Options{}, func(string) map[string]Listed { return stored })
		if _, listed := s.Remembered(); listed != nil {
			stored = listed
		}
		return s
	}
	must(os.Mkdir(leaf(0)+"/young", 0o755))
	began := time.Now()
	if _, kept := search().walk.memory.now[leaf(0)]; kept && time.Since(began) < settleTime/2 {
		t.Error("a folder was kept that could still change within one step of the clock")
	}
	time.Sleep(settleTime)
	search()
	for step := range 60 {
		a, b := leaf(random.IntN(wide*wide)), leaf(random.IntN(wide*wide))
		info, err := os.Stat(a)
		must(err)
		switch random.IntN(5) {
		case 0:
			must(os.WriteFile(a+"/AGENTS.md", nil, 0o644))
		case 1:
			must(os.RemoveAll(a + "/" + name))
		case 2:
			must(os.MkdirAll(a+"/new/deep", 0o755), os.WriteFile(a+"/new/deep/"+name, nil, 0o644))
		case 3:
			// The folders below these keep their change times, and get each other's paths.
			if a, b := filepath.Dir(a), filepath.Dir(b); a != b && step%4 == 0 {
				must(os.Rename(a, root+"/aside"), os.Rename(b, a), os.Rename(root+"/aside", b))
			}
		case 4:
			must(os.RemoveAll(a), os.Mkdir(a, 0o755), os.WriteFile(a+"/"+name, nil, 0o644))
		}
		// An archive or a copy can put this time back.
		must(os.Chtimes(a, info.ModTime(), info.ModTime()))
		s := search()
		got, want := s.Nested(name), Open(t.Context(), place, []string{name}, checking.Options{}).Nested(name)
		if !slices.Equal(got, want) {
			t.Fatalf("step %d: found %q, want %q", step, got, want)
		}
		if recalled := len(s.walk.memory.now) - s.walk.memory.fresh; recalled < wide*wide/4 {
			t.Fatalf("step %d: only %d folders were recalled, so little was compared", step, recalled)
		}
	}
}

func TestStampsAreUsedOnlyOnKnownFileSystems(t *testing.T) {
	if stampedDevice("/proc") != 0 {
		t.Error("procfs changes its folders without a new stamp")
	}
}
