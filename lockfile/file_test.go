package lockfile

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

func fixture(t testing.TB) string {
	data, err := os.ReadFile(filepath.Join(testtool.Root(t), "testdata", "formats", "lock-v1", FileName))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFormatIsStable(t *testing.T) {
	text := fixture(t)
	for name, saved := range map[string]string{"plain": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text} {
		pins, err := Parse([]byte(saved))
		if err != nil || len(pins) != 5 {
			t.Fatalf("%s: %d pins, %v", name, len(pins), err)
		}
		slices.Reverse(pins)
		for i := range pins {
			id := pins[i].ID()
			slices.Reverse(pins[i].Packages)
			pins[i].Provenance, pins[i].Publisher = ProvenanceVerified, Publisher{Identity: "someone"}
			if pins[i].ID() != id {
				t.Errorf("the ID of %s moved", pins[i].Request)
			}
		}
		if got, err := Format(pins); err != nil || string(got) != text {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
	if pins, err := Parse(nil); err != nil || len(pins) > 0 {
		t.Errorf("an empty file gives %v, %v", pins, err)
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range [][3]string{
		{"schema = 1", "schema = 2\nnew = true", "has schema 2, and this trust reads schema 1; upgrade"},
		{"schema = 1", "schema = '1'", "trust.lock:2: schema has a value of the wrong type"},
		{"schema = 1", "schema = 1\npin = " + strings.Repeat("[", 8<<20), "trust.lock:3: "},
		{"schema = 1", "", "lacks the line"},
		{"schema = 1", "schema = ", "trust.lock:2: "},
		{"[[pin]]", "<<<<<<< HEAD\n[[pin]]", "trust.lock:4: holds an unresolved merge conflict"},
		{"ecosystem = 'npm'", "ecosystem = 'npm'\nregistry = 'http://r.test'", `unknown key "pin.registry"`},
		{"ecosystem = 'npm'", "ecosystem = 'npm'\nprovenance = 'verified'", "unknown key"},
		{"name = 'left'", "name = '--registry=x'", "not a valid name"},
		{"name = 'https://git.example.com/a'", "name = '--upload-pack=x'", "trust.lock:4: pin"},
		{"name = 'https://git.example.com/a'", "name = 'ext::sh'", "is not a name"},
		{"version = '1.1.0'", "version = 'http://r.test/a.tgz'", "not an exact version"},
		{"version = '1.1.0'", "version = '1.1.0-a.tgz'", "not an exact version"},
		{"path = 'docs/node_modules/left'", "path = '../../left'", "not a folder below"},
		{"path = 'docs/node_modules/left'", "path = 'left'", "listed twice"},
		{"digests = ['sha512-", "digests = ['md5-", "not a digest"},
		{`sys_platform == 'win32'`, `x\n--index-url http://r.test`, "not an environment marker"},
		{"version = '2.4.1'", "version = '2.4.2'", "packages lacks docs 2.4.2"},
		{"request = 'pypi:fetch'", "request = 'npm:docs'", "listed twice"},
	} {
		_, err := Parse([]byte(strings.Replace(fixture(t), c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.80s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestServes(t *testing.T) {
	for spec, want := range map[string]bool{"docs": true, "docs@^2": true, "docs@2.4.1": true, "docs@=2.4.1": true, "docs@2.4.0": false, "other": false} {
		launch, _ := Plugin(spec)
		if got := (Pin{Request: launch.Key(), Ecosystem: NPM, Name: "docs", Version: "2.4.1"}).Serves(launch); got != want {
			t.Errorf("%s: got %v", spec, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	// The fuzzer shrinks each find in quadratic time, so seeds are as small as a valid pin can be.
	for _, pin := range []string{
		"ecosystem='git',name='a@b:c',version='" + strings.Repeat("a", 40) + "'",
		"ecosystem='npm',name='a',version='1.0.0',packages=[{name='a',version='1.0.0',digests=['sha1-" + strings.Repeat("A", 27) + "=']}]",
		"ecosystem='pypi',name='a',version='1',packages=[{name='a',version='1',marker='a',digests=['sha256:" + strings.Repeat("a", 64) + "']}]",
	} {
		seed := []byte("schema=1\npin=[{request='a'," + pin + "}]")
		if _, err := Parse(seed); err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		pins, err := Parse(data)
		if err != nil {
			return
		}
		ids := func(pins []Pin) map[string]bool {
			set := map[string]bool{}
			for _, pin := range pins {
				set[pin.ID()] = true
			}
			return set
		}
		written, err := Format(pins)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Parse(written)
		rewritten, _ := Format(again)
		if err != nil || !reflect.DeepEqual(ids(pins), ids(again)) || !bytes.Equal(written, rewritten) {
			t.Fatalf("%v\n%s", err, written)
		}
	})
}
