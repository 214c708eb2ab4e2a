package verify

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
)

const ownDir = "node_modules/docs"

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func text(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}

func installVersion(t *testing.T, store Store, version string) lockfile.Pin {
	t.Helper()
	pin := docsPin
	pin.Version = version
	err := store.Install(pin, func(dir string) error {
		for _, name := range []string{"cli.js", "lib/index.js", "config.db.js", "seed.json", "../dep/index.js", "../x.dist-info/RECORD"} {
			put(t, filepath.Join(dir, ownDir), name, version)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pin
}

func working(t *testing.T, store Store, pin lockfile.Pin, workspace string, inUse ...lockfile.Pin) string {
	t.Helper()
	copied, err := store.WorkingCopy(pin, workspace, inUse)
	if err != nil {
		t.Fatal(err)
	}
	return copied.Own
}

// holds reports whether some file below dir has this text.
func holds(dir, want string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		found = found || text(path, "") == want
		return nil
	})
	return found
}

func TestOnlyDataMayBeAdded(t *testing.T) {
	store := Store{t.TempDir(), t.TempDir()}
	pin := installVersion(t, store, "1")
	for name, isData := range map[string]bool{
		"memory.jsonl": true, "memory.jsonl.4f.tmp": true, "data/notes.json": true, "a.sqlite-wal": true, "logs/a/b.log": true,
		"evil.js": false, "a.node": false, "a.pth": false, "a.py": false, "noending": false, ".env": false, "a.json.mjs": false,
		"package.json": false, "lib/PACKAGE.JSON": false, "tsconfig.json": false, "lib.json": false, "config.db": false,
		"node_modules/dep/a.json": false, "../dep.json": false, "../x.dist-info/entry_points.txt": false, "seed.json": false,
	} {
		own := working(t, store, pin, name)
		put(t, own, name, "added "+name)
		_, err := store.WorkingCopy(pin, name, nil)
		_, verified := store.VerifyWorkingCopy(pin, name)
		if isData != (err == nil) || isData != (verified == nil) || !isData && fault.CodeOf(err) != fault.Verification {
			t.Errorf("%s: %v, %v", name, err, verified)
		}
		if err := store.ResetWorkingCopy(pin, name); err != nil {
			t.Fatal(err)
		}
		if stayed := text(working(t, store, pin, name), name) == "added "+name; stayed != isData || !holds(store.Data, "added "+name) {
			t.Errorf("%s: stayed %v after a reset, or was lost", name, stayed)
		}
	}
	own := working(t, store, pin, "program")
	put(t, own, "a.json", "")
	if err := os.Chmod(filepath.Join(own, "a.json"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := store.WorkingCopy(pin, "program", nil); err == nil {
		t.Error("an executable file passed as data")
	}
}

func TestDataStaysWithItsWorkspace(t *testing.T) {
	store := Store{t.TempDir(), t.TempDir()}
	one, two := installVersion(t, store, "1"), installVersion(t, store, "2")
	put(t, working(t, store, one, "/a"), "data/memory.jsonl", "a's")
	expect := func(when string, pin lockfile.Pin) {
		t.Helper()
		a, b := working(t, store, pin, "/a"), working(t, store, pin, "/b")
		if text(a, "data/memory.jsonl") != "a's" || text(b, "data/memory.jsonl") != "" || text(a, "cli.js") != pin.Version {
			t.Errorf("%s: the data or the code is wrong", when)
		}
	}
	expect("at the next start", one)
	expect("after an update", two)
	expect("back on the old version", one)
	if err := store.Remove(one); err != nil {
		t.Fatal(err)
	}
	expect("after a repair", installVersion(t, store, "1"))
	if _, err := store.Prune(nil); err != nil || holds(store.Data, "1") || holds(store.Data, "2") {
		t.Errorf("a prune left installed files: %v", err)
	}
	three := installVersion(t, store, "3")
	expect("after a prune", three)
	if beside := working(t, store, installVersion(t, store, "4"), "/a", three); text(beside, "data/memory.jsonl") != "" {
		t.Error("a second version took the data of one that is in use")
	}
}

func TestAWorkingCopyCannotHideOrSpreadAnEdit(t *testing.T) {
	store := Store{t.TempDir(), t.TempDir()}
	pin := installVersion(t, store, "1")
	put(t, working(t, store, pin, "/a"), "cli.js", "edited")
	if _, err := store.WorkingCopy(pin, "/a", nil); err == nil || !strings.Contains(err.Error(), "cli.js\" was changed") {
		t.Errorf("got %v", err)
	}
	own := working(t, store, pin, "/b")
	put(t, own, "../dep/index.js", "edited through the link")
	if _, err := store.WorkingCopy(pin, "/b", nil); err == nil {
		t.Error("an edited dependency passed")
	}
}

func TestDataInAnEntryIsNeverLost(t *testing.T) {
	store := Store{t.TempDir(), t.TempDir()}
	pin := installVersion(t, store, "1")
	dir, _ := store.Verify(pin)
	put(t, dir, ownDir+"/memory.jsonl", "from an earlier release")
	if text(working(t, store, pin, "/a"), "memory.jsonl") != "from an earlier release" {
		t.Error("the working copy did not take the entry's data")
	}
	put(t, dir, ownDir+"/notes.json", "data")
	put(t, dir, ownDir+"/extra.js", "code")
	if _, err := store.Prune(nil); err != nil || !holds(store.kept(), "data") || !holds(store.kept(), "code") {
		t.Errorf("a prune lost files: %v", err)
	}
}

func TestCopyKeepsWhatItDidNotInstall(t *testing.T) {
	store, cache := Store{t.TempDir(), t.TempDir()}, t.TempDir()
	dir := filepath.Join(cache, "docs")
	put(t, dir, "own.js", "the agent's")
	for _, version := range []string{"1", "1", "2"} {
		if _, err := store.Copy(installVersion(t, store, version), dir); err != nil {
			t.Fatal(err)
		}
		put(t, dir, ownDir+"/notes.log", text(dir, ownDir+"/notes.log")+version)
	}
	if got := text(dir, ownDir+"/notes.log"); got != "112" || holds(dir, "the agent's") || !holds(cache, "the agent's") || holds(cache, "1") {
		t.Errorf("the data is %q, or a file was lost or left", got)
	}
}
