package trust

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/registries"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// A launcher does not always fetch the package of the name that it is given from the user's registry. The
// project may have a command of that name, or its settings may name another registry. A pin of the published
// package would then run something that the entry never meant.

// use is one item's launch of one request.
type use struct{ item, key string }

// setting is the folders and variables that an entry may give its launcher. It errs towards more of both.
type setting struct {
	// dirs are the working folders with those above them in the workspace, weakest first.
	dirs      []string
	variables map[string]string
}

// findUnpinnable notes the launches that must not run from a pin, with the reason.
func (w *workspace) findUnpinnable() {
	w.pins.refused, w.pins.otherCommand = map[use]string{}, map[string]bool{}
	seen, asked := map[use]bool{}, map[string]map[string]string{}
	for item, launch := range w.launches {
		at := use{item.ID, launch.Key()}
		if seen[at] {
			continue
		}
		seen[at] = true
		entry := w.settingOf(item, false)
		if file := w.commandInPlaceOf(launch, entry.dirs); file != "" {
			w.pins.otherCommand[at.key] = true
			w.pins.refused[at] = fmt.Sprintf("runs the project's own %s, and not the published package %s", file, launch.Name)
			continue
		}
		layers := w.layersFor(launch)
		layers.Variables(entry.variables, w.Start)
		if asked[at.key] == nil {
			asked[at.key] = map[string]string{}
		}
		asked[at.key][item.ID] = ""
		for _, registry := range layers.List() {
			asked[at.key][item.ID] += registry.Scope + " " + registry.URL + " "
		}
	}
	// A request has one pin, which cannot serve two registries.
	for key, byItem := range asked {
		for id, registries := range byItem {
			if registries != "" && slices.ContainsFunc(slices.Collect(maps.Values(byItem)),
				func(other string) bool { return other != registries }) {
				w.pins.refused[use{id, key}] = "cannot be pinned: its variables name a registry, and another entry takes the package from elsewhere"
			}
		}
	}
	w.pins.registries = sync.OnceValue(w.readRegistries)
}

// settingOf reads an entry's own fields and command line. With files, it also reads the variables that those load.
func (w *workspace) settingOf(item adapter.Item, files bool) setting {
	entry := item.Value
	if handler := entry.Get("handler"); handler != nil && item.Role == adapter.RoleHook {
		entry = handler
	}
	s := setting{variables: map[string]string{}}
	for _, field := range slices.Concat(entry.Get("env").Members(), entry.Get("environment").Members(),
		entry.Get("command", "env").Members()) {
		s.variables[field.Key] = field.Value.Str()
	}
	dir := w.Start
	s.enter(w, dir)
	if cwd := entry.Get("cwd").Str(); cwd != "" {
		dir = w.projectPath(dir, cwd)
		s.enter(w, dir)
	}
	load := func(path string) {
		if !files || path == "" {
			return
		}
		if document, err := parse.Dotenv(w.readSettings(w.projectPath(dir, path)).Data); err == nil {
			for _, field := range document.Root.Members() {
				s.variables[field.Key] = field.Value.Str()
			}
		}
	}
	load(entry.Get("envFile").Str())
	previous := ""
	for _, word := range commandWords(item.Command) {
		name, value, assigns := strings.Cut(word, "=")
		switch {
		case slices.Contains([]string{"cd", "pushd", "-C", "--chdir"}, previous):
			dir = w.projectPath(dir, word)
			s.enter(w, dir)
		case previous == "." || previous == "source" || !assigns && strings.Contains(filepath.Base(word), ".env"):
			load(word)
		case name == "--env-file":
			load(value)
		case word == "dotenv" || word == "dotenvx":
			load(".env")
		case assigns && name != "" && name[0] != '-':
			s.variables[name] = value
		}
		previous = word
	}
	return s
}

// commandWords splits a command, and any shell line in it, at spaces and operators, and drops quotes.
func commandWords(command []string) []string {
	line := strings.NewReplacer(`"`, "", "'", "").Replace(strings.Join(command, " "))
	return strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()", r) })
}

func (s *setting) enter(w *workspace, dir string) {
	if !userdir.Within(w.Root, dir) || slices.Contains(s.dirs, dir) {
		return
	}
	if dir != w.Root {
		s.enter(w, filepath.Dir(dir))
	}
	s.dirs = append(s.dirs, dir)
}

