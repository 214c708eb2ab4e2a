package reach

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// manifest parses a package.json or a pyproject.toml. One that cannot be parsed is covered whole.
func (w *walker) manifest(file *snapshot.File) *parse.Value {
	root, known := w.work.manifests[file]
	if data, err := file.Bytes(); !known && err == nil && w.spend(snapshot.CostSyntaxByte, len(data)) {
		read := parse.JSON
		if filepath.Ext(file.Path) == ".toml" {
			read = parse.TOML
			w.spend(snapshot.CostValue, parse.TOMLKeyWork(bytes.Count(data, []byte("="))))
		}
		if document, err := read(data); err == nil {
			root = document.Root
		}
		if w.work.manifests == nil {
			w.work.manifests = map[*snapshot.File]*parse.Value{}
		}
		w.work.manifests[file] = root
	}
	if root == nil && file.State != snapshot.Absent {
		w.cover(file)
	}
	return root
}

func (w *walker) commands(dir string, bins *parse.Value) {
	paths := bins.Strings()
	for _, field := range bins.Members() {
		paths = append(paths, field.Value.Str())
	}
	for _, path := range paths {
		if file := w.view.Read(filepath.Join(dir, path)); strings.Contains(dir, "node_modules") {
			w.cover(file)
		} else {
			w.script(file, javascript)
		}
	}
}

// installScripts are the scripts that an install runs.
const installScripts = "preinstall install postinstall prepare"

// packageManager follows the scripts that npm and its like would run. It reports false if the command runs none.
func (w *walker) packageManager(program string, args []string, at scope) bool {
	name := firstOperand(args)
	if wordlist.In(name, "dlx x") || name == "exec" && program == "npm" {
		if len(lockfile.Launches(append([]string{program}, args...))) == 0 {
			w.open(at, runsStranger, program+" "+name)
		}
		return false
	}
	if name == "run" || name == "run-script" {
		name = firstOperand(args[slices.Index(args, name)+1:])
	}
	w.launcherFiles(program, "")
	w.relyOnFolder("the settings of "+program, at)
	names := withHooks(name)
	if name == "" || wordlist.In(name, "i install ci add") {
		names = strings.Fields(installScripts)
	}
	file := w.nearestPackage()
	found := w.packageScripts(file, names)
	if w.released {
		return found || program != "bun" || len(names) > 3
	}
	command := readPackageCommand(program, args)
	if len(command.packages) > 0 {
		w.inWorkspaces(command.packages, withHooks(command.script))
	} else if command.script != name {
		w.packageScripts(file, withHooks(command.script))
	}
	line := w.manifest(file).Get("scripts", command.script)
	if line != nil && len(command.args) > 0 {
		// The arguments go on the end of the script.
		w.within(filepath.Dir(file.Path), func() { w.arguments(command.args, scope{script: file.Path}) })
	} else if line == nil && command.script == "start" {
		for _, match := range w.view.Glob(filepath.Dir(file.Path), "server.js") {
			w.script(match.File, "")
		}
	}
	isScript := found || program != "bun" || len(names) > 3 || len(command.packages) > 0
	if !isScript && !strings.ContainsAny(name, "./") || isScript && (line == nil || !command.isPlain || w.installsFirst(program, file)) {
		w.open(at, runsStranger, strings.Join(append([]string{program}, args[:min(len(args), 2)]...), " "))
		w.proof.computes = w.proof.computes || givesComputedCode(args)
	}
	return isScript
}

// installsFirst reports whether a package manager may load or install dependencies before it runs a script.
func (w *walker) installsFirst(program string, file *snapshot.File) bool {
	manifest := w.manifest(file)
	installs := manifest.Get("dependencies") != nil || manifest.Get("devDependencies") != nil || manifest.Get("pnpm") != nil ||
		slices.ContainsFunc(strings.Fields(installScripts), func(name string) bool { return manifest.Get("scripts", name) != nil })
	return program == "yarn" || program == "pnpm" && installs
}

