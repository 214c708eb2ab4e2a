package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// python follows import statements, wherever on a line they stand.
func (f *Follower) python(found *outline, at scope) {
	dir := f.scriptDir(at)
	if at.script == "" {
		f.shadowedLibrary(dir)
	} else {
		f.bytecode(at.script)
	}
	if !slices.Contains(f.moduleDirs, dir) && f.view.Stat(filepath.Join(dir, "__init__.py")).State == snapshot.Absent {
		f.moduleDirs = append(f.moduleDirs, dir)
	}
	roots := f.pythonRoots(dir)
	if found.addsPaths {
		roots = slices.Concat(roots, f.addedPaths(found.addedNames, dir), f.joinedFolders(found.sites, at))
		slices.Sort(roots)
		roots = slices.Compact(roots)
	}
	for _, statement := range found.imports {
		if !f.spend(snapshot.CostSyntaxByte, len(statement)/4) {
			return
		}
		from, names, _ := strings.Cut(" "+statement+" ", " import ")
		from = strings.ReplaceAll(strings.TrimPrefix(strings.TrimSpace(from), "from"), " ", "")
		bases := roots
		if module := strings.TrimLeft(from, "."); module != from {
			bases, from = []string{filepath.Join(dir, strings.Repeat("../", len(from)-len(module)-1))}, module
		}
		f.pythonImport(from, bases, false)
		for name := range strings.SplitSeq(names, ",") {
			if words := strings.Fields(name); len(words) > 0 {
				f.pythonImport(strings.TrimPrefix(from+"."+words[0], "."), bases, false)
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

func (f *Follower) pythonRoots(dir string) []string {
	roots := slices.Concat([]string{dir, f.dir(), filepath.Join(f.dir(), "src")}, f.moduleDirs)
	slices.Sort(roots)
	return slices.Compact(roots)
}

// addedPaths guesses what a script adds to sys.path: a parent of its own, or a folder that it names there.
func (f *Follower) addedPaths(added [][]string, dir string) []string {
	parents := f.upwards(dir)
	paths := slices.Clone(parents)
	for _, named := range added {
		for _, parent := range parents {
			if f.step() {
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
func (f *Follower) applications(argv []string, at scope) {
	first := slices.IndexFunc(argv, func(word string) bool {
		return oneOf(programName(word), "uvicorn gunicorn hypercorn daphne granian fastmcp mcp flask celery")
	})
	if first < 0 {
		return
	}
	for _, arg := range argv[first+1:] {
		if module, _, found := strings.Cut(arg, ":"); found && isCodeName(module) {
			f.argument(module, at)
		} else if found {
			f.pythonImport(module, f.pythonRoots(f.dir()), false)
		}
	}
}

// projectCommands follows the modules, and the commands of pyproject.toml, that a project runner's arguments name.
func (f *Follower) projectCommands(args []string) {
	for i := 1; i < len(args); i++ {
		if args[i-1] == "-m" || args[i-1] == "--module" {
			f.pythonImport(args[i], f.pythonRoots(f.dir()), true)
		}
	}
	for _, dir := range f.upwards(f.dir()) {
		file := f.view.Read(filepath.Join(dir, "pyproject.toml"))
		if file.State == snapshot.Absent {
			continue
		}
		project := f.manifest(file)
		for _, arg := range args {
			for _, target := range []*parse.Value{project.Get("project", "scripts", arg), project.Get("tool", "poetry", "scripts", arg)} {
				if target != nil {
					f.Part(file, "scripts."+arg, []byte(target.String()))
					module, _, _ := strings.Cut(target.Str(), ":")
					f.pythonImport(strings.TrimSpace(module), f.pythonRoots(dir), false)
				}
			}
		}
		return
	}
}

// pythonImport covers a dotted module and the packages above it.
func (f *Follower) pythonImport(module string, roots []string, asMain bool) {
	if module == "" || strings.ContainsAny(module, `/\*`+unknown) {
		return
	}
	for _, dir := range roots {
		// A large project repeats the same few imports in every file.
		key := dir + "\x00" + module + "\x00import"
		if !f.spend(snapshot.CostSyntaxByte, 4) || f.followed[key] && !asMain {
			continue
		}
		f.followed[key] = true
		for part := range strings.SplitSeq(module, ".") {
			if f.view.Stat(dir).State != snapshot.Folder || !f.step() {
				break
			}
			f.pythonModule(dir, part)
			dir = filepath.Join(dir, part)
		}
		if asMain {
			f.pythonModule(dir, "__main__")
		}
	}
}

func (f *Follower) pythonModule(dir, name string) {
	key := dir + "\x00" + name + "\x00module"
	if f.followed[key] {
		return
	}
	f.followed[key] = true
	for _, pattern := range []string{name + ".py", name + ".pyc", name + ".so", name + ".*.so", name + "/__init__.py"} {
		for _, match := range f.view.Glob(dir, pattern) {
			if match.State != snapshot.Outside || len(match.Links) > 0 {
				f.script(match.File, "")
			}
		}
	}
}

// bytecode covers cached bytecode that Python would run in place of a module's source.
func (f *Follower) bytecode(source string) {
	stem := strings.TrimSuffix(filepath.Base(source), ".py")
	for _, match := range f.view.Glob(filepath.Dir(source), "__pycache__/"+stem+".*.pyc") {
		if !IsByproduct(match.File) {
			f.cover(match.File)
		}
	}
}

// shadowedLibrary covers modules in a script's folder that take the place of standard ones. The standard
// library imports these itself, so no script has to name them.
func (f *Follower) shadowedLibrary(dir string) {
	if key := dir + "\x00library"; !f.followed[key] {
		f.followed[key] = true
		for _, match := range f.view.Find(dir, "*") {
			if name, _, _ := strings.Cut(filepath.Base(match.Path), "."); oneOf(name, pythonLibrary) || strings.HasPrefix(name, "_") && !strings.HasPrefix(name, "__") {
				f.pythonModule(dir, name)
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
