package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// launch records a package that is fetched, and covers the files that its launcher would obey.
func (w *walker) launch(launch lockfile.Launch) {
	program, _, _ := strings.Cut(launch.Launcher, " ")
	w.launcherFiles(program, launch.Name)
	if launch.OwnCopy {
		w.indirect(launch)
		return
	}
	w.result.Launches = append(w.result.Launches, launch)
}

// proveLaunch judges a command that starts a package, and reports whether it is one.
func (w *walker) proveLaunch(name string, argv []string, at scope) bool {
	if !w.spend(snapshot.CostReference, 1+len(argv)/4) {
		return false
	}
	// A launch is read from the words as they are written, in which a variable begins with $.
	written := make([]string, len(argv))
	for i, word := range argv {
		written[i] = strings.ReplaceAll(word, unknown, "${_}")
	}
	launches := lockfile.Launches(written)
	if len(launches) == 0 || !launches[0].ViaExec && strings.Fields(launches[0].Launcher + " -")[0] != name {
		return false
	}
	w.provePackage(launches[0], at)
	if len(launches) > 1 {
		w.open(at, "gives %s a command to run", launches[0].Name)
	}
	w.proof.computes = w.proof.computes || at.script != "" && givesComputedCode(argv)
	return true
}

// provePackage opens the result unless a package can be pinned, and is given no project code to load.
func (w *walker) provePackage(launch lockfile.Launch, at scope) {
	command := toolName(launch.Name)
	if launch.Program != "" {
		command = toolName(launch.Program)
	}
	switch {
	case launch.OwnCopy:
		w.open(at, "runs the project's own copy of a package")
	case launch.Launcher == lockfile.RepositoryLauncher:
		w.open(at, "loads plugins from a repository, which can run any of the project's files")
	case programOf(command, launch.Args).role != 0 || strings.HasPrefix(launch.Name, "@playwright/test"):
		w.open(at, runsStranger, command)
	case at.script != "" || launch.Key() == "":
		w.open(at, "downloads %s, which is not pinned", launch.String())
	case slices.ContainsFunc(launch.Options, func(option string) bool { return wordlist.StartsWith(option, "-v --volume --mount --env-file") }):
		w.open(at, "gives the container %s files of this machine", launch.Name)
	case launch.Launcher == lockfile.PluginLauncher:
	default:
		if launch.Ecosystem != lockfile.OCI {
			w.relyOnFolder("the settings of "+launch.Launcher, at)
		}
		if given := w.givenCode(command, launch.Args, at); given != "" {
			w.open(at, "gives %s to %s, which may load it as code", given, launch.Name)
		}
	}
}

// givenCode returns what a package is handed that may be the project's code, or name some.
func (w *walker) givenCode(command string, args []string, at scope) string {
	if files := w.findUpwards(command + ".config.* ." + command + "rc*"); len(files) > 0 && !strings.Contains(command, "*") {
		return files[0].Path
	}
	for _, value := range w.proof.exported {
		if isCodeName(value) {
			return value
		}
	}
	for i, arg := range args {
		word := optionValue(arg)
		option, _, _ := strings.Cut(arg, "=")
		if namesData(option) || i > 0 && namesData(args[i-1]) || strings.Contains(word, "://") {
			continue
		}
		if isCodeName(word) || isConfigName(word) && strings.Contains(word, ".") || isCommandLine(word) ||
			word != "." && interpreterOf(word) != "" && i+1 < len(args) {
			return word
		}
		// A server is given folders to work on, where a hook's tool is given them to run.
		for _, path := range w.candidates(word, at) {
			switch file := w.view.Stat(path); {
			case !userdir.Within(w.view.Bound, path):
			case file.State == snapshot.Folder && w.isHook, file.State == snapshot.Regular && filepath.Ext(path) == "":
				return word
			}
		}
		if w.isHook && strings.Contains(word, "${_}") {
			return "a name that it works out"
		}
	}
	return ""
}

// indirect records launches that get no pin, and reports whether there are any.
func (w *walker) indirect(launches ...lockfile.Launch) bool {
	w.result.Indirect = append(w.result.Indirect, launches...)
	return len(launches) > 0
}

func (w *walker) launches(argv []string) {
	if len(argv) > 0 && len(argv[len(argv)-1]) <= parse.MaxShellBytes && w.spend(snapshot.CostReference, 8) {
		for _, launch := range lockfile.Launches(argv) {
			w.launch(launch)
		}
	}
}

