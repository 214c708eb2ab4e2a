package agents

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// The format's version, and the limits on one manifest.
const (
	schema     = "1"
	maxBytes   = 256 << 10
	maxEntries = 200
	maxKeys    = 2000
	maxText    = 1000
	maxName    = 64
)

var (
	isKind = oneOf("inert", "permission", "redirect", "instructions", "code", "unknown")
	isRole = oneOf("server", "hook", "plugin")
)

// Parse reads a third party's manifest. File is its name, for messages. A bad manifest gives an [*Error].
func Parse(file string, data []byte) (*Manifest, error) {
	if len(data) > maxBytes {
		return nil, failure(file, 0, "is larger than the limit of %s", statefile.Size(maxBytes))
	}
	document, err := parse.TOML(data)
	if err != nil {
		cause := parse.AsError(err)
		return nil, failure(file, cause.Line, "%s", cause.Cause)
	}
	// The version comes first, since a newer one has keys that we do not know.
	if version := document.Root.Get("schema"); version == nil {
		return nil, failure(file, 1, "the manifest has no schema; start it with schema = %s", schema)
	} else if !version.Is(parse.Number) || version.Text != schema {
		return nil, failure(file, version.Line, "schema is %s, and this program reads only schema %s; correct it, or upgrade trust",
			shown(string(version.AppendJSON(nil, false))), schema)
	}
	r := &reader{file: file}
	m := r.manifest(document.Root)
	if r.err != nil {
		return nil, r.err
	}
	m.File, m.Digest = file, fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	return m, nil
}

func (r *reader) manifest(root *parse.Value) *Manifest {
	t := r.open(root, "the manifest", "schema name commands packages variables env config files arguments restrict seal")
	t.need("name")
	restrict := r.open(root.Get("restrict"), "[restrict]", "args env subcommands ignores")
	seal := r.open(root.Get("seal"), "[seal]", "folders read_only reserve")
	m := &Manifest{
		Name:      t.text("name", isName),
		Commands:  t.texts("commands", isCommand),
		Packages:  t.texts("packages", isPackage),
		Variables: t.texts("variables", isVariable),
		Env:       t.texts("env", isAssignment),
		Arguments: r.arguments(root.Get("arguments")),
		Restrict: Restrict{
			Args:        restrict.texts("args", anyText),
			Env:         restrict.texts("env", isAssignment),
			Subcommands: restrict.texts("subcommands", isWord),
			Ignores:     restrict.texts("ignores", isIgnoredPath),
		},
		Seal: Seal{
			Folders:  seal.texts("folders", isFolderName),
			ReadOnly: seal.texts("read_only", isUserPath),
			Reserve:  seal.texts("reserve", isUserPath),
		},
	}
	if len(m.Restrict.Ignores) > 0 && len(m.Restrict.Args)+len(m.Restrict.Env) == 0 {
		restrict.failAt("ignores", "ignores needs args or env, which make the agent ignore those paths")
	}
	userPaths := slices.Concat(m.Seal.ReadOnly, m.Seal.Reserve)
	for _, value := range t.list("config") {
		config := r.config(value)
		if slices.ContainsFunc(m.Config, func(c Config) bool { return strings.EqualFold(c.Path, config.Path) }) {
			r.fail(value.Line, "an earlier [[config]] has the path %s too", config.Path)
		}
		m.Config, userPaths = append(m.Config, config), append(userPaths, config.User)
	}
	for _, value := range t.list("files") {
		m.Files = append(m.Files, r.files(value))
	}
	for _, userPath := range userPaths {
		m.Variables = append(m.Variables, variablesIn(userPath)...)
	}
	slices.Sort(m.Variables)
	m.Variables = slices.Compact(m.Variables)
	return m
}

func (r *reader) arguments(value *parse.Value) Arguments {
	t := r.open(value, "[arguments]", `subcommands switches values folder folders positional_folder moves_in config configs
		user_config checkout server elsewhere`)
	roles := map[string]string{}
	names := func(key string) []string {
		return t.texts(key, func(name string) string {
			if earlier := roles[name]; earlier != "" {
				return "is already listed in " + earlier
			}
			roles[name] = key
			return isWord(name)
		})
	}
	return Arguments{
		Subcommands: t.texts("subcommands", isWord), MovesIn: t.texts("moves_in", anyText),
		PositionalFolder: t.flag("positional_folder"),
		Switches:         names("switches"), Values: names("values"), Folder: names("folder"), Folders: names("folders"),
		Config: names("config"), Configs: names("configs"), UserConfig: names("user_config"),
		Checkout: names("checkout"), Server: names("server"), Elsewhere: names("elsewhere"),
	}
}