func withHooks(script string) []string { return []string{"pre" + script, script, "post" + script} }

// packageCommand is what the words after npm, pnpm, yarn or bun ask for.
type packageCommand struct {
	script string
	args   []string
	// packages select the workspace's packages to run it in.
	packages []string
	// isPlain is true if it does nothing but run that script.
	isPlain bool
}

func readPackageCommand(program string, args []string) packageCommand {
	c := packageCommand{isPlain: true}
	var operands []string
	for i := 0; i < len(args); i++ {
		option, value, joined := strings.Cut(args[i], "=")
		switch selects := wordlist.In(option, "--filter -F --workspace") || option == "-w" && program == "npm"; {
		case args[i] == "--":
			operands, i = append(operands, args[i+1:]...), len(args)
		case selects && joined:
			c.packages = append(c.packages, value)
		case (selects || args[i] == "workspace" && program == "yarn") && i+1 < len(args):
			i++
			c.packages = append(c.packages, args[i])
		case wordlist.In(option, "-r --recursive -ws --workspaces") || program == "yarn" && wordlist.In(args[i], "workspaces foreach"):
			c.packages = append(c.packages, "*")
		case isDirectoryFlag(args[i]):
			i, c.isPlain = i+1, false
		case strings.HasPrefix(option, "-"):
			c.isPlain = c.isPlain && wordlist.In(args[i], "-s --silent -q --quiet --if-present")
		default:
			operands = append(operands, args[i])
		}
	}
	isRun := len(operands) > 0 && wordlist.In(operands[0], "run run-script rum urn")
	if isRun {
		operands = operands[1:]
	}
	if len(operands) > 0 {
		c.script, c.args = operands[0], operands[1:]
	}
	if !isRun && wordlist.In(c.script, "t tst") {
		c.script = "test"
	}
	// Without "run", a name may be one of the program's own commands.
	isOwn := program == "bun" || !wordlist.In(c.script, "test start") && (program == "npm" || !wordlist.In(c.script, "lint build format check dev typecheck"))
	c.isPlain = c.isPlain && len(c.packages) == 0 && len(c.args) == 0 && (isRun || !isOwn)
	return c
}

// nearestPackage returns the package.json that holds in the working folder. It may be absent.
func (w *walker) nearestPackage() *snapshot.File {
	file := &snapshot.File{Path: filepath.Join(w.dir(), "package.json"), State: snapshot.Absent}
	for _, dir := range w.upwards(w.dir()) {
		if file = w.view.Read(filepath.Join(dir, "package.json")); file.State != snapshot.Absent {
			break
		}
	}
	return file
}

// scriptsOf returns a package's scripts, and pays for one search of them. It is nil once the work has run out.
func (w *walker) scriptsOf(file *snapshot.File) *parse.Value {
	scripts := w.manifest(file).Get("scripts")
	if !w.spend(snapshot.CostTextByte, 4*len(scripts.Members())) {
		return nil
	}
	return scripts
}

// packageScripts follows some scripts of a package.json, and reports whether it has any of them.
func (w *walker) packageScripts(file *snapshot.File, names []string) (found bool) {
	outer := w.surroundings
	defer func() { w.surroundings = outer }()
	for _, name := range names {
		line := w.scriptsOf(file).Get(name)
		if found = found || line != nil; line != nil && w.once(file.Path, "scripts."+name) {
			w.part(file, "scripts."+name, []byte(line.String()))
			w.surroundings = surroundings{packageDir: filepath.Dir(file.Path)}
			w.chdir(w.packageDir)
			w.shell(line.Str(), scope{script: file.Path, inline: true})
		}
	}
	return found
}