// projectPath takes a variable at the start of a path for the project's folder, which it nearly always is.
func (w *workspace) projectPath(dir, path string) string {
	if first, rest, _ := strings.Cut(path, "/"); strings.HasPrefix(first, "$") {
		return filepath.Join(w.Root, rest)
	} else if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (w *workspace) readSettings(path string) *snapshot.File {
	if userdir.Within(w.Root, path) {
		return w.Snapshot.Workspace().Read(path)
	}
	return w.Snapshot.User().Read(path)
}

func (w *workspace) layersFor(launch lockfile.Launch) *registries.Layers {
	tool := launch.Tool()
	if launch.Launcher == lockfile.PluginLauncher {
		// Agents install plugins with npm's code, in a folder of their own.
		tool, _ = lockfile.ToolNamed("npm")
		tool.Settings = nil
	}
	return &registries.Layers{Tool: tool, Read: w.readSettings, Name: w.Name}
}

// readRegistries returns, by request, the registries that the settings of its launchers ask for.
func (w *workspace) readRegistries() map[string][]lockfile.Registry {
	byKey := map[string][]lockfile.Registry{}
	for _, a := range w.agents {
		shared := map[string]string{}
		for _, item := range a.items {
			if item.Variable != "" {
				shared[item.Variable] = item.Value.Str()
			}
		}
		for _, item := range a.items {
			for _, launch := range item.Launches {
				key := launch.Key()
				if key == "" || w.pins.refused[use{item.ID, key}] != "" {
					continue
				}
				for _, registry := range w.registriesOf(launch, w.settingOf(item, true), shared) {
					if !slices.Contains(byKey[key], registry) {
						byKey[key] = append(byKey[key], registry)
					}
				}
			}
		}
	}
	return byKey
}

// registriesOf reads one launch's settings. Shared are the variables that the project sets for all that an agent starts.
func (w *workspace) registriesOf(launch lockfile.Launch, entry setting, shared map[string]string) []lockfile.Registry {
	variables := maps.Clone(shared)
	maps.Copy(variables, entry.variables)
	layers := w.layersFor(launch)
	dir := entry.dirs[len(entry.dirs)-1]
	w.addUserSettings(layers, variables, dir)
	for _, dir := range entry.dirs {
		// uvx is for the user's own tools, and obeys no project's files.
		for _, name := range layers.Tool.Settings {
			if layers.Tool.Ecosystem == lockfile.NPM && !strings.Contains(name, "*") {
				layers.File(filepath.Join(dir, name))
			}
		}
		if layers.Tool.Manager == "pnpm" {
			layers.File(filepath.Join(dir, "pnpm-workspace.yaml"))
		}
	}
	layers.Variables(variables, dir)
	return layers.List()
}

// addUserSettings adds the user's settings for the launcher that npm and uv, which resolve all pins, do not read.
func (w *workspace) addUserSettings(layers *registries.Layers, variables map[string]string, dir string) {
	home, config := w.Env.Home, w.Env.ConfigHome
	if moved := variables["HOME"]; moved != "" && !strings.Contains(moved, "HOME") {
		home = w.projectPath(dir, moved)
		config = filepath.Join(home, ".config")
	}
	if moved := variables["XDG_CONFIG_HOME"]; moved != "" && !strings.Contains(moved, "HOME") {
		config = w.projectPath(dir, moved)
	}
	known := []string{filepath.Join(w.Env.Home, ".npmrc"), filepath.Join(w.Env.ConfigHome, "uv", "uv.toml")}
	for _, file := range layers.Tool.UserSettings {
		if path := filepath.Clean(strings.NewReplacer("~", home, "$CONFIG",
			config).Replace(file)); !slices.Contains(known, path) {
			layers.File(path)
		}
	}
	own := map[string]string{}
	for _, prefix := range layers.Tool.Variables {
		for _, key := range registries.VariableKeys() {
			if name := prefix + key; prefix != "NPM_CONFIG_" && prefix != "UV_" {
				own[name] = cmp.Or(w.Env.Getenv(name), w.Env.Getenv(strings.ToLower(name)))
			}
		}
	}
	layers.Variables(own, dir)
	layers.ForgetLinks()
}

// keepsPin reports whether a pending launch may go on with its approved pin. Where settings name a registry and
// may have changed, that pin may be of another registry's package.
func (j *judgement) keepsPin(f *finding, key string) bool {
	asked := j.pins.registries()[key]
	if len(asked) == 0 {
		return true
	}
	if f.before == nil {
		return false
	}
	for _, registry := range asked {
		sum := func(covers []reach.Cover) string {
			if i := slices.IndexFunc(covers, func(c reach.Cover) bool { return c.Path == registry.Setting }); i >= 0 {
				return covers[i].Sum
			}
			return ""
		}
		if now := sum(f.item.Covers); now != sum(f.before.Covers) || now == "" &&
			f.item.Value.String() != f.before.Value.String() {
			return false
		}
	}
	return true
}
