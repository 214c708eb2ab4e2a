package reach

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// manifests returns the files that tell a task runner, build tool or linter what to run.
// Such a program can reach the whole project, and we cover only these.
func manifests(program string, args []string) (patterns string, isRunner bool) {
	first := firstOperand(args)
	switch program {
	case "make", "gmake":
		return "GNUmakefile Makefile *.mk", true
	case "just":
		return "justfile .justfile", true
	case "task":
		return "Taskfile*.yml Taskfile*.yaml", true
	case "mise":
		return "mise.toml .mise.toml mise.local.toml", true
	case "direnv":
		return ".envrc", true
	case "pre-commit", "prek":
		return ".pre-commit-config.yaml", true
	case "lefthook":
		return "lefthook*.yml .lefthook*.yml", true
	case "rake":
		return "Rakefile", true
	case "eslint":
		return "eslint.config.* .eslintrc*", true
	case "prettier":
		return "prettier.config.* .prettierrc*", true
	case "jest", "vitest":
		return program + ".config.*", true
	case "pytest":
		return "conftest.py", true
	case "cargo":
		return "build.rs .cargo/config*", true
	case "nix":
		return "flake.nix", oneOf(first, "run develop shell build")
	case "docker", "podman", "docker-compose":
		if first == "build" || first == "buildx" {
			return "Dockerfile Containerfile", true
		}
		return "compose.y*ml docker-compose*.y*ml", first == "compose" || program == "docker-compose"
	case "java":
		return "", slices.ContainsFunc(args, func(arg string) bool { return oneOf(arg, "-cp -classpath --class-path") })
	case "uvx", "pipx":
		return "", namesLocalSource(args)
	case "go":
		return "", oneOf(first, "run test generate tool")
	case "uv", "poetry", "pipenv", "pdm", "hatch":
		return "uv.toml", first == "run"
	case "dotnet", "mvn", "mvnw", "gradle", "gradlew", "composer", "bundle", "mix", "nx", "turbo", "tox", "nox", "bazel", "sbt":
		return "", true
	}
	return "", false
}

// namesLocalSource reports whether a Python launcher is told to build a folder, and not to fetch a package.
func namesLocalSource(args []string) bool {
	for i, arg := range args {
		option, source, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			source = args[i+1]
		}
		if oneOf(option, "--from --spec") && (strings.HasPrefix(source, ".") || filepath.IsAbs(source)) {
			return true
		}
	}
	return false
}

func firstOperand(args []string) string {
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") && (i == 0 || !isDirectoryFlag(args[i-1])) {
			return arg
		}
	}
	return ""
}

// runner handles a program that runs the project's own code, and reports whether it is one.
func (f *Follower) runner(program string, args []string, at scope) bool {
	patterns, isRunner := manifests(program, args)
	isPackageManager := oneOf(program, "npm pnpm yarn bun")
	if at.script != "" && f.indirect(lockfile.Launches(append([]string{program}, args...))...) {
		f.Note("%s downloads a package with %s, which is not pinned", f.describe(at), program)
		f.launcherFiles(program, "")
	}
	if !isRunner && !isPackageManager {
		return false
	}
	for i := 1; i < len(args); i++ {
		if isDirectoryFlag(args[i-1]) {
			f.chdir(args[i])
		}
	}
	if isPackageManager && !f.packageScripts(program, args) {
		return program != "bun"
	}
	for pattern := range strings.FieldsSeq(patterns) {
		for _, dir := range f.upwards(f.dir()) {
			for _, match := range f.view.Glob(dir, pattern) {
				f.script(match.File, "")
			}
		}
	}
	for i := 1; i < len(args) && oneOf(program, "make gmake just task"); i++ {
		if oneOf(args[i-1], "-f --file --makefile --justfile -t --taskfile") {
			f.inputs(args[i:i+1], scope{script: at.script})
		}
	}
	if oneOf(program, "uv uvx pipx poetry pipenv pdm hatch") {
		f.projectCommands(args)
	}
	if program == "go" && firstOperand(args) == "run" {
		f.goPackage(firstOperand(args[slices.Index(args, "run")+1:]), at)
	}
	f.Note("`%s` can run more of the project's code than is covered", program)
	return true
}