func (r *reader) config(value *parse.Value) Config {
	t := r.open(value, "[[config]]", "path format user keys")
	t.need("path")
	isFormat := oneOf("json", "jsonc", "toml", "yaml")
	c := Config{Path: t.text("path", isProjectPath), Format: t.text("format", isFormat), User: t.text("user", isUserPath)}
	if c.Format == "" {
		c.Format = strings.Replace(strings.TrimPrefix(strings.ToLower(path.Ext(c.Path)), "."), "yml", "yaml", 1)
		if isFormat(c.Format) != "" {
			t.failAt("path", "the extension of %s names no format; set format to json, jsonc, toml or yaml", c.Path)
		}
	}
	keys := value.Get("keys")
	if keys != nil && !keys.Is(parse.Object) {
		t.failAt("keys", "keys must be a table")
	} else if len(keys.Members()) > maxKeys {
		t.failAt("keys", "keys has more than the limit of %d entries", maxKeys)
		return c
	}
	declared := map[string]bool{}
	for _, field := range keys.Members() {
		declared[field.Key] = true
	}
	for _, field := range keys.Members() {
		name := t.checked("key", &parse.Value{Type: parse.String, Text: field.Key, Line: field.Line}, isKeyPath)
		for i := range len(name) {
			if name[i] == '.' && declared[name[:i]] {
				r.fail(field.Line, "key %q lies within %q, which is judged as a whole; declare only one", name, name[:i])
			}
		}
		c.Keys = append(c.Keys, r.key(name, field.Value))
	}
	return c
}

func (r *reader) key(name string, value *parse.Value) Key {
	if inner := value.Members(); len(inner) > 0 && inner[0].Value.Get("kind") != nil {
		r.fail(value.Line, "a dotted key needs quotes, as in %q", shown(name+"."+inner[0].Key))
	}
	t := r.open(value, fmt.Sprintf("key %q", shown(name)), "kind type order default set replace command args env url role")
	t.need("kind")
	k := Key{
		Paths: []string{name}, Kind: t.text("kind", isKind),
		Type: t.text("type", oneOf("string", "boolean", "bool", "number", "integer", "array", "object")),
		Set:  t.text("set", oneOf("guards", "grants")), Replace: t.flag("replace"), Role: t.text("role", isRole),
		Command: t.text("command", isWord), Args: t.text("args", isWord), Env: t.text("env", isWord), URL: t.text("url", isWord),
	}
	if k.Type == "bool" {
		k.Type = "boolean"
	}
	// Each field needs the one that gives it a meaning. To pass over it would judge less than its author meant.
	compared := k.Kind == "permission" || k.Kind == "redirect"
	for _, rule := range []struct {
		fields, needs string
		met           bool
	}{
		{"order set", `the kind "permission" or "redirect"`, compared},
		{"order", "a key without set", !t.has("set")},
		{"default", "order", t.has("order")},
		{"replace", "set", t.has("set")},
		{"set", `the type "array"`, k.Type == "" || k.Type == "array"},
		{"command args env role", `the kind "code"`, k.Kind == "code"},
		{"url", `the kind "code" or "redirect"`, k.Kind == "code" || k.Kind == "redirect" && !t.has("order") && !t.has("set")},
		{"args env", "command", t.has("command")},
	} {
		for field := range strings.FieldsSeq(rule.fields) {
			if t.has(field) && !rule.met {
				t.failAt(field, "%s in %s needs %s", field, t.name, rule.needs)
			}
		}
	}
	if t.has("order") {
		t.order(&k)
	}
	return k
}

// order reads a key's ranked values. They are all strings or all booleans, which settles the key's type.
func (t table) order(k *Key) {
	values := t.list("order")
	if len(values) < 2 {
		t.failAt("order", "order in %s needs at least two values, tightest first", t.name)
		return
	}
	want, name := parse.String, "string"
	if values[0].Is(parse.Bool) {
		want, name = parse.Bool, "boolean"
	}
	for _, value := range values {
		if !value.Is(want) || value.Text == "" || slices.Contains(k.Order, value.Text) {
			t.failAt("order", "order in %s must list different strings, or true and false", t.name)
		}
		k.Order = append(k.Order, value.Text)
	}
	if k.Type != "" && k.Type != name {
		t.failAt("type", "type in %s is %s, but its order lists values of the type %s", t.name, k.Type, name)
	}
	byDefault := t.value.Get("default")
	if byDefault != nil && (!byDefault.Is(want) || !slices.Contains(k.Order, byDefault.Text)) {
		t.failAt("default", "default %s in %s is not in its order", shown(byDefault.String()), t.name)
	}
	k.Type, k.Default = name, byDefault.Str()
}

func (r *reader) files(value *parse.Value) Files {
	t := r.open(value, "[[files]]", "glob kind role imports read_as")
	t.need("glob")
	f := Files{
		Globs: []string{t.text("glob", isGlob)}, Kind: t.text("kind", isKind), Role: t.text("role", isRole),
		Imports: t.flag("imports"), ReadAs: t.text("read_as", oneOf("skill", "mcp", "ignore", "dotenv")),
	}
	switch {
	case t.has("kind") == t.has("read_as"):
		t.failAt("read_as", "[[files]] needs either kind or read_as")
	case t.has("role") && f.Kind != "code":
		t.failAt("role", `role needs the kind "code"`)
	case t.has("imports") && f.Kind != "instructions":
		t.failAt("imports", `imports needs the kind "instructions"`)
	}
	return f
}
