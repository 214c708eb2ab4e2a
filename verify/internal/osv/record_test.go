package osv

import (
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testosv"
	"github.com/trustgate/trustgate/verify/internal/match"
)

func TestCovers(t *testing.T) {
	events := func(text string) string { return `"ranges": [{"type": "SEMVER", "events": [` + text + `]}]` }
	for _, c := range []struct{ versions, yes, no, maybe string }{
		{events(`{"introduced": "1.0.16"}`), "1.0.16 1.0.100 2.0.0-rc.1", "1.0.15 1.0.16-rc.1", "odd"},
		{events(`{"introduced": "0"}`), "0.0.0-a 9.9.9 odd", "", ""},
		{events(`{"introduced": "0"}, {"fixed": "1.2.0"}`), "0.0.0-a 1.2.0-rc.1", "1.2.0 1.10.0", ""},
		{events(`{"last_affected": "1.2.0"}, {"introduced": "1.2.0"}`), "1.2.0", "1.1.9 1.2.1", ""},
		{events(`{"fixed": "3.0.0"}, {"introduced": "2.0.0"}, {"introduced": "1.0.0"}, {"fixed": "1.5.0"}`),
			"1.0.0 2.9.0", "0.9.0 1.5.0 3.0.0", ""},
		{events(`{"introduced": "1.0.0"}, {"limit": "2.0.0"}`), "1.9.0", "2.0.0", ""},
		{events(`{"introduced": "1.0.0"}, {"fixed": "soon"}`), "", "", "1.0.0"},
		{`"versions": ["5.6.1"]`, "5.6.1 5.6.1+build", "5.6.0 5.6.2", ""},
		{`"versions": ["5.6.1"], ` + events(`{"introduced": "7.0.0"}`), "5.6.1 7.0.0", "6.0.0", ""},
		{`"versions": ["1.0.0"], "ranges": [{"type": "GIT", "events": [{"introduced": "0"}]}]`, "1.0.0", "2.0.0", ""},
		{`"versions": []`, "1.0.0", "", ""},
	} {
		r, err := parseRecord([]byte(testosv.Record("MAL-1", "2026-01-01", "npm", "a", c.versions, "")))
		if err != nil {
			t.Fatal(err)
		}
		for want, versions := range map[match.Answer]string{match.Yes: c.yes, match.No: c.no, match.Maybe: c.maybe} {
			for version := range strings.FieldsSeq(versions) {
				if got := r.entries(Ecosystems[0])["a"].Covers(match.NPM, version); got != want {
					t.Errorf("%s with %s: got answer %d, want %d", c.versions, version, got, want)
				}
			}
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(testosv.Record("MAL-1", "2026-01-01", "PyPI", "A_b", `"ranges": [{"events": [{"introduced": "1a"}, {"fixed": "2!1"}]}]`, ""), "1.0")
	f.Fuzz(func(t *testing.T, text, version string) {
		r, err := parseRecord([]byte(text))
		if err != nil {
			return
		}
		for _, ecosystem := range Ecosystems {
			for name, entry := range r.entries(ecosystem) {
				entry.Covers(ecosystem.Type, version)
				l, err := parseLine(line{ecosystem.Type, name, r.ID, 1, malware, nil}.bytes())
				if err != nil || l.name != name || l.id != r.ID {
					t.Errorf("%q and %q come back from the index as %+v, %v", name, r.ID, l, err)
				}
			}
		}
	})
}
