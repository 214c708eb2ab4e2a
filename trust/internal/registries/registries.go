// Package registries reads which registries the settings of npm, pnpm, yarn, bun, uv and pip ask for.
//
// It only reports them. Whether one is the user's own is for the user's npm or uv to say, when a pin is resolved.
package registries

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Layers collects the registries that one launcher's settings ask for. Add settings weakest first.
type Layers struct {
	Tool lockfile.Tool
	// Read returns a settings file. Name is how a message names a path.
	Read func(path string) *snapshot.File
	Name func(path string) string

	// asked maps a setting, such as "@acme:registry" or "index-url", to its values.
	asked map[string][]lockfile.Registry
}

// List returns what is asked for, in a fixed order.
func (l *Layers) List() (list []lockfile.Registry) {
	for _, key := range slices.Sorted(maps.Keys(l.asked)) {
		list = append(list, l.asked[key]...)
	}
	return list
}

// ForgetLinks drops the folders of wheels that were named so far. A user's is a cache of some index.
func (l *Layers) ForgetLinks() { delete(l.asked, "find-links") }

// indexKeys name Python indexes, in the spelling of pip's files. npmKeys name the default npm registry.
var (
	indexKeys = []string{"index-url", "extra-index-url", "default-index", "index", "find-links"}
	npmKeys   = []string{"registry", "npm-registry-server"}
	fileKeys  = []string{"userconfig", "globalconfig", "config-file", "rc-filename"}
)

// VariableKeys returns the ends of the variables' names that [Layers.Variables] reads, but for scopes.
func VariableKeys() (keys []string) {
	for _, key := range slices.Concat(indexKeys, npmKeys, fileKeys) {
		keys = append(keys, strings.ToUpper(strings.ReplaceAll(key, "-", "_")))
	}
	return keys
}

func plainKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key, "-")), "_", "-")
}

// set takes in one setting, if it names a registry.
func (l *Layers) set(key, value, where string) {
	scope, scoped := strings.CutSuffix(key, ":registry")
	addresses := []string{strings.TrimSpace(value)}
	switch key = plainKey(key); {
	case l.Tool.Ecosystem == lockfile.PyPI && slices.Contains(indexKeys, key):
		scope, addresses = "", strings.Fields(strings.ReplaceAll(value, ",", " "))
	case l.Tool.Ecosystem != lockfile.NPM:
		return
	case scoped && strings.HasPrefix(scope, "@"):
	case slices.Contains(npmKeys, key):
		scope, key = "", "registry"
	default:
		return
	}
	var list []lockfile.Registry
	for _, address := range addresses {
		if address != "" {
			list = append(list, lockfile.Registry{Scope: scope, URL: withoutCredentials(address), Setting: where})
		}
	}
	l.put(key, list...)
}

func (l *Layers) put(key string, list ...lockfile.Registry) {
	if l.asked == nil {
		l.asked = map[string][]lockfile.Registry{}
	}
	if len(list) > 0 {
		l.asked[key] = list
	}
}

// withoutCredentials also drops a query, and the name that uv lets an index have, as in acme=https://....
func withoutCredentials(address string) string {
	scheme, rest, found := strings.Cut(address, "://")
	if !found || strings.Contains(scheme, "{") {
		return address
	}
	rest, _, _ = strings.Cut(rest, "?")
	host, _, _ := strings.Cut(rest, "/")
	return scheme[strings.LastIndexByte(scheme, '=')+1:] + "://" + rest[strings.LastIndexByte(host, '@')+1:]
}

// Variables takes in the variables that hold the tool's settings. A file that one names is read from dir.
func (l *Layers) Variables(variables map[string]string, dir string) {
	for _, files := range []bool{true, false} { // a variable outranks any file
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			for _, prefix := range l.Tool.Variables {
				if len(name) <= len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) {
					continue
				}
				key, value := strings.ToLower(name[len(prefix):]), variables[name]
				if !files {
					l.set(key, value, "the variable "+name)
				} else if slices.Contains(fileKeys, plainKey(key)) && value != "" && value != os.DevNull {
					l.namedFile(name, value, dir)
				}
			}
		}
	}
}

func (l *Layers) namedFile(variable, path, dir string) {
	if strings.ContainsAny(path, "${~") {
		l.put(variable, lockfile.Registry{Setting: "the file in " + variable})
	} else if filepath.IsAbs(path) {
		l.File(path)
	} else {
		l.File(filepath.Join(dir, path))
	}
}

// File takes in a settings file, if it is there. One that cannot be read counts as naming a registry.
func (l *Layers) File(path string) {
	file, where := l.Read(path), l.Name(path)
	if file.State == snapshot.Absent || file.State == snapshot.Folder {
		return
	}
	data, err := file.Bytes()
	var document *parse.Document
	switch extension := filepath.Ext(path); {
	case err != nil:
	case extension == ".toml":
		document, err = parse.TOML(data)
	case extension == ".yml" || extension == ".yaml":
		document, err = parse.YAML(data)
	default:
		l.lines(data, where)
	}
	if err != nil {
		l.put(path, lockfile.Registry{Setting: where})
	} else if document != nil {
		l.document(document.Root, where)
	}
}

// document reads bunfig.toml, .yarnrc.yml, pnpm's YAML files and uv.toml.
func (l *Layers) document(root *parse.Value, where string) {
	address := func(value *parse.Value) string {
		return cmp.Or(value.Str(), value.Get("url").Str(), value.Get("npmRegistryServer").Str())
	}
	for _, value := range []*parse.Value{root.Get("registry"), root.Get("install", "registry"), root.Get("npmRegistryServer")} {
		l.set("registry", address(value), where)
	}
	for _, field := range slices.Concat(root.Get("install", "scopes").Members(), root.Get("npmScopes").Members()) {
		l.set("@"+strings.TrimPrefix(field.Key, "@")+":registry", address(field.Value), where)
	}
	for _, field := range root.Get("registries").Members() {
		l.set(strings.TrimPrefix(field.Key+":registry", "default:"), address(field.Value), where)
	}
	for _, key := range indexKeys {
		addresses := []string{root.Get(key).Str()}
		for _, element := range root.Get(key).Elements() {
			// An explicit index serves only the packages that a project assigns to it.
			if !element.Get("explicit").IsTrue() {
				addresses = append(addresses, address(element))
			}
		}
		l.set(key, strings.Join(addresses, " "), where)
	}
}

// lines reads .npmrc, .yarnrc and pip.conf, which hold a key and a value on each line. It ignores sections.
func (l *Layers) lines(data []byte, where string) {
	text, _ := parse.Text(data)
	var key, value string
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		indented := line[0] == ' ' || line[0] == '\t'
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		line = strings.TrimSpace(strings.NewReplacer(`"`, "", "'", "").Replace(line))
		if l.Tool.Ecosystem == lockfile.PyPI && indented && key != "" {
			value += " " + line // pip continues a list on the next line
		} else if end := strings.IndexAny(line, l.separators()); end > 0 {
			key, value = line[:end], strings.TrimLeft(line[end:], l.separators())
		} else {
			continue
		}
		l.set(key, value, where)
	}
}

func (l *Layers) separators() string {
	if l.Tool.Ecosystem == lockfile.PyPI {
		return "=: \t"
	}
	return "= \t"
}
