package reach

import (
	"go/parser"
	gotoken "go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// runTool follows what a checker, a runner or a package manager obeys. It reports whether the program is one, and
// so does not go on as an interpreter or a wrapper.
func (w *walker) runTool(name string, p program, args []string, at scope) bool {
	if at.script != "" && w.indirect(lockfile.Launches(append([]string{name}, args...))...) {
		w.launcherFiles(name, "")
	}
	if !w.released {
		w.localPackages(name, args, at)
	}
	if p.role != runner && p.role != packageManager && (p.role != checker || strings.TrimSpace(p.configs) == "") {
		return false
	}
	for i := 1; i < len(args); i++ {
		if isDirectoryFlag(args[i-1]) {
			w.chdir(args[i])
		}
	}
	if p.role == packageManager && !w.packageManager(name, args, at) {
		return name != "bun"
	}
	switch name {
	case "make", "gmake", "just", "task":
		w.recipes(name, p, args, at)
		return true
	case "uv", "uvx", "pipx", "poetry", "pipenv", "pdm", "hatch":
		w.configs(p.configs)
		w.projectCommands(args)
		return true
	case "go":
		if firstOperand(args) == "run" {
			w.goRun(firstOperand(args[slices.Index(args, "run")+1:]), at)
		}
	case "run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently", "turbo", "lerna":
		w.scriptRunner(name, args)
	}
	w.configs(p.configs)
	return true
}

// configs follows the files that match the patterns, in the working folder and above.
func (w *walker) configs(patterns string) {
	for _, file := range w.findUpwards(patterns) {
		w.script(file, "")
	}
}

func (w *walker) findUpwards(patterns string) (files []*snapshot.File) {
	for pattern := range strings.FieldsSeq(patterns) {
		for _, dir := range w.upwards(w.dir()) {
			for _, match := range w.view.Glob(dir, pattern) {
				files = append(files, match.File)
			}
		}
	}
	return files
}

// within runs a step in another folder, and follows all that it finds before the walk moves on.
func (w *walker) within(dir string, step func()) {
	if !w.enter() {
		return
	}
	defer w.leave()
	dirs, queue := w.dirs, w.queue
	w.dirs, w.queue = []string{dir}, nil
	step()
	w.drain()
	w.dirs, w.queue = dirs, queue
}

// goRun covers the package that `go run` is given, with the packages of the same module that it imports.
func (w *walker) goRun(word string, at scope) {
	for _, path := range w.candidates(word, at) {
		if strings.HasSuffix(path, ".go") && !w.released {
			w.goImports(w.view.Read(path))
		} else {
			w.goPackage(path)
		}
	}
}

func (w *walker) goPackage(dir string) {
	for dirs := []string{dir}; len(dirs) > 0 && w.step(); dirs = dirs[1:] {
		if !w.once(dirs[0], "go") {
			continue
		}
		for _, match := range w.view.Glob(dirs[0], "*.go") {
			if !strings.HasSuffix(match.Path, "_test.go") {
				w.cover(match.File)
				dirs = append(dirs, w.ownImports(match.File)...)
			}
		}
	}
}

func (w *walker) goImports(file *snapshot.File) {
	for _, dir := range w.ownImports(file) {
		w.goPackage(dir)
	}
}

// ownImports returns the folders of the packages that a Go file imports from its own module.
func (w *walker) ownImports(file *snapshot.File) (dirs []string) {
	if w.released || file.Data == nil || !w.spend(snapshot.CostTextByte, len(file.Data)/8) {
		return nil
	}
	for _, dir := range w.upwards(filepath.Dir(file.Path)) {
		module := modfile.ModulePath(w.view.Read(filepath.Join(dir, "go.mod")).Data)
		if module == "" {
			continue
		}
		// The imports before a syntax error still count, and a file with one does not run.
		parsed, _ := parser.ParseFile(gotoken.NewFileSet(), "", file.Data, parser.ImportsOnly|parser.SkipObjectResolution)
		for _, spec := range parsed.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			if rest, own := strings.CutPrefix(path+"/", module+"/"); own {
				dirs = append(dirs, filepath.Join(dir, rest))
			}
		}
		break
	}
	return dirs
}

// namesLocalSource reports whether a Python launcher is told to build a folder, and not to fetch a package.
func namesLocalSource(args []string) bool {
	for i, arg := range args {
		option, source, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			source = args[i+1]
		}
		if wordlist.In(option, "--from --spec") && (strings.HasPrefix(source, ".") || filepath.IsAbs(source)) {
			return true
		}
	}
	return false
}

// localPackages follows a folder of the workspace that a launcher or an installer is given in place of a package.
func (w *walker) localPackages(name string, args []string, at scope) {
	isNode := wordlist.In(name, "npx pnpx pnx bunx") || wordlist.In(name, "npm pnpm yarn bun") && wordlist.In(firstOperand(args), "exec dlx x")
	if !isNode && !wordlist.In(name, "uvx uv pipx pip pip3") {
		return
	}
	for i, arg := range args {
		word, _, _ := strings.Cut(strings.TrimPrefix(optionValue(arg), "file:"), "[")
		isSource := i > 0 && wordlist.In(args[i-1], "-p --package --from --spec -e --editable --with --with-editable") ||
			wordlist.StartsWith(arg, "--package= --from= --spec= --editable=")
		if isNode {
			isSource = isSource || arg == firstOperand(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return wordlist.In(arg, "exec dlx x") }))
		} else {
			isSource = isSource || slices.Contains(args[:i], "install")
		}
		if !isSource || !strings.HasPrefix(word, ".") && !filepath.IsAbs(word) {
			continue
		}
		for _, dir := range w.candidates(word, at) {
			switch {
			case w.view.Stat(dir).State != snapshot.Folder:
			case isNode:
				w.nodeFolder(dir)
			default:
				w.within(dir, func() {
					for _, match := range w.view.Glob(dir, "setup.py") {
						w.script(match.File, "")
					}
					w.projectCommands(args)
				})
			}
		}
	}
}
