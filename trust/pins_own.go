package trust

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Given a bare name, npx and bunx run a command of that name from the project before they think of a download,
// with or without -y. Where that command is from the package of that name, a pin still runs the same package.

// takesOwnCommand reports whether a launch names its package in the way that may be a command's name.
func takesOwnCommand(launch lockfile.Launch) bool {
	return launch.Ecosystem == lockfile.NPM && launch.Spec == "" && launch.Program == "" &&
		!strings.Contains(launch.Name, "/") && launch.Tool().PrefersProject
}

// commandInPlaceOf returns the project's file that a launch would run, if that is from another package.
func (w *workspace) commandInPlaceOf(launch lockfile.Launch, dirs []string) string {
	if !takesOwnCommand(launch) {
		return ""
	}
	view := w.Snapshot.Workspace()
	for _, dir := range slices.Backward(dirs) {
		if own := w.manifestIn(dir, launch.Name); own.Get("name").Str() != launch.Name && offers(own, launch.Name) {
			return "command " + launch.Name + " in " + w.Name(filepath.Join(dir, "package.json"))
		}
		command := view.Stat(filepath.Join(dir, "node_modules", ".bin", launch.Name))
		if command.State == snapshot.Absent {
			continue
		}
		namesake := view.Stat(filepath.Join(dir, "node_modules", launch.Name))
		isLink := command.State == snapshot.Regular && filepath.Base(filepath.Dir(command.Real)) != ".bin"
		if namesake.State != snapshot.Absent && (!isLink || userdir.Within(namesake.Real, command.Real)) {
			return ""
		}
		// With -y the entry means a download, and a stray file that no dependency accounts for does not change that.
		if isLink || launch.PrefersOwnCopy || w.dependencyOffers(dirs, launch.Name) {
			return w.Name(command.Path)
		}
	}
	return ""
}

// manifestIn reads a package.json, if it mentions a word. Most do not, and a check need not parse those.
func (w *workspace) manifestIn(dir, word string) *parse.Value {
	return w.jsonMentioning(filepath.Join(dir, "package.json"), word)
}

func (w *workspace) jsonMentioning(path, word string) *parse.Value {
	if data := w.Snapshot.Workspace().Read(path).Data; bytes.Contains(data, []byte(word)) {
		if document, err := parse.JSON(data); err == nil {
			return document.Root
		}
	}
	return nil
}

// offers reports whether a package's manifest declares a command.
func offers(manifest *parse.Value, command string) bool {
	return manifest.Get("bin", command) != nil || manifest.Get("bin").Is(parse.String) &&
		path.Base(manifest.Get("name").Str()) == command
}

// wellKnownCommands serve a project that is not installed yet, and whose lock file does not list commands.
var wellKnownCommands = map[string]string{
	"tsc": "typescript", "tsserver": "typescript", "ng": "@angular/cli", "nest": "@nestjs/cli", "svelte-kit": "@sveltejs/kit",
	"playwright": "@playwright/test", "changeset": "@changesets/cli", "commitlint": "@commitlint/cli", "tsgo": "@typescript/native-preview",
}

// dependencyOffers reports whether a package.json in one of dirs lists a package of this name, or one with this command.
func (w *workspace) dependencyOffers(dirs []string, command string) bool {
	var dependencies []string
	for _, dir := range dirs {
		for _, group := range []string{"dependencies", "devDependencies", "optionalDependencies"} {
			dependencies = append(dependencies, w.manifestIn(dir, "ependencies").Get(group).Keys()...)
		}
	}
	if slices.ContainsFunc(dependencies, func(name string) bool {
		return name == command || strings.HasSuffix(name, "/"+command) || name == wellKnownCommands[command]
	}) {
		return true
	}
	for _, dir := range dirs {
		if len(dependencies) == 0 {
			break
		}
		locked := w.jsonMentioning(filepath.Join(dir, "package-lock.json"), `"`+command+`":`).Get("packages")
		// Only a command that is there is worth a look at every installed package.
		installed := w.Snapshot.Workspace().Stat(filepath.Join(dir, "node_modules", ".bin", command)).State != snapshot.Absent
		for _, name := range dependencies {
			if offers(locked.Get("node_modules/"+name), command) ||
				installed && offers(w.manifestIn(filepath.Join(dir, "node_modules", name), command), command) {
				return true
			}
		}
	}
	return false
}

// meansOwnCopy reports whether a launch such as `npx nx mcp` is meant to run one of the project's packages.
func (w *workspace) meansOwnCopy(launch lockfile.Launch) bool {
	key := launch.Key()
	if key == "" || w.pins.otherCommand[key] || !launch.PrefersOwnCopy {
		return w.pins.otherCommand[key] && takesOwnCommand(launch)
	}
	if own, known := w.pins.ownCopies.Load(key); known {
		return own.(bool)
	}
	own := false
	for _, item := range w.pins.launchedBy[key] {
		dirs := w.settingOf(*item, false).dirs
		own = own || w.dependencyOffers(dirs, launch.Name) || slices.ContainsFunc(dirs, func(dir string) bool {
			return offers(w.manifestIn(dir, launch.Name), launch.Name) ||
				w.Snapshot.Workspace().Stat(filepath.Join(dir, "node_modules", launch.Name)).State == snapshot.Folder
		})
	}
	w.pins.ownCopies.Store(key, own)
	return own
}