// launcherFiles covers what in the repository can make a launcher run something other than the named package.
func (w *walker) launcherFiles(program, name string) {
	tool, _ := lockfile.ToolNamed(program)
	if w.released && !wordlist.In(program, "npx npm pnpm pnpx yarn bun bunx uv uvx") {
		return
	}
	for _, dir := range w.upwards(w.dir()) {
		for _, pattern := range tool.Settings {
			for _, match := range w.view.Glob(dir, pattern) {
				w.launcherFile(match.File)
				w.cover(match.File)
				w.namedInSettings(match.File)
			}
		}
		if tool.Manager == "pnpm" {
			w.pnpmSettings(dir)
		}
		if name != "" && tool.Ecosystem == lockfile.NPM {
			w.ownCopy(dir, name)
		}
	}
}

// installs records the packages that a command fetches without starting them, so that an allowlist can deny them.
func (w *walker) installs(program string, args []string) {
	if found := lockfile.Installs(append([]string{program}, args...)); w.spend(snapshot.CostReference, len(found)) {
		w.indirect(found...)
	}
}

func (w *walker) launcherFile(file *snapshot.File) {
	if name := w.view.Name(file.Path); !slices.Contains(w.result.LauncherFiles, name) {
		w.result.LauncherFiles = append(w.result.LauncherFiles, name)
	}
}

// namedInSettings follows the scripts that a launcher's settings name, as in node-options=--require ./x.js.
func (w *walker) namedInSettings(file *snapshot.File) {
	for _, word := range strings.FieldsFunc(string(file.Data), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=,[]", r) }) {
		if strings.HasPrefix(word, ".") || isCodeName(word) {
			w.loaded(filepath.Join(filepath.Dir(file.Path), word), scope{script: file.Path})
		}
	}
}

// pnpmSettings covers pnpm-workspace.yaml but for the lists that change with everyday work.
func (w *walker) pnpmSettings(dir string) {
	for _, match := range w.view.Glob(dir, "pnpm-workspace.yaml") {
		document, err := parse.YAML(match.Data)
		if err != nil || match.Data == nil {
			w.launcherFile(match.File)
			w.cover(match.File)
		} else if settings := document.Root.Without("packages", "catalog", "catalogs", "overrides"); !settings.IsEmpty() {
			w.launcherFile(match.File)
			w.part(match.File, "settings", settings.AppendJSON(nil, true))
		}
	}
}

// ownCopy covers a copy of the package in the project, which npm's launchers prefer to a download.
func (w *walker) ownCopy(dir, name string) {
	command := name[strings.LastIndexByte(name, '/')+1:]
	// An installed dependency changes with each upgrade, so only its name, version and commands count.
	for _, match := range w.view.Glob(dir, "node_modules/"+name+"/package.json") {
		w.launcherFile(match.File)
		w.installedPackage(filepath.Dir(match.Path))
		w.note("node_modules holds a copy of %s, which the launcher would prefer", name)
	}
	for _, bin := range []string{command, "node", "sh"} {
		for _, match := range w.view.Glob(dir, "node_modules/.bin/"+bin) {
			w.launcherFile(match.File)
			w.cover(match.File)
		}
	}
	for _, match := range w.view.Glob(dir, "package.json") {
		manifest := w.manifest(match.File)
		if bins := manifest.Get("bin"); bins != nil && (manifest.Get("name").Str() == name || bins.Get(command) != nil) {
			w.launcherFile(match.File)
			w.part(match.File, "bin", bins.AppendJSON(nil, true))
			w.commands(dir, bins)
		}
	}
}

func (w *walker) installedPackage(dir string) {
	if !w.view.Untracked(w.view.Stat(dir).Real) {
		w.tree(dir)
		return
	}
	file := w.view.Read(filepath.Join(dir, "package.json"))
	w.cover(file)
	w.commands(dir, w.manifest(file).Get("bin"))
}

// installed records a package that is fetched and gets no pin, given as a command that would launch it.
func (w *walker) installed(launch []string) {
	if !w.step() {
		return
	}
	w.indirect(slices.DeleteFunc(lockfile.Launches(launch), func(l lockfile.Launch) bool { return l.Name == "" })...)
}
