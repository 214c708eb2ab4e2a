package agents_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
)

const (
	stored = "../../testdata/formats/manifest-v1/myagent.toml"
	head   = "schema = 1\nname = \"x\"\n"
	keys   = head + "[[config]]\npath = \"x.json\"\n[config.keys]\n"
)

func storedBytes(t testing.TB) []byte {
	data, err := os.ReadFile(stored)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheStoredFormatOpens(t *testing.T) {
	text := string(storedBytes(t))
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		m, err := agents.Parse(stored, []byte(saved))
		if err != nil {
			t.Fatal(err)
		}
		sandbox := m.Config[0].Keys[2]
		if m.Name != "myagent" || len(m.Config[0].Keys) != 13 || len(m.Files) != 5 || m.Arguments.Folder[0] != "-C" ||
			!slices.Equal(m.Variables, []string{"MYAGENT_HOME", "MYAGENT_PLUGINS"}) ||
			sandbox.Type != "boolean" || sandbox.Default != "true" || !slices.Equal(sandbox.Order, []string{"true", "false"}) {
			t.Errorf("got %+v", m)
		}
	}
}

// bad holds manifests with the line and the cause of their error. The JSON Schema refuses those with schema too.
var bad = []struct {
	text   string
	line   int
	cause  string
	schema bool
}{
	{"", 1, "has no schema", true},
	{"schema = 2\nnovel = 1", 1, "upgrade trust", true},
	{"schema = \"1\"", 1, `schema is "1"`, true},
	{"schema = 1", 1, "has no name", true},
	{"schema = 1\nname = ", 2, "invalid TOML", false},
	{"schema = 1\nname = \"../x\"", 2, "lower-case letters", true},
	{"schema = 1\nname = \"Claude\"", 2, "lower-case letters", true},
	{"schema = 1\nname = \"other\"", 2, "built-in agent other", false},
	{"schema = 1\nname = \"a\\u001b\"", 2, "control character", true},
	{head + "commands = [\"x\", \"kilocode\"]", 3, "built-in agent kilo", false},
	{head + "commands = [\"trust\"]", 3, "gate's own", false},
	{head + "commands = \"x\"", 3, "must be a list", true},
	{head + "packages = [\"@openai/codex\"]", 3, "built-in agent codex", false},
	{head + "comands = []", 3, `unknown key "comands"`, true},
	{head + "[config]\npath = \"x.json\"", 3, "must be a list", true},
	{head + "[[config]]\npath = \"../x.json\"", 4, "within the project", true},
	{head + "[[config]]\npath = \"/etc/x.json\"", 4, "within the project", true},
	{head + "[[config]]\npath = \"x.ini\"", 4, "names no format", false},
	{head + "[[config]]\npath = \"x.json\"\nuser = \"x.json\"", 5, "must be absolute", true},
	{head + "[[config]]\npath = \"x.json\"\nuser = \"${X:-.x}/x.json\"", 5, "must be absolute", false},
	{head + "[[config]]\npath = \"x.json\"\n[[config]]\npath = \"X.json\"", 5, "an earlier", false},
	{keys + `a = { kind = "safe" }`, 6, `kind "safe" is not one of`, true},
	{keys + `a = {}`, 6, "has no kind", true},
	{keys + `a = "inert"`, 6, "must be a table", true},
	{keys + `a.b = { kind = "inert" }`, 6, `needs quotes, as in "a.b"`, true},
	{keys + `"a*" = { kind = "inert" }`, 6, "a whole name", false},
	{keys + "a = { kind = \"code\" }\n\"a.b\" = { kind = \"inert\" }", 7, `lies within "a"`, false},
	{keys + `a = { kind = "inert", command = "c" }`, 6, `needs the kind "code"`, true},
	{keys + `a = { kind = "code", set = "guards" }`, 6, `needs the kind "permission"`, true},
	{keys + `a = { kind = "permission", set = "guard" }`, 6, "not one of guards, grants", true},
	{keys + `a = { kind = "permission", order = ["a", "b"], set = "guards" }`, 6, "without set", true},
	{keys + `a = { kind = "permission", order = ["a", "b"], default = "c" }`, 6, "not in its order", false},
	{keys + `a = { kind = "permission", order = ["a", "a"] }`, 6, "different strings", true},
	{keys + `a = { kind = "permission", order = [true, "false"] }`, 6, "different strings", false},
	{head + "[[files]]\nglob = \"*.{js,ts}\"\nkind = \"code\"", 4, "only * and **", true},
	{head + "[[files]]\nglob = \"p/**.js\"\nkind = \"code\"", 4, "whole name", false},
	{head + "[[files]]\nglob = \"p\"", 3, "either kind or read_as", true},
	{head + "[[files]]\nglob = \"p\"\nread_as = \"folder\"", 5, "not one of", true},
	{head + "[arguments]\nswitches = [\"-C\"]\nfolder = [\"-C\"]", 5, "already listed in switches", false},
	{head + "[restrict]\nignores = [\"x\"]", 4, "needs args or env", false},
	{head + "commands = [" + strings.Repeat(`"x",`, 201) + "]", 3, "limit of 200", true},
	{head + strings.Repeat("#\n", 128<<10), 0, "limit of 256 KiB", false},
}

