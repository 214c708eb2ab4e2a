package reach

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// python follows import statements, wherever on a line they stand.
func (w *walker) python(found *outline, at scope) {
	dir := w.scriptDir(at)
	if at.inline && !w.released {
		// Code on the command line imports from the working folder first.
		w.relyOnFolder("Python's modules", at)
		for _, dir := range w.dirs {
			w.pythonStartsIn(dir)
		}
	}
	if at.script == "" {
		w.shadowedLibrary(dir)
	} else {
		w.bytecode(at.script)
	}
	if !slices.Contains(w.moduleDirs, dir) && w.view.Stat(filepath.Join(dir, "__init__.py")).State == snapshot.Absent {
		w.moduleDirs = append(w.moduleDirs, dir)
	}
	roots := w.pythonRoots(dir)
	if found.addsPaths {
		roots = slices.Concat(roots, w.addedPaths(found.addedNames, dir), w.joinedFolders(found.sites, at))
		slices.Sort(roots)
		roots = slices.Compact(roots)
	}
	for _, statement := range found.imports {
		if !w.spend(snapshot.CostSyntaxByte, len(statement)/4) {
			return
		}
		from, names, _ := strings.Cut(" "+statement+" ", " import ")
		from = strings.ReplaceAll(strings.TrimPrefix(strings.TrimSpace(from), "from"), " ", "")
		bases := roots
		if module := strings.TrimLeft(from, "."); module != from {
			bases, from = []string{filepath.Join(dir, strings.Repeat("../", len(from)-len(module)-1))}, module
		}
		w.pythonImport(from, bases, false)
		for name := range strings.SplitSeq(names, ",") {
			if words := strings.Fields(name); len(words) > 0 && words[0] == "*" {
				w.pythonStar(from, bases)
			} else if len(words) > 0 {
				w.pythonImport(strings.TrimPrefix(from+"."+words[0], "."), bases, false)
			}
		}
	}
}

func importStatements(text string) []string {
	var statements []string
	text = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\t", " ", "\r", "\n", "import(", "import (", ".import ", ". import ").Replace(text)
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		if !strings.Contains(lines[i], "import") {
			continue
		}
		line := lines[i]
		if strings.Contains(line, "import (") && strings.HasPrefix(strings.TrimSpace(line), "from") {
			line, _, _ = strings.Cut(line, "#")
			const maxLines = 500
			parts := []string{line}
			for end := i + 1; !strings.Contains(parts[len(parts)-1], ")") && end < min(len(lines), i+maxLines); end++ {
				// No list of names holds this keyword, so the bracket was never closed.
				part, _, _ := strings.Cut(lines[end], "#")
				if strings.Contains(part, "import (") {
					break
				}
				parts = append(parts, part)
			}
			line = strings.Join(parts, "")
		}
		for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ';' || r == ':' || r == '#' }) {
			if part = strings.TrimSpace(part); strings.HasPrefix(part, "import ") || strings.HasPrefix(part, "from") && strings.Contains(part, " import ") {
				statements = append(statements, strings.ReplaceAll(strings.ReplaceAll(part, "(", " "), ")", " "))
			}
		}
	}
	return statements
}

func (w *walker) pythonRoots(dir string) []string {
	roots := slices.Concat([]string{dir, w.dir(), filepath.Join(w.dir(), "src")}, w.moduleDirs)
	slices.Sort(roots)
	return slices.Compact(roots)
}

// addedPaths guesses what a script adds to sys.path: a parent of its own, or a folder that it names there.
func (w *walker) addedPaths(added [][]string, dir string) []string {
	parents := w.upwards(dir)
	paths := slices.Clone(parents)
	for _, named := range added {
		for _, parent := range parents {
			if w.step() {
				paths = append(paths, filepath.Join(append([]string{parent}, named...)...))
			}
		}
	}
	return paths
}

func addedNames(text string) (added [][]string) {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "sys.path") {
			continue
		}
		var named []string
		for i, part := range strings.Split(strings.ReplaceAll(line, "'", `"`), `"`) {
			if i%2 == 1 {
				named = append(named, part)
			}
		}
		added = append(added, named)
	}
	return added
}

