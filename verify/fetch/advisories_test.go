package fetch_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/examplehome"
	"github.com/trustgate/trustgate/internal/dev/testosv"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/fetch"
)

func ExampleClient_RefreshAdvisories() {
	defer examplehome.Use()()
	mirror := filepath.Join(os.Getenv("HOME"), "osv")
	if err := testosv.WriteArchive(mirror, "npm", maps.All(reports{"MAL-1": report("MAL-1", "2026-01-01", "")})); err != nil {
		log.Fatal(err)
	}

	if err := (fetch.Client{}).RefreshAdvisories(context.Background(), mirror); err != nil {
		log.Fatal(err)
	}
	index, err := advisory.Load(advisory.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(index.Match(advisory.Use{Launch: lockfile.Launches([]string{"npx", "bad@1.0.0"})[0]}))
	// Output: [bad 1.0.0 is malware (MAL-1)] <nil>
}

type reports = map[string]string

const withdrawal = `, "withdrawn": "2026-01-02T00:00:00Z"`

func report(id, day, more string) string {
	return testosv.Record(id, day, "npm", "bad", `"versions": ["1.0.0"]`, more)
}

// mirror is a source, as a folder and on loopback.
type mirror struct {
	*testing.T
	dir, url string
	mutex    sync.Mutex
	asked    []string
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{T: t, dir: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if name, ok := strings.CutPrefix(r.URL.Path, "/npm/"); ok {
			m.asked = append(m.asked, name)
		}
		http.FileServer(http.Dir(m.dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mirror) must(err error) {
	if m.Helper(); err != nil {
		m.Fatal(err)
	}
}

func (m *mirror) archive(records reports) {
	m.must(testosv.WriteArchive(m.dir, "npm", maps.All(records)))
}

func (m *mirror) file(name, text string) {
	m.must(os.WriteFile(filepath.Join(m.dir, "npm", name), []byte(text), 0o600))
}

func (m *mirror) refresh(source string) error {
	return fetch.Client{}.RefreshAdvisories(m.Context(), source)
}

func matching(argv ...string) (string, error) {
	index, err := advisory.Load(advisory.Options{})
	if err != nil {
		return "", err
	}
	matches, err := index.Match(advisory.Use{Launch: lockfile.Launches(argv)[0]})
	var ids []string
	for _, m := range matches {
		ids = append(ids, m.ID+map[bool]string{true: "!"}[m.Denies()])
	}
	slices.Sort(ids)
	return strings.Join(ids, " "), err
}

// want compares the IDs that match bad@1.0.0. Those that deny end in "!".
func (m *mirror) want(ids string) {
	m.Helper()
	if got, err := matching("npx", "bad@1.0.0"); got != ids || err != nil {
		m.Fatalf("matches are %q, %v; want %q", got, err, ids)
	}
}

func TestOnlyAWithdrawalEndsMalware(t *testing.T) {
	t.Cleanup(examplehome.Use())
	m, other := newMirror(t), newMirror(t)
	first := reports{"MAL-1": report("MAL-1", "2026-01-01", ""), "GHSA-1": report("GHSA-1", "2026-01-01", "")}
	m.archive(first)
	m.must(m.refresh(m.dir))
	m.want("GHSA-1 MAL-1!")
	for _, records := range []reports{
		{},
		{"MAL-1": `{"id": "MAL-1", "modified": "2026-03-01T00:00:00Z"}`},
		{"MAL-1": testosv.Record("MAL-1", "2025-01-01", "npm", "bad", `"versions": ["0.1.0"]`, "")},
	} {
		other.archive(records)
		m.must(m.refresh(other.url))
		if got, _ := matching("npx", "bad@1.0.0"); !strings.Contains(got, "MAL-1!") {
			t.Fatalf("after %v, matches are %q", records, got)
		}
	}
	other.archive(reports{"MAL-1": report("MAL-1", "2026-01-02", withdrawal)})
	m.must(m.refresh(other.url))
	m.want("")
	// A mirror that lags does not bring it back.
	m.must(m.refresh(m.dir))
	m.want("GHSA-1")
}

func TestADamagedDownloadKeepsTheLastGoodIndex(t *testing.T) {
	t.Cleanup(examplehome.Use())
	m := newMirror(t)
	m.archive(reports{"MAL-1": report("MAL-1", "2026-01-01", "")})
	m.must(m.refresh(m.url))
	before, _ := advisory.Load(advisory.Options{})
	withdrawn := reports{"MAL-1": report("MAL-1", "2026-01-02", withdrawal)}
	path := filepath.Join(m.dir, "npm", "all.zip")
	m.archive(withdrawn)
	whole, err := os.ReadFile(path)
	m.must(err)
	for name, damage := range map[string]func(){
		"cut off":      func() { m.file("all.zip", string(whole[:len(whole)/2])) },
		"flipped":      func() { m.file("all.zip", string(whole[:60])+"xx"+string(whole[62:])) },
		"a login page": func() { m.file("all.zip", "<html>") },
		"a bad record": func() { m.archive(reports{"MAL-1": withdrawn["MAL-1"], "MAL-2": `{"id": `}) },
		"gone":         func() { m.must(os.Remove(path)) },
	} {
		damage()
		if err := m.refresh(m.url); err == nil || !strings.Contains(err.Error(), "npm/all.zip") {
			t.Errorf("%s: the error is %v", name, err)
		}
		m.want("MAL-1!")
		after, _ := advisory.Load(advisory.Options{})
		if was, _ := before.Covers(lockfile.NPM); fmt.Sprint(after.Covers(lockfile.NPM)) != fmt.Sprint(was, true) {
			t.Errorf("%s: the data's age or counts changed", name)
		}
	}
	m.archive(withdrawn)
	m.must(m.refresh(m.url))
	m.want("")
}

func TestARefreshFetchesOnlyWhatChanged(t *testing.T) {
	t.Cleanup(examplehome.Use())
	m := newMirror(t)
	m.archive(reports{"MAL-1": report("MAL-1", "2026-01-01", ""), "GHSA-1": report("GHSA-1", "2026-01-01", "")})
	m.file("modified_id.csv", "2026-01-01T00:00:00Z,MAL-1\n2026-01-01T00:00:00Z,GHSA-1\n")
	m.must(m.refresh(m.url))

	m.file("modified_id.csv", "2026-01-03T00:00:00Z,MAL-2\r\n2026-01-02T00:00:00Z,MAL-1\r\n2026-01-01T00:00:00Z,GHSA-1\r\n")
	m.file("MAL-1.json", report("MAL-1", "2026-01-02", withdrawal))
	if err := m.refresh(m.url); err == nil {
		t.Error("a missing record was no failure")
	}
	m.want("GHSA-1 MAL-1!")
	m.file("MAL-2.json", report("MAL-2", "2026-01-03", ""))
	for _, want := range []string{"MAL-1.json MAL-2.json modified_id.csv", "modified_id.csv"} {
		m.asked = nil
		m.must(m.refresh(m.url))
		m.want("GHSA-1 MAL-2!")
		if slices.Sort(m.asked); strings.Join(m.asked, " ") != want {
			t.Errorf("asked for %v, want %s", m.asked, want)
		}
	}
}

func TestNamesAndVersionsMatchInEverySpelling(t *testing.T) {
	t.Cleanup(examplehome.Use())
	m := newMirror(t)
	from := func(version string) string {
		return `"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "` + version + `"}]}]`
	}
	for ecosystem, records := range map[string]reports{
		"npm": {
			"MAL-1":  testosv.Record("MAL-1", "2026-01-01", "npm", "@acme/bad", from("1.0.16"), ""),
			"GHSA-1": report("GHSA-1", "2026-01-01", `, "database_specific": {"severity": 3, "cwe_ids": ["CWE-506"]}`),
		},
		"PyPI": {"MAL-2": testosv.Record("MAL-2", "2026-01-01", "PyPI", "Bad_Tool", from("2.0rc1"), "")},
		"Go":   {"MAL-3": testosv.Record("MAL-3", "2026-01-01", "Go", "example.com/bad", from("1.2.0"), "")},
	} {
		m.must(testosv.WriteArchive(m.dir, ecosystem, maps.All(records)))
	}
	m.must(m.refresh(m.dir))
	for command, want := range map[string]string{
		"npx @acme/bad@1.0.16": "MAL-1!", "npx @acme/bad@1.0.15": "", "npx -y @acme/bad": "MAL-1!", "npx -y @acme/bad@^0.9": "MAL-1",
		"npx bad@1.0.0": "GHSA-1!", "npx -y bad": "GHSA-1", "npx github:acme/bad": "", "uvx bad==1.0.0": "",
		"uvx bad.tool==2.0": "MAL-2!", "uvx bad-tool==2.0b1": "", "uvx --with bad-tool==2.1 good": "MAL-2!",
		"go run example.com/bad/cmd/x@v1.2.0": "MAL-3!", "go run example.com/badge@v1.2.0": "",
	} {
		if got, err := matching(strings.Fields(command)...); got != want || err != nil {
			t.Errorf("%s matches %q, %v; want %q", command, got, err, want)
		}
	}
}

func TestADamagedIndexIsAnErrorUntilItIsFetchedAgain(t *testing.T) {
	t.Cleanup(examplehome.Use())
	m := newMirror(t)
	m.archive(reports{"MAL-1": report("MAL-1", "2026-01-01", "")})
	m.must(m.refresh(m.dir))
	for _, pattern := range []string{"data/*/index", "head.json"} {
		for name, damage := range map[string]func(data []byte) []byte{
			"empty":  func([]byte) []byte { return nil },
			"zeroed": func(data []byte) []byte { return make([]byte, len(data)) },
			"renamed": func(data []byte) []byte {
				return []byte(strings.NewReplacer("bad", "bed", "buckets", "b").Replace(string(data)))
			},
		} {
			paths, _ := filepath.Glob(filepath.Join(advisory.Folder(advisory.Options{}), pattern))
			if len(paths) != 1 {
				t.Fatalf("%s is %v", pattern, paths)
			}
			data, err := os.ReadFile(paths[0])
			m.must(errors.Join(err, os.WriteFile(paths[0], damage(data), 0o600)))
			if _, err := matching("npx", "bad@1.0.0"); !errors.Is(err, fault.State) {
				t.Errorf("%s, %s: the error is %v", pattern, name, err)
			}
			m.must(m.refresh(m.dir))
			m.want("MAL-1!")
		}
	}
}

func TestRecordsThatNameNoPackageAreCounted(t *testing.T) {
	t.Cleanup(examplehome.Use())
	m := newMirror(t)
	m.archive(reports{
		"MAL-1": testosv.Record("MAL-1", "2026-01-01", "npm.", "bad", `"versions": ["1.0.0"]`, ""),
		"MAL-2": report("MAL-2", "2026-01-01", ""), "MAL-3": report("MAL-3", "2026-01-01", withdrawal),
	})
	var progress strings.Builder
	m.must(fetch.Client{Progress: &progress}.RefreshAdvisories(t.Context(), m.dir))
	if m.want("MAL-2!"); !strings.HasSuffix(progress.String(), "ecosystem: 1\n") {
		t.Errorf("the refresh said %q", progress.String())
	}
}

func TestASourceMustNotBeOpenToTheNetwork(t *testing.T) {
	for source, usable := range map[string]bool{
		"https://mirror.example.com/osv/": true, "http://127.0.0.1:8/osv": true, "http://[::1]/": true, "osv": true,
		"http://mirror.example.com": false, "ftp://127.0.0.1": false, "https://me:secret@mirror.example.com": false, "https://": false,
	} {
		if _, err := advisory.CheckSource(source); (err == nil) != usable || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", source, err)
		}
	}
}