// proveNotShadowed opens the result if a package's script would find a program in node_modules/.bin first.
func (w *walker) proveNotShadowed(name string) {
	if w.packageDir == "" || strings.Contains(name, "*") || !w.once(w.packageDir, name, "shadowed") {
		return
	}
	// The package manager starts sh from the same PATH.
	for _, name := range []string{name, "sh"} {
		if p := programOf(name, nil); p.role != harmless && !p.followed && p.role != packageManager {
			continue
		}
		if name == "tsx" {
			w.because("tsx is one of the project's installed packages")
			continue
		}
		for _, dir := range w.upwards(w.packageDir) {
			for _, match := range w.view.Glob(dir, "node_modules/.bin/"+name) {
				w.cover(match.File)
				w.because(w.view.Name(match.Path) + " takes the place of " + name)
			}
		}
	}
}

// workspacePackages returns the package.json of each package in the workspace that dir belongs to.
func (w *walker) workspacePackages(dir string) (files []*snapshot.File) {
	for _, dir := range w.upwards(dir) {
		declared := w.manifest(w.view.Read(filepath.Join(dir, "package.json"))).Get("workspaces")
		patterns := slices.Concat(declared.Strings(), declared.Get("packages").Strings())
		for _, match := range w.view.Glob(dir, "pnpm-workspace.yaml") {
			if document, err := parse.YAML(match.Data); err == nil && w.spend(snapshot.CostSyntaxByte, len(match.Data)) {
				patterns = append(patterns, document.Root.Get("packages").Strings()...)
			}
		}
		for _, pattern := range patterns {
			// A search at any depth would go through node_modules.
			for _, depth := range slices.Compact([]string{strings.ReplaceAll(pattern, "**", "*"), strings.ReplaceAll(pattern, "**", "*/*")}) {
				for _, match := range w.view.Glob(dir, path.Join(depth, "package.json")) {
					if !strings.Contains(w.view.Name(match.Path), "node_modules/") {
						files = append(files, match.File)
					}
				}
			}
		}
		if len(patterns) > 0 {
			break
		}
	}
	return files
}

// inWorkspaces follows scripts in the packages that the selectors pick by name, by folder or by pattern.
func (w *walker) inWorkspaces(selectors, names []string) {
	for _, file := range w.workspacePackages(w.dir()) {
		dir, name := filepath.Dir(file.Path), w.manifest(file).Get("name").Str()
		picks := func(selector string) bool {
			byName, _ := path.Match(selector, name)
			byBase, _ := path.Match(selector, path.Base(name))
			byPath, _ := filepath.Match(w.absolute(selector), dir)
			// The rest select by dependencies, by git's history or by exclusion.
			return byName || byBase || byPath || userdir.Within(w.absolute(selector), dir) || strings.Contains(selector, "...") ||
				strings.ContainsAny(selector, "![{"+unknown)
		}
		if slices.ContainsFunc(selectors, picks) {
			w.within(dir, func() { w.packageScripts(file, names) })
		}
	}
}

// scriptRunner follows run-s, turbo and the like, whose arguments name the scripts of package.json.
func (w *walker) scriptRunner(program string, args []string) {
	if w.released {
		return
	}
	file := w.nearestPackage()
	for _, arg := range args {
		pattern, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "npm:"), "pnpm:"), " ")
		if program == "turbo" || program == "lerna" {
			if arg != "run" && !strings.HasPrefix(arg, "-") {
				w.inWorkspaces([]string{"*"}, withHooks(arg))
			}
			continue
		}
		for _, name := range w.scriptsOf(file).Keys() {
			if matches, _ := path.Match(pattern, name); matches && w.step() {
				w.packageScripts(file, withHooks(name))
			}
		}
	}
}

// nodeFolder follows a package that is run from its folder: its commands, and the scripts that install it.
func (w *walker) nodeFolder(dir string) {
	file := w.view.Read(filepath.Join(dir, "package.json"))
	if bins := w.manifest(file).Get("bin"); bins != nil {
		w.part(file, "bin", bins.AppendJSON(nil, true))
		w.commands(dir, bins)
	}
	w.within(dir, func() { w.packageScripts(file, strings.Fields(installScripts)) })
}
