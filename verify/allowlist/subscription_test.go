package allowlist_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/publishers"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDirs(t *testing.T) userdir.Dirs {
	dirs := userdir.Below(t.TempDir())
	dirs.SystemRoot = t.TempDir()
	return dirs
}

func subscribe(t *testing.T, scope liststore.Scope, entries string) {
	t.Helper()
	defer must(scope.Lock())()
	check(t, scope.Write(liststore.Subscription{Name: "acme", Source: "/list.toml", Serial: 7, RefreshSeconds: 3600, Synced: now}, compile("advise", entries)))
}

const denyEvil = "deny = [{package = 'pkg:npm/evil'}]"

func TestBrokenCacheNeverLoads(t *testing.T) {
	dirs := newDirs(t)
	subscribe(t, liststore.UserScope(dirs), denyEvil)
	expect(t, must(allowlist.Load(allowlist.Options{Internal: dirs})), allowlist.Denied, server("npx evil"))
	index := must(filepath.Glob(filepath.Join(dirs.State(), "allowlists", "*.index")))[0]
	record := filepath.Join(dirs.Config(), "allowlists", "acme.json")
	refuse := func(path string, data []byte, cause string) {
		t.Helper()
		good := must(os.ReadFile(path))
		if check(t, os.Remove(path)); data != nil {
			check(t, os.WriteFile(path, data, 0o600))
		}
		if _, err := allowlist.Load(allowlist.Options{Internal: dirs}); fault.CodeOf(err) != fault.Verification || !strings.Contains(err.Error(), cause) {
			t.Fatalf("with %q: got %v, want %q", data, err, cause)
		}
		check(t, os.WriteFile(path, good, 0o600))
	}
	good := must(os.ReadFile(index))
	for i := range good {
		altered := bytes.Clone(good)
		altered[i] ^= 1
		refuse(index, altered, "was altered")
	}
	refuse(index, good[:len(good)-1], "was altered")
	refuse(index, compile("advise", ""), "was altered")
	refuse(index, nil, "is missing")
	for old, text := range map[string][2]string{
		"{": {"", "is damaged"}, `"format": 1`: {`"format": 2`, "newer version"}, `"serial": 7`: {`"serial": 1`, "does not match"},
		`"acme"`: {`"other"`, "is damaged"}, `"index_sha256": "`: {`"index_sha256": "/`, "is damaged"},
	} {
		refuse(record, bytes.Replace(must(os.ReadFile(record)), []byte(old), []byte(text[0]), 1), text[1])
	}
	check(t, liststore.UserScope(dirs).Unsubscribe("acme"))
	if lists, err := allowlist.Load(allowlist.Options{Internal: dirs}); len(lists) > 0 || err != nil {
		t.Errorf("after the removal: %v, %v", lists, err)
	}
}

func TestLoadDuringSync(t *testing.T) {
	dirs := newDirs(t)
	subscribe(t, liststore.UserScope(dirs), denyEvil)
	done := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				if lists, err := allowlist.Load(allowlist.Options{Internal: dirs}); len(lists) != 1 {
					t.Errorf("got %d lists, %v", len(lists), err)
					return
				}
			}
		}
	})
	for i := range 40 {
		subscribe(t, liststore.UserScope(dirs), "deny = [{package = 'pkg:npm/evil', reason = '"+strings.Repeat("x", i)+"'}]")
	}
	close(done)
	reader.Wait()
	if left := must(filepath.Glob(filepath.Join(dirs.State(), "allowlists", "*.index"))); len(left) != 1 {
		t.Errorf("left %v", left)
	}
}

func TestUserCopyOnlyTightens(t *testing.T) {
	dirs := newDirs(t)
	subscribe(t, liststore.SystemScope(dirs), denyEvil+"\nallow = [{package = 'pkg:npm/old', preapprove = true}]")
	expect(t, must(allowlist.Load(allowlist.Options{Internal: dirs})), allowlist.Preapproved, server("npx old@1.0.0"))
	subscribe(t, liststore.AheadScope(dirs), "deny = [{package = 'pkg:npm/worse'}]\nallow = [{package = 'pkg:npm/evil'}, {package = 'pkg:npm/new', preapprove = true}]")
	lists := must(allowlist.Load(allowlist.Options{Internal: dirs}))
	expect(t, lists, allowlist.Denied, server("npx evil"), server("npx worse"))
	expect(t, lists, allowlist.Unlisted, server("npx new@1.0.0"), server("npx old@1.0.0"))
}

func TestSystemFilesMustBeTheAdministrators(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dirs := newDirs(t)
	subscribe(t, liststore.SystemScope(dirs), denyEvil)
	folder := filepath.Join(dirs.System(), "allowlists")
	for _, path := range append(must(filepath.Glob(filepath.Join(folder, "acme*"))), folder, dirs.System()) {
		mode := must(os.Stat(path)).Mode().Perm()
		if mode&0o004 == 0 {
			t.Errorf("%s has the mode %v, so users cannot read it", path, mode)
		}
		check(t, os.Chmod(path, mode|0o002))
		if _, err := allowlist.Load(allowlist.Options{Internal: dirs}); err == nil {
			t.Errorf("loaded although anyone can write %s", path)
		}
		check(t, os.Chmod(path, mode))
		if os.Chown(path, os.Getuid()+1, -1) == nil {
			if _, err := allowlist.Load(allowlist.Options{Internal: dirs}); err == nil {
				t.Errorf("loaded although %s is a user's", path)
			}
			check(t, os.Chown(path, os.Getuid(), -1))
		}
	}
	expect(t, must(allowlist.Load(allowlist.Options{Internal: dirs})), allowlist.Denied, server("npx evil"))
}

func TestStale(t *testing.T) {
	dirs := newDirs(t)
	subscribe(t, liststore.UserScope(dirs), "")
	list := must(liststore.Survey(dirs))[0]
	list.Subscription.Failed = now.Add(2 * time.Hour)
	for minutes, want := range map[time.Duration]bool{-1: true, 0: false, 59: false, 60: true, 121: false, 126: true} {
		if got := list.Stale(now.Add(minutes * time.Minute)); got != want {
			t.Errorf("%d minutes after the sync: stale is %v", minutes, got)
		}
	}
}

func TestFormatVersion1(t *testing.T) {
	folder := filepath.Join(testtool.Root(t), "testdata", "formats", "allowlist-v1")
	dirs := userdir.Dirs{ConfigHome: filepath.Join(folder, "config"), StateHome: filepath.Join(folder, "state"), SystemRoot: t.TempDir()}
	lists := must(allowlist.Load(allowlist.Options{Internal: dirs}))
	pin := lockfile.Pin{Ecosystem: lockfile.OCI, Name: "r.example/docs", Version: digest}
	subject := server("docker run r.example/docs@" + digest)
	expect(t, lists, allowlist.Denied, subject, server("npx evil@1.2.3"), server("URL https://evil.example/mcp"), setting("codex", "sandbox_mode", "danger-full-access"))
	subject.Launches[0].Publisher = func() lockfile.Publisher { return publishers.Verified(dirs, pin) }
	expect(t, lists, allowlist.Listed, subject, server("npx evil@2.0.0"))
	expect(t, lists, allowlist.Preapproved, server("npx docs@2.4.0 --safe"))
}