func TestABadManifestNamesItsFileLineAndCause(t *testing.T) {
	for _, c := range bad {
		_, err := agents.Parse("m.toml", []byte(c.text))
		got, ok := errors.AsType[*agents.Error](err)
		if !ok || !errors.Is(err, trust.ErrSettings) || got.File != "m.toml" || got.Line != c.line || !strings.Contains(got.Cause, c.cause) {
			t.Errorf("%.200q: got %v, want line %d and %q", c.text, err, c.line, c.cause)
		}
	}
}

func TestTheJSONSchemaAgreesWithTheParser(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../docs/manifest.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		value := map[string]any{}
		return errors.Join(toml.Unmarshal([]byte(text), &value), schema.Validate(value))
	}
	if err := validate(string(storedBytes(t))); err != nil {
		t.Error(err)
	}
	for _, c := range bad {
		if c.schema && validate(c.text) == nil {
			t.Errorf("the schema accepts %.200q", c.text)
		}
	}
}

func TestWhichManifestWins(t *testing.T) {
	base := t.TempDir()
	dirs := userdir.Below(filepath.Join(base, "home"))
	dirs.SystemRoot = filepath.Join(base, "etc")
	write := func(dir, file, name, command string) string {
		path := filepath.Join(dir, "agents", file)
		text := fmt.Sprintf("schema = 1\nname = %q\ncommands = [%q]\n", name, command)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	load := func(files ...string) ([]*agents.Manifest, error) {
		return agents.Load(agents.Options{Files: files, Internal: &checking.Options{Dirs: dirs}})
	}
	wins := func(want string, files ...string) {
		t.Helper()
		if all, err := load(files...); err != nil || len(all) != len(agents.Builtin())+1 || agents.Named(all, "x").File != want {
			t.Errorf("want %s alone, got %v", want, err)
		}
	}
	fails := func(cause string, files ...string) {
		t.Helper()
		if _, err := load(files...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	write(dirs.Config(), ".#x.toml", "Bad", "")
	wins(write(dirs.Config(), "x.toml", "x", "x"))
	given := write(base, "a.toml", "x", "x")
	wins(given, given, given)
	fails("give only one", given, write(base, "b.toml", "x", "x"))
	wins(write(dirs.System(), "x.toml", "x", "x"), given)
	fails("x already starts the agent x", write(base, "y.toml", "y", "x"))
	fails("no such file", filepath.Join(base, "absent.toml"))
	write(dirs.Config(), "y.toml", "z", "z")
	fails("must be called z.toml")
}

func TestNoTwoBuiltinAgentsShareAWord(t *testing.T) {
	owners := map[string]string{}
	for _, m := range agents.Builtin() {
		for _, word := range slices.Concat([]string{m.Name}, m.Commands, m.Packages) {
			if owner := owners[word]; owner != "" && owner != m.Name {
				t.Errorf("%s and %s both answer to %s", owner, m.Name, word)
			}
			owners[word] = m.Name
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(storedBytes(f))
	for _, c := range bad[:len(bad)-1] {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := agents.Parse("m.toml", data)
		if _, ok := errors.AsType[*agents.Error](err); ok == (m != nil) {
			t.Fatalf("got %v and %v", m, err)
		}
		if m == nil {
			return
		}
		if agents.Named(agents.Builtin(), m.Name) != nil || m.Internal.Reader != "" || !filepath.IsLocal(m.Name) {
			t.Errorf("accepted the name %q", m.Name)
		}
		for _, config := range m.Config {
			if strings.Contains("/"+config.Path+"/", "/../") || strings.HasPrefix(config.Path, "/") {
				t.Errorf("accepted the path %q", config.Path)
			}
		}
	})
}