func (f *Follower) goPackage(word string, at scope) {
	for _, dir := range f.candidates(word, at) {
		for _, match := range f.view.Glob(dir, "*.go") {
			if !strings.HasSuffix(match.Path, "_test.go") {
				f.cover(match.File)
			}
		}
	}
}

// packageScripts follows the scripts in package.json that a package manager would run.
// It reports false if the command runs none of the project's code.
func (f *Follower) packageScripts(program string, args []string) bool {
	name := firstOperand(args)
	if oneOf(name, "dlx x") || name == "exec" && program == "npm" {
		return false
	}
	if name == "run" || name == "run-script" {
		name = firstOperand(args[slices.Index(args, name)+1:])
	}
	f.launcherFiles(program, "")
	names := []string{"pre" + name, name, "post" + name}
	if name == "" || oneOf(name, "i install ci add") {
		names = []string{"preinstall", "install", "postinstall", "prepare"}
	}
	found := false
	for _, dir := range f.upwards(f.dir()) {
		file := f.view.Read(filepath.Join(dir, "package.json"))
		if file.State == snapshot.Absent {
			continue
		}
		scripts := f.manifest(file).Get("scripts")
		for _, script := range names {
			line, key := scripts.Get(script), file.Path+"\x00scripts."+script
			if found = found || line != nil; line != nil && !f.followed[key] {
				f.followed[key] = true
				f.Part(file, "scripts."+script, []byte(line.String()))
				f.chdir(dir)
				f.shell(line.Str(), scope{script: file.Path})
			}
		}
		break
	}
	return found || program != "bun" || len(names) > 3
}

// manifest parses a package.json or a pyproject.toml. One that cannot be parsed is covered whole.
func (f *Follower) manifest(file *snapshot.File) *parse.Value {
	root, known := f.work.manifests[file]
	if data, err := file.Bytes(); !known && err == nil && f.spend(snapshot.CostSyntaxByte, len(data)) {
		read := parse.JSON
		if filepath.Ext(file.Path) == ".toml" {
			read = parse.TOML
			f.spend(snapshot.CostValue, parse.TOMLKeyWork(bytes.Count(data, []byte("="))))
		}
		if document, err := read(data); err == nil {
			root = document.Root
		}
		if f.work.manifests == nil {
			f.work.manifests = map[*snapshot.File]*parse.Value{}
		}
		f.work.manifests[file] = root
	}
	if root == nil && file.State != snapshot.Absent {
		f.cover(file)
	}
	return root
}

// Launch records a package that is fetched, and covers the files that its launcher would obey.
func (f *Follower) Launch(launch lockfile.Launch) {
	if f == nil {
		return
	}
	program, _, _ := strings.Cut(launch.Launcher, " ")
	f.launcherFiles(program, launch.Name)
	if launch.OwnCopy {
		f.Note("runs the project's own copy of %s, whose dependencies are not covered", launch.Name)
		f.indirect(launch)
		return
	}
	f.result.Launches = append(f.result.Launches, launch)
}

// indirect records launches that get no pin, and reports whether there are any.
func (f *Follower) indirect(launches ...lockfile.Launch) bool {
	f.result.Indirect = append(f.result.Indirect, launches...)
	return len(launches) > 0
}

func (f *Follower) launches(argv []string) {
	if len(argv) > 0 && len(argv[len(argv)-1]) <= parse.MaxShellBytes && f.spend(snapshot.CostReference, 8) {
		for _, launch := range lockfile.Launches(argv) {
			f.Launch(launch)
		}
	}
}

func launcherPatterns(program string) string {
	switch program {
	case "npx", "npm":
		return ".npmrc"
	case "pnpm", "pnpx":
		return ".npmrc .pnpmfile.*js"
	case "yarn":
		return ".npmrc .yarnrc .yarnrc.yml .yarn/plugins/**"
	case "bun", "bunx":
		return ".npmrc bunfig.toml"
	case "uv", "uvx":
		return "uv.toml"
	}
	return ""
}