// applications follows the module:object and file.py:object that Python's servers are given.
func (w *walker) applications(argv []string, at scope) {
	first := slices.IndexFunc(argv, func(word string) bool {
		return wordlist.In(programName(word), "uvicorn gunicorn hypercorn daphne granian fastmcp mcp flask celery")
	})
	if first < 0 {
		return
	}
	for _, arg := range argv[first+1:] {
		if module, _, found := strings.Cut(arg, ":"); found && isCodeName(module) {
			w.argument(module, at)
		} else if found {
			w.pythonImport(module, w.pythonRoots(w.dir()), false)
		}
	}
}

// projectCommands follows the modules, and the commands of pyproject.toml, that a project runner's arguments name.
func (w *walker) projectCommands(args []string) {
	for i := 1; i < len(args); i++ {
		if args[i-1] == "-m" || args[i-1] == "--module" {
			w.pythonImport(args[i], w.pythonRoots(w.dir()), true)
		}
	}
	for _, dir := range w.upwards(w.dir()) {
		file := w.view.Read(filepath.Join(dir, "pyproject.toml"))
		if file.State == snapshot.Absent {
			continue
		}
		project := w.manifest(file)
		for _, arg := range args {
			for _, target := range []*parse.Value{project.Get("project", "scripts", arg), project.Get("tool", "poetry", "scripts", arg)} {
				if target != nil {
					w.part(file, "scripts."+arg, []byte(target.String()))
					module, _, _ := strings.Cut(target.Str(), ":")
					w.pythonImport(strings.TrimSpace(module), w.pythonRoots(dir), false)
				}
			}
		}
		return
	}
}

// pythonImport covers a dotted module and the packages above it.
func (w *walker) pythonImport(module string, roots []string, asMain bool) {
	if module == "" || strings.ContainsAny(module, `/\*`+unknown) {
		return
	}
	for _, dir := range roots {
		// A large project repeats the same few imports in every file.
		key := dir + "\x00" + module + "\x00import"
		if !w.spend(snapshot.CostSyntaxByte, 4) || w.followed[key] && !asMain {
			continue
		}
		w.followed[key] = true
		for part := range strings.SplitSeq(module, ".") {
			if w.view.Stat(dir).State != snapshot.Folder || !w.step() {
				break
			}
			w.pythonModule(dir, part)
			dir = filepath.Join(dir, part)
		}
		if asMain {
			w.pythonModule(dir, "__main__")
		}
	}
}

// pythonStar follows `from PACKAGE import *`, which imports whichever modules the package lists in __all__.
func (w *walker) pythonStar(module string, roots []string) {
	if w.released || strings.ContainsAny(module, `/\*`+unknown) {
		return
	}
	for _, root := range roots {
		dir := filepath.Join(root, strings.ReplaceAll(module, ".", "/"))
		listing := filepath.Join(dir, "__init__.py")
		if w.view.Stat(listing).State != snapshot.Regular || !bytes.Contains(w.view.Read(listing).Data, []byte("__all__")) {
			continue
		}
		for _, match := range w.view.Find(dir, "*") {
			if name, _, _ := strings.Cut(filepath.Base(match.Path), "."); name != "" && name != "__main__" {
				w.pythonModule(dir, name)
			}
		}
	}
}

func (w *walker) pythonModule(dir, name string) {
	key := dir + "\x00" + name + "\x00module"
	if w.followed[key] {
		return
	}
	w.followed[key] = true
	patterns := []string{name + ".py", name + ".pyc", name + ".so", name + ".*.so", name + "/__init__.py"}
	if !w.released {
		patterns = append(patterns, name+"/__init__.pyc", name+"/__init__*.so")
	}
	for _, pattern := range patterns {
		for _, match := range w.view.Glob(dir, pattern) {
			if match.State != snapshot.Outside || len(match.Links) > 0 {
				w.script(match.File, "")
				if filepath.Ext(match.Path) != ".py" {
					w.open(scope{script: match.Path}, "is a module that cannot be read")
				}
			}
		}
	}
}

