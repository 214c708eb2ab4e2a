package listfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

const header = "schema = 1\nname = \"acme\"\nserial = 42 # keep\nexpires = 2027-03-01T00:00:00Z\nmode = \"enforce\"\n"

const example = header + `covers = ["server", "plugin"]
contact = "security@example.com"

[[allow]]
package = "pkg:npm/%40acme/docs-mcp"
versions = ">=2.4.0 <3"
publisher = { identity = "https://github.com/acme/docs-mcp/", issuer = "https://token.actions.githubusercontent.com" }
preapprove = true
args = []
env = ["DOCS_API_KEY"]

[[allow]]
url = "https://mcp.example.com/v1"

[[deny]]
setting = "codex:sandbox_mode"
value = "danger-full-access"
reason = "SEC-114"
`

func index(t *testing.T, text string) []byte {
	t.Helper()
	list, err := Parse("list.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	data, err := list.Index()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAsPeopleSaveIt(t *testing.T) {
	want := index(t, example)
	for what, text := range map[string]string{
		"a byte order mark": decode.BOM + example,
		"CRLF":              strings.ReplaceAll(example, "\n", "\r\n"),
		"tabs":              strings.ReplaceAll(strings.ReplaceAll(example, " = ", "\t=\t"), "\n", "\n\t"),
		"no final newline":  strings.TrimSpace(example),
		"comments":          "# Список " + strings.Repeat("[", 99) + "\n" + example,
		"a date":            strings.Replace(example, "T00:00:00Z", "", 1),
		"another zone":      strings.Replace(example, "T00:00:00Z", " 02:00:00+02:00", 1),
	} {
		if got := index(t, text); !bytes.Equal(got, want) {
			t.Errorf("%s reads as\n%s", what, got)
		}
		edited, err := Edit([]byte(text), map[string]string{"serial": "100"})
		if want := strings.Replace(text, "42 #", "100 #", 1); err != nil || string(edited) != want {
			t.Errorf("%s is edited to %q, %v", what, edited, err)
		}
		edited, err = Edit([]byte(text), map[string]string{"expires": "2030-01-01T00:00:00Z"})
		if want := bytes.Replace(want, []byte("2027-03"), []byte("2030-01"), 1); err != nil || !bytes.Equal(index(t, string(edited)), want) {
			t.Errorf("%s is edited to %q, %v", what, edited, err)
		}
	}
}

func TestErrors(t *testing.T) {
	deny := func(lines string) string { return header + "[[deny]]\n" + lines }
	second := strings.Replace(header, "schema = 1", "schema = 2", 1)
	entry := func(table, lines string) string { return second + "[[" + table + "]]\npackage = 'pkg:npm/a'\n" + lines }
	for _, c := range [][2]string{
		{header + "max_age = '72h'", "list.toml:6: max_age needs schema = 2"},
		{deny("package = 'pkg:npm/a'\nexpires = 2027-01-01"), "list.toml:8: expires needs schema = 2"},
		{second + "max_age = '3d'", "list.toml:6: max_age must be a duration"},
		{second + "max_age = '-1h'", "max_age must be a duration"},
		{second + "max_age = 72", "list.toml:6: max_age has a value of the wrong type"},
		{second + "require = ['signed']", "list.toml:6: require may hold"},
		{second + "next_keys = ['-----BEGIN PUBLIC KEY-----AAAA-----END PUBLIC KEY-----']", "list.toml:6: next_keys: entry 1"},
		{second + "next_keys = [" + strings.Repeat("'',", maxNextKeys+1) + "]", "limit of 16 keys"},
		{entry("allow", "groups = []"), "list.toml:8: allow entry 1: groups is empty"},
		{entry("allow", "groups = ['a b']"), `the group "a b"`},
		{entry("allow", "expires = '2027-01-01'"), "list.toml:8: allow entry 1: expires must"},
		{entry("allow", "except = {groups = ['a']}"), "only with a deny"},
		{entry("allow", "grants = {host = ['a']}"), `list.toml:8: unknown key "host"`},
		{entry("allow", "grants = {hosts = ['https://a']}"), "grants.hosts"},
		{entry("deny", "grants = {}"), "only with an allow"},
		{entry("deny", "except = {}"), "list.toml:8: deny entry 1: except: it needs"},
		{entry("deny", "except = {groups = []}"), "groups is empty"},
		{entry("deny", "except = {until = 2027-01-01T00:00:00}"), "until must"},
		{entry("deny", "[deny.except]\ngroup = ['a']"), `list.toml:9: unknown key "group"`},
		{"", "list.toml: is empty"},
		{"\xff\xfes\x00", "UTF-16"},
		{"s\x00c\x00", "UTF-16"},
		{header + "contact = \"\xe9\"", "list.toml:6: is not valid UTF-8"},
		{header + "#" + strings.Repeat("x", MaxSize), "limit of 16 MiB"},
		{header + "covers = " + strings.Repeat("[", 1<<20), "list.toml:6: nested deeper"},
		{header + "contact = \"a", "list.toml:6: "},
		{header + "serial = 43", "list.toml:6: "},
		{"future = 1\nschema = 3", "list.toml:2: has schema 3"},
		{strings.Replace(header, "schema = 1\n", "", 1), "schema = 2 is missing"},
		{strings.Replace(header, "acme", "../x", 1), "list.toml:2: name must"},
		{strings.Replace(header, "42", "-1", 1), "list.toml:3: serial must"},
		{strings.Replace(header, "42", `"42"`, 1), "list.toml:3: serial has a value of the wrong type"},
		{strings.Replace(header, "Z", "", 1), "list.toml:4: expires must"},
		{strings.Replace(header, "enforce", "Enforce", 1), "list.toml:5: mode must"},
		{header + "covers = ['servers']", "list.toml:6: covers may"},
		{header + "Serial = 43", `list.toml:6: unknown key "Serial"`},
		{header + "[[denny]]", `list.toml:6: unknown key "denny"`},
		{header + "[deny]\npackage = 'pkg:npm/a'", "list.toml:6: write [[deny]]"},
		{header + "deny = [\n{package = 'pkg:npm/a'},\n{name = 'docs'}]", `list.toml:8: unknown key "name"`},
		{header + "deny = [\n{package = 'pkg:npm/a'},\n{url = 'a'}]", "list.toml:8: deny entry 2: url"},
		{deny("package = 'pkg:npm/a'\nversion = '1'"), `list.toml:8: unknown key "version"`},
		{deny("package = 'pkg:npm/a'\n[deny.publisher]\nsubject = 'a'"), `list.toml:9: unknown key "subject"`},
		{deny("package = 'pkg:npm/a'\nmode = 'audit'"), `unknown key "mode"`},
		{deny("reason = 'a'"), "list.toml:6: deny entry 1: it must have exactly one"},
		{deny("package = 'pkg:npm/a'\nurl = ''"), "exactly one"},
		{deny("package = 'pkg:npm/a'\npreapprove = true"), "a deny cannot"},
		{deny("package = 'pkg:npm/a'\n[[deny]]\npackage = 'a'"), "list.toml:9: deny entry 2: package \"a\": it is not a package URL"},
		{deny("package = 'pkg:cargo/a'"), "is not one of"},
		{deny("package = 'pkg:npm/acme/a'"), "an npm name is"},
		{deny("package = 'pkg:npm/a*'"), "wildcard"},
		{deny("package = 'pkg:npm/a%0Ab'"), "character"},
		{deny("package = 'pkg:npm/a@^1'"), "put a range in versions"},
		{deny("package = 'pkg:npm/a?repository_url=x'"), "qualifier"},
		{deny("package = 'pkg:docker/a:1'"), "tag follows @"},
		{deny("package = 'pkg:github/a/b@abcdef1'"), "commit in full"},
		{deny("package = 'pkg:npm/a@1.0.0'\nversions = '1'"), "keep one"},
		{deny("package = 'pkg:npm/a'\nversions = 'latest'"), "list.toml:8: deny entry 1: versions \"latest\""},
		{deny("package = 'pkg:npm/a'\nversions = ''"), "not a range"},
		{deny("package = 'pkg:npm/a'\nversions = '1.0.0, 1.0.1'"), "no version is in it"},
		{deny("package = 'pkg:npm/a'\npublisher = {identity = 'a'}"), "publisher needs"},
		{deny("url = 'https://*.example.com'"), "wildcard"},
		{deny("url = 'https://example.com/?a'"), "query"},
		{deny("url = 'https://user@example.com'"), "user name"},
		{deny("url = 'https://example.com'\nversions = '1'"), "only with package"},
		{deny("digest = 'abc'"), "64 hexadecimal"},
		{deny("setting = 'sandbox_mode'"), "AGENT:KEY"},
		{deny("setting = 'codex:a'\nvalue = [1]"), "one string"},
		{header + "[[allow]]\nsetting = 'codex:a'", "needs the value"},
		{header + "deny = [" + strings.Repeat("{},", maxEntries+1) + "]", "limit of 100000 entries"},
	} {
		if _, err := Parse("list.toml", []byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200q: got %v, want %q", strings.TrimPrefix(c[0], header), err, c[1])
		}
	}
}

// The compiled form must answer exactly as the library does, for every version near any that a range names.
func TestRangesAgreeWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	literal := func() string {
		text := pick("", "", "v") + pick("0", "1", "2", "0", "1", "2", "*")
		for range min(random.IntN(4), 2) {
			text += "." + pick("0", "1", "2", "0", "1", "2", "x")
		}
		return text + pick("", "", "", "", "-0", "-a", "-a.1", "+b-1")
	}
	var versions []*semver.Version
	for n := range uint64(4 * 4 * 4) {
		for _, prerelease := range []string{"", "0", "0.0", "1", "a", "a.0", "a.1", "a.1.0", "a.b", "b"} {
			versions = append(versions, semver.New(n/16, n/4%4, n%4, prerelease, ""))
		}
	}
	compiled := 0
	for range 600 {
		text := literal() + " - " + literal()
		if random.IntN(8) > 0 {
			text = ""
			for i := range 1 + random.IntN(3) {
				if i > 0 {
					text += pick(" ", ", ", " || ")
				}
				text += pick("", "=", "!=", ">", "<", ">=", "<=", "~", "~>", "^", ">= ") + literal()
			}
		}
		constraint, err := semver.NewConstraint(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		constraint.IncludePrerelease = random.IntN(2) == 0
		got, err := compileRange(text, constraint.IncludePrerelease)
		if err == nil {
			compiled++
		} else if got = new(match.Range); !strings.Contains(err.Error(), "no version is in it") {
			continue
		}
		for _, version := range versions {
			if want := constraint.Check(version); got.Contains(version.String()) != want {
				t.Fatalf("%q (prereleases %v) for %s: want %v from %+v", text, constraint.IncludePrerelease, version, want, got)
			}
		}
	}
	if compiled < 400 {
		t.Errorf("only %d ranges compiled", compiled)
	}
}

func TestEveryEntryOfALongListIsFound(t *testing.T) {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "[[deny]]\npackage = 'pkg:npm/p%d'\nreason = '%s'\n", 2*i, strings.Repeat("x", i%97))
	}
	compiled, err := liststore.Decode(index(t, strings.Replace(header, "enforce", "advise", 1)+text.String()))
	if err != nil {
		t.Fatal(err)
	}
	for i := range 1002 {
		found := compiled.Find(fmt.Sprintf("npm/p%d", i))
		if denied := len(found) == 1 && found[0].Deny; denied != (i%2 == 0 && i < 1000) {
			t.Errorf("p%d: denied is %v", i, denied)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add(header + "deny = [{package = 'pkg:docker/a', versions = '^1 || 2.x'}]\nallow = []")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("list.toml", []byte(text)); err != nil {
			return
		}
		if _, err := liststore.Decode(index(t, text)); err != nil {
			t.Fatal(err)
		}
		edited, err := Edit([]byte(text), map[string]string{"serial": "7", "expires": "2030-01-01"})
		if err != nil {
			t.Fatal(err)
		}
		if list, err := Parse("list.toml", edited); err != nil || list.Serial != 7 || list.Expires.Year() != 2030 {
			t.Fatalf("edited to %q: %v", edited, err)
		}
	})
}