// launcherFiles covers what in the repository can make a launcher run something other than the named package.
func (f *Follower) launcherFiles(program, name string) {
	patterns := launcherPatterns(program)
	for _, dir := range f.upwards(f.dir()) {
		for pattern := range strings.FieldsSeq(patterns) {
			for _, match := range f.view.Glob(dir, pattern) {
				f.launcherFile(match.File)
				f.cover(match.File)
				f.namedInSettings(match.File)
			}
		}
		if program == "pnpm" || program == "pnpx" {
			f.pnpmSettings(dir)
		}
		if name != "" && strings.Contains(patterns, ".npmrc") {
			f.ownCopy(dir, name)
		}
	}
}

func (f *Follower) launcherFile(file *snapshot.File) {
	if name := f.view.Name(file.Path); !slices.Contains(f.result.LauncherFiles, name) {
		f.result.LauncherFiles = append(f.result.LauncherFiles, name)
	}
}

// namedInSettings follows the scripts that a launcher's settings name, as in node-options=--require ./x.js.
func (f *Follower) namedInSettings(file *snapshot.File) {
	for _, word := range strings.FieldsFunc(string(file.Data), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=,[]", r) }) {
		if strings.HasPrefix(word, ".") || isCodeName(word) {
			f.loaded(filepath.Join(filepath.Dir(file.Path), word), scope{script: file.Path})
		}
	}
}

// pnpmSettings covers pnpm-workspace.yaml but for the lists that change with everyday work.
func (f *Follower) pnpmSettings(dir string) {
	for _, match := range f.view.Glob(dir, "pnpm-workspace.yaml") {
		document, err := parse.YAML(match.Data)
		if err != nil || match.Data == nil {
			f.launcherFile(match.File)
			f.cover(match.File)
		} else if settings := document.Root.Without("packages", "catalog", "catalogs", "overrides"); !settings.IsEmpty() {
			f.launcherFile(match.File)
			f.Part(match.File, "settings", settings.AppendJSON(nil, true))
		}
	}
}

// ownCopy covers a copy of the package in the project, which npm's launchers prefer to a download.
func (f *Follower) ownCopy(dir, name string) {
	command := name[strings.LastIndexByte(name, '/')+1:]
	// An installed dependency changes with each upgrade, so only its name, version and commands count.
	for _, match := range f.view.Glob(dir, "node_modules/"+name+"/package.json") {
		f.launcherFile(match.File)
		f.installedPackage(filepath.Dir(match.Path))
		f.Note("node_modules holds a copy of %s, which the launcher would prefer", name)
	}
	for _, bin := range []string{command, "node", "sh"} {
		for _, match := range f.view.Glob(dir, "node_modules/.bin/"+bin) {
			f.launcherFile(match.File)
			f.cover(match.File)
		}
	}
	for _, match := range f.view.Glob(dir, "package.json") {
		manifest := f.manifest(match.File)
		if bins := manifest.Get("bin"); bins != nil && (manifest.Get("name").Str() == name || bins.Get(command) != nil) {
			f.launcherFile(match.File)
			f.Part(match.File, "bin", bins.AppendJSON(nil, true))
			f.commands(dir, bins)
		}
	}
}

func (f *Follower) installedPackage(dir string) {
	if !f.view.Untracked(f.view.Stat(dir).Real) {
		f.Tree(dir)
		return
	}
	file := f.view.Read(filepath.Join(dir, "package.json"))
	f.cover(file)
	f.commands(dir, f.manifest(file).Get("bin"))
}

func (f *Follower) commands(dir string, bins *parse.Value) {
	paths := bins.Strings()
	for _, field := range bins.Members() {
		paths = append(paths, field.Value.Str())
	}
	for _, path := range paths {
		if file := f.view.Read(filepath.Join(dir, path)); strings.Contains(dir, "node_modules") {
			f.cover(file)
		} else {
			f.script(file, javascript)
		}
	}
}