// bytecode covers cached bytecode that Python would run in place of a module's source.
func (w *walker) bytecode(source string) {
	stem := strings.TrimSuffix(filepath.Base(source), ".py")
	for _, match := range w.view.Glob(filepath.Dir(source), "__pycache__/"+stem+".*.pyc") {
		if !IsByproduct(match.File) {
			w.cover(match.File)
			w.open(scope{script: match.Path}, "is a module that cannot be read")
		}
	}
}

// shadowedLibrary covers modules in a script's folder that take the place of standard ones. The standard
// library imports these itself, so no script has to name them.
func (w *walker) shadowedLibrary(dir string) {
	if key := dir + "\x00library"; !w.followed[key] {
		w.followed[key] = true
		for _, match := range w.view.Find(dir, "*") {
			if name, _, _ := strings.Cut(filepath.Base(match.Path), "."); wordlist.In(name, pythonLibrary) || !w.released && wordlist.In(name, laterLibrary) ||
				strings.HasPrefix(name, "_") && !strings.HasPrefix(name, "__") {
				w.pythonModule(dir, name)
			}
		}
	}
}

// pythonLibrary holds the standard modules that other standard modules commonly import.
const pythonLibrary = `__future__ annotationlib argparse array ast asyncio base64 binascii bisect bz2 calendar collections
	compression concurrent configparser contextlib contextvars copy copyreg csv ctypes dataclasses datetime decimal difflib
	dis email enum fcntl fnmatch fractions functools gettext glob grp gzip hashlib heapq hmac html http importlib inspect
	ipaddress json keyword linecache locale logging lzma math mimetypes msvcrt multiprocessing nt ntpath numbers opcode
	operator org pathlib pickle pkgutil platform pprint queue quopri random re reprlib runpy secrets select selectors shlex
	shutil signal sitecustomize socket sqlite3 sre_compile sre_constants sre_parse ssl string struct subprocess sysconfig
	tempfile termios textwrap threading token tokenize tomllib traceback types typing unicodedata urllib usercustomize uuid
	warnings weakref winreg xml zipfile zlib`

// laterLibrary holds more of those, which the first release left out.
const laterLibrary = `colorsys filecmp fileinput ftplib getopt getpass graphlib java mmap netrc nturl2path plistlib pwd
	py_compile pyexpat resource smtplib statistics stringprep tarfile tracemalloc tty vms_lib win32evtlog win32evtlogutil
	zoneinfo`

// pythonStartsIn puts a folder first on Python's path, as Python does with that of its main script.
func (w *walker) pythonStartsIn(dir string) {
	if w.guesses {
		return
	}
	if !slices.Contains(w.moduleDirs, dir) {
		w.moduleDirs = append(w.moduleDirs, dir)
	}
	w.shadowedLibrary(dir)
}

// pythonMain follows `python -m`.
func (w *walker) pythonMain(module string, args []string, at scope) {
	w.relyOnFolder("Python's modules", at)
	for _, dir := range w.dirs {
		w.pythonStartsIn(dir)
	}
	w.pythonImport(module, w.pythonRoots(w.dir()), true)
	w.shadowedLibrary(w.dir())
	w.installs(module, args)
	if !w.guesses && (module == "json.tool" || w.isOwnModule(module)) {
		w.scriptArguments(args, at)
		return
	}
	w.open(at, runsStranger, "python -m "+module)
	w.proof.computes = w.proof.computes || givesComputedCode(append([]string{module}, args...))
	w.call(append([]string{"", module}, args...), at)
}

// isOwnModule reports whether Python finds a module's top-level name among the project's files.
func (w *walker) isOwnModule(module string) bool {
	top, _, _ := strings.Cut(module, ".")
	return !strings.ContainsAny(top, `/\*`+unknown) && slices.ContainsFunc(w.moduleDirs, func(dir string) bool {
		isRegular := func(path string) bool { return w.view.Stat(filepath.Join(dir, path)).State == snapshot.Regular }
		// A folder with no __init__.py gives way to a standard or an installed module of its name.
		return isRegular(top+".py") || isRegular(top+"/__init__.py") ||
			top != module && !wordlist.In(top, loadingModules) && isRegular(strings.ReplaceAll(module, ".", "/")+".py")
	})
}
