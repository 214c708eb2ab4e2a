package verify

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
)

var docsPin = lockfile.Pin{Request: "npm:docs", Ecosystem: lockfile.NPM, Name: "docs", Version: "1.0.0"}

func fillEntry(dir string) error {
	return errors.Join(os.Mkdir(dir+"/lib", 0o755), os.WriteFile(dir+"/lib/a.js", []byte("one"), 0o644), os.Symlink("lib/a.js", dir+"/link"))
}

func filledStore(t *testing.T) (Store, string) {
	store := Store{t.TempDir(), t.TempDir()}
	if err := store.Install(docsPin, fillEntry); err != nil {
		t.Fatal(err)
	}
	dir, err := store.Verify(docsPin)
	if err != nil {
		t.Fatal(err)
	}
	return store, dir
}

func TestStoreSeesEveryEdit(t *testing.T) {
	testtool.Need(t, "sh")
	for edit, want := range map[string]string{
		"touch -r lib/a.js ../t; printf two > lib/a.js; touch -r ../t lib/a.js": `"lib/a.js" was changed`,
		"chmod +x lib/a.js":                  `"lib/a.js" was changed`,
		"rm lib/a.js":                        `"lib/a.js" was removed`,
		"rm lib/a.js; mkfifo lib/a.js":       `"lib/a.js" was changed`,
		"mv lib ../lib; ln -s ../lib lib":    `"lib" was changed`,
		"ln -sf ./lib/a.js link":             `"link" was changed`,
		"mkdir node_modules":                 `"node_modules" was added`,
		"touch 'a\n\x1b'":                    `"a\n\x1b" was added`,
		`d=$PWD; mv "$d" ../m; ln -s m "$d"`: "replaced by a link",
	} {
		store, dir := filledStore(t)
		command := exec.Command("sh", "-ec", edit)
		command.Dir = dir
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", edit, err, out)
		}
		_, err := store.Verify(docsPin)
		if fault.CodeOf(err) != fault.Verification || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "docs 1.0.0 ") {
			t.Errorf("%s: got %v, want %s", edit, err, want)
		}
		if store.Install(docsPin, fillEntry) == nil {
			t.Errorf("%s: Install accepted the edited entry", edit)
		}
	}
}

func TestStoreInstallsOnceInParallel(t *testing.T) {
	store := Store{t.TempDir(), t.TempDir()}
	var fills atomic.Int32
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			err := store.Install(docsPin, func(dir string) error { fills.Add(1); return fillEntry(dir) })
			if _, verified := store.Verify(docsPin); err != nil || verified != nil {
				t.Error(err, verified)
			}
		})
	}
	if group.Wait(); fills.Load() != 1 {
		t.Errorf("%d installs", fills.Load())
	}
}

func TestStoreHasNoHalfEntries(t *testing.T) {
	store := Store{t.TempDir(), t.TempDir()}
	absent := func(when string) {
		if _, err := store.Verify(docsPin); !errors.Is(err, ErrNotInstalled) {
			t.Errorf("%s: %v", when, err)
		}
	}
	err := store.Install(docsPin, func(dir string) error {
		err := fillEntry(dir)
		absent("during the install")
		return errors.Join(err, errors.New("interrupted"))
	})
	if absent("after a failure"); err == nil {
		t.Error("the failure was lost")
	}
	planted := store.folder(entry(docsPin.ID()))
	if err := os.MkdirAll(planted+"/planted", 0o700); err != nil {
		t.Fatal(err)
	}
	absent("with a folder that no install made")
	if err := store.Install(docsPin, fillEntry); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(planted + "/planted"); err == nil {
		t.Error("the planted files were kept")
	}
}

func TestStorePrune(t *testing.T) {
	store, _ := filledStore(t)
	other := docsPin
	other.Version = "2.0.0"
	if err := store.Install(other, fillEntry); err != nil {
		t.Fatal(err)
	}
	removed, err := store.Prune(map[string]bool{other.ID(): true})
	_, pruned := store.Verify(docsPin)
	_, kept := store.Verify(other)
	if removed != 1 || err != nil || !errors.Is(pruned, ErrNotInstalled) || kept != nil {
		t.Error(removed, err, pruned, kept)
	}
}

func TestStoreCopy(t *testing.T) {
	store, _ := filledStore(t)
	dir := filepath.Join(t.TempDir(), "packages", "docs@latest")
	for _, tamper := range []bool{false, false, true} {
		if tamper && (os.WriteFile(dir+"/lib/a.js", nil, 0o644) != nil || store.CompareCopy(docsPin, dir) == nil) {
			t.Fatal("the edit went unseen")
		}
		if replaced, err := store.Copy(docsPin, dir); err != nil || replaced != tamper {
			t.Fatal(replaced, err)
		}
		if data, err := os.ReadFile(dir + "/link"); string(data) != "one" {
			t.Errorf("got %q, %v", data, err)
		}
	}
}

func TestStoreReadsListingV1(t *testing.T) {
	listing, err := os.ReadFile(filepath.Join(testtool.Root(t), "testdata", "formats", "listing-v1", "listing"))
	if err != nil {
		t.Fatal(err)
	}
	// The entry's name and both places are part of the format.
	store, name := Store{t.TempDir(), t.TempDir()}, "c5b5b9483b3e9e3f468a5aac4f8cd70b4f2e33326dfc0a5fda6104adaf92f07b-"+runtime.GOOS+"-"+runtime.GOARCH
	dir := filepath.Join(store.Data, "store", name)
	if err := errors.Join(os.MkdirAll(dir, 0o700), fillEntry(dir), os.Mkdir(filepath.Join(store.State, "listings"), 0o700),
		os.WriteFile(filepath.Join(store.State, "listings", name), listing, 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Verify(docsPin); err != nil {
		t.Error(err)
	}
}
