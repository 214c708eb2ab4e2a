package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// call follows one command whose words are already expanded.
func (f *Follower) call(argv []string, at scope) {
	if len(argv) == 0 || !f.enter() {
		return
	}
	defer f.leave()
	program, args := programName(argv[0]), argv[1:]
	if strings.ContainsAny(argv[0], `/\`) || isCodeName(argv[0]) {
		f.run(argv[0], "", at)
	}
	if at.feeds && (program == "curl" || program == "wget") {
		f.Note("runs code that it downloads, which is not covered")
	}
	if argv[0] == unknown || program == "eval" && slices.Contains(args, unknown) || runsWhatItFinds(program, args) {
		f.gap(at, computesCommand)
	}
	if !isDataTool(program) {
		f.applications(argv, at)
	}
	f.installs(program, args)
	if oneOf(program, "docker podman") {
		f.mounted(args, at)
	}
	switch lang := interpreterOf(program); {
	case program == "cd" || program == "pushd":
		if len(args) > 0 {
			f.chdir(args[len(args)-1])
		}
	case program == "eval" || program == "trap":
		f.shell(strings.Join(args, " "), at)
	case program == "run-parts" && len(args) > 0:
		f.searchedFolder(args[len(args)-1], at)
	case at.feeds && isDataTool(program) || program == "cat" && at.script == "" || readsProgram(program, args):
		// A hook's output steers the agent, so what it prints from a file counts as well.
		f.inputs(args, at)
	case isDataTool(program) && !startsProgram(program, args):
	case isChecker(program):
		f.runner(program, args, at)
		f.arguments(withoutSources(args), at)
	case f.runner(program, args, at):
		f.arguments(args, at)
	case lang != "":
		f.interpret(lang, args, at)
	case isWrapper(program):
		f.wrapped(args, at)
	default:
		f.arguments(args, at)
	}
}

// runsWhatItFinds reports whether xargs or find takes the files that it comes by for code.
func runsWhatItFinds(program string, args []string) bool {
	if exec := slices.IndexFunc(args, func(arg string) bool { return arg == "-exec" || arg == "-execdir" }); program == "find" && exec >= 0 {
		return exec+1 < len(args) && (args[exec+1] == "{}" || isInterpreter(args[exec+1]))
	}
	return program == "xargs" && slices.ContainsFunc(args, isInterpreter)
}

// mounted follows the scripts that a container is given by their path within a mount.
func (f *Follower) mounted(args []string, at scope) {
	for i, arg := range args {
		volume, joined := strings.CutPrefix(arg, "--volume=")
		host, inside, found := strings.Cut(volume, ":/")
		if !found || !joined && (i == 0 || !oneOf(args[i-1], "-v --volume")) || !f.spend(snapshot.CostTextByte, 16*len(args)) {
			continue
		}
		inside, _, _ = strings.Cut(inside, ":")
		for _, word := range args[i+1:] {
			if rest, within := strings.CutPrefix(word+"/", "/"+strings.TrimSuffix(inside, "/")+"/"); within {
				f.argument(strings.TrimSuffix(host+"/"+rest, "/"), at)
			} else if isCodeName(word) {
				f.argument(host+"/"+word, at)
			}
		}
	}
}

func isInterpreter(word string) bool { return word != "." && interpreterOf(word) != "" }

// startsProgram reports whether a data tool is told to run something.
func startsProgram(program string, args []string) bool {
	options := map[string]string{"git": "-c bisect foreach --exec -x --extcmd", "rg": "--pre", "sort": "--compress-program"}[program]
	return slices.ContainsFunc(args, func(arg string) bool {
		option, _, _ := strings.Cut(arg, "=")
		return oneOf(option, options)
	})
}

// asStars widens the shell's other patterns, ?, [a-z] and {a,b}, to stars.
func asStars(word string) string {
	var out strings.Builder
	for i := 0; i < len(word); i++ {
		b := word[i]
		if form := strings.IndexByte("[{", b); form >= 0 {
			if length := strings.IndexByte(word[i:], "]}"[form]); length > 0 {
				b, i = '*', i+length
			}
		}
		if b == '?' {
			b = '*'
		}
		if b != '*' || !strings.HasSuffix(out.String(), "*") {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// readsProgram reports whether a text tool is given a file of its own language.
func readsProgram(program string, args []string) bool {
	return oneOf(program, "jq awk gawk sed") && (slices.Contains(args, "-f") || slices.Contains(args, "--from-file"))
}

func programName(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	for _, ending := range []string{".exe", ".cmd"} {
		name = strings.TrimSuffix(name, ending)
	}
	return name
}

// run covers a file that is certainly meant as code.
func (f *Follower) run(word string, lang language, at scope) {
	// A name that is worked out within a known folder may be any file there.
	if folder, _, found := strings.Cut(word, unknown); found && strings.Contains(folder, "/") && f.absolute(filepath.Dir(folder+"x")) != f.view.Root && folder[0] != '~' {
		word = strings.ReplaceAll(word, unknown, "*")
	}
	if len(word) <= maxPathBytes && strings.ContainsAny(word, "*?[{") {
		// With no more than stars it is a pattern. Otherwise it may also be a name.
		pattern := asStars(word)
		if pattern == "*" || strings.Contains(word, "**") {
			f.gap(at, "picks the code that it runs by a pattern, which is not all covered")
		}
		if pattern != "*" && !strings.Contains(pattern, "/") {
			pattern = "./" + pattern
		}
		for _, file := range f.existing(pattern, at) {
			f.script(f.view.Read(file.Path), lang)
		}
		if strings.Contains(word, "*") || word == "{}" {
			return
		}
	}
	paths := f.candidates(word, at)
	if strings.Contains(word, unknown) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return f.view.Stat(path).State == snapshot.Absent })
		if len(paths) == 0 && (lang != "" || strings.Contains(word, "/")) && !strings.HasPrefix(word, homeMark) {
			f.gap(at, computesPath)
		}
	}
	for _, path := range paths {
		if !userdir.Within(f.view.Bound, path) && !filepath.IsAbs(word) {
			f.Note("%s is outside the workspace, and is not covered", word)
		}
		f.module(path, lang, true)
	}
}

// interpret follows an interpreter's arguments: inline code, a module, or a script and what comes after it.
func (f *Follower) interpret(lang language, args []string, at scope) {
	args = splitOptions(lang, args)
	for i := 0; i < len(args); i++ {
		arg, hasValue := args[i], i+1 < len(args)
		switch {
		case hasValue && isInlineFlag(lang, arg):
			f.source(inlineCode(lang, args[i+1:]), lang, at)
			f.arguments(args[i+2:], at)
			return
		case hasValue && lang == python && arg == "-m":
			f.pythonImport(args[i+1], f.pythonRoots(f.dir()), true)
			f.shadowedLibrary(f.dir())
			f.installs(args[i+1], args[i+2:])
			f.call(append([]string{"", args[i+1]}, args[i+2:]...), at)
			return
		case hasValue && lang == javascript && arg == "--run":
			f.runner("npm", []string{"run", args[i+1]}, at)
			return
		case hasValue && takesValue(lang, arg):
			i++
			if loadsCode(arg) && strings.HasPrefix(args[i], ".") {
				f.run(args[i], lang, at)
			} else {
				f.argument(args[i], at)
			}
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+") || lang == javascript && (arg == "run" || arg == "watch"):
			f.argument(arg, at)
		default:
			f.run(arg, lang, at)
			if lang == python {
				for _, path := range f.candidates(arg, at) {
					f.shadowedLibrary(filepath.Dir(path))
				}
			}
			f.arguments(args[i+1:], at)
			return
		}
	}
}

// splitOptions parts the leading options that name code from their values, as in -mhttp.server and --require=./x.
func splitOptions(lang language, args []string) []string {
	var split []string
	for i, arg := range args {
		switch option, value, joined := strings.Cut(arg, "="); {
		case !strings.HasPrefix(arg, "-"):
			return append(split, args[i:]...)
		case lang == python && len(arg) > 2 && arg[1] == 'm':
			split = append(split, "-m", arg[2:])
		case joined && (loadsCode(option) || option == "--run"):
			split = append(split, option, value)
		default:
			split = append(split, arg)
		}
	}
	return split
}

func inlineCode(lang language, rest []string) string {
	if lang == windows {
		return strings.Join(rest, " ")
	}
	if rest[0] == "--" && len(rest) > 1 {
		return rest[1]
	}
	return rest[0]
}

// wrapped finds the command behind env, timeout and the like.
func (f *Follower) wrapped(args []string, at scope) {
	for i, arg := range args {
		name, value, assigns := strings.Cut(arg, "=")
		switch {
		case arg == "-v" && i == 0:
			return
		case i > 0 && isDirectoryFlag(args[i-1]):
			f.chdir(arg)
		case assigns && !strings.ContainsAny(name, "-/ "):
			f.variable(name, value, at)
		case strings.Contains(arg, " ") && !filepath.IsAbs(arg):
			f.shell(arg, at)
		case arg == "" || arg[0] == '-' || arg[0] >= '0' && arg[0] <= '9':
		default:
			f.call(args[i:], at)
			return
		}
	}
}

// arguments covers what a program that we do not know may run or obey, among its arguments.
func (f *Follower) arguments(args []string, at scope) {
	for i, arg := range args {
		previous := ""
		if i > 0 {
			previous = args[i-1]
		}
		switch name := programName(arg); {
		case isDirectoryFlag(previous):
			f.chdir(arg)
		case interpreterOf(name) != "" && name != "." && name != "source" && i+1 < len(args), previous == "--" && i+1 < len(args):
			f.argument(arg, at)
			f.call(args[i:], at)
			return
		case isChecker(arg) && !at.feeds && (!strings.HasPrefix(previous, "-") || oneOf(previous, "-- -y --yes --no-install")):
			f.arguments(withoutSources(args[i+1:]), at)
			return
		case (previous == "-c" || previous == "--call" || previous == "--command" || previous == "--run") && strings.Contains(arg, " "):
			f.shell(arg, at)
		default:
			f.argument(arg, at)
		}
	}
}

// withoutSources drops the files that a linter or a formatter is to look at, and keeps the values of its options.
func withoutSources(args []string) (kept []string) {
	for i, arg := range args {
		isValue := i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !oneOf(args[i-1], "-- -w --write --fix --check --quiet --noEmit")
		if strings.HasPrefix(arg, "-") || isValue || !isCodeName(arg) {
			kept = append(kept, arg)
		}
	}
	return kept
}

// argument covers a word if it names an existing script, or on a command line in config, a config file.
func (f *Follower) argument(word string, at scope) {
	if strings.HasPrefix(word, "-") {
		_, word, _ = strings.Cut(word, "=")
	} else if _, value, assigns := strings.Cut(word, "="); assigns && isCodeName(value) && !strings.Contains(value, "=") {
		f.argument(value, at)
	}
	for _, file := range f.existing(word, at) {
		switch {
		case isCodeName(file.Path) || at.feeds || filepath.Ext(file.Path) == "" && isProgram(f.view.Read(file.Path)):
			f.script(f.view.Read(file.Path), "")
		case at.script == "" && isConfigName(file.Path):
			f.cover(f.view.Read(file.Path))
		}
	}
}

// inputs covers every file that is named.
func (f *Follower) inputs(args []string, at scope) {
	for _, arg := range args {
		for _, file := range f.existing(arg, at) {
			if at.feeds {
				f.script(f.view.Read(file.Path), shell)
			} else {
				f.cover(f.view.Read(file.Path))
			}
		}
	}
}

// existing returns the files, or links that stand for files, that a word or a glob names.
func (f *Follower) existing(word string, at scope) []*snapshot.File {
	if strings.HasSuffix(word, "/") || strings.HasSuffix(word, "/.") || word == "*" {
		return nil
	}
	var files []*snapshot.File
	for _, path := range f.candidates(word, at) {
		// A glob with no folder of its own, or over all of them, picks the project's sources as data.
		isGlob := strings.Contains(path, "*")
		switch {
		case isGlob && (strings.Contains(path, "**") || !strings.Contains(word, "/") || !userdir.Within(f.view.Root, path)):
		case isGlob:
			for _, match := range f.view.Find(f.view.Root, f.view.Name(path)) {
				files = append(files, match.File)
			}
		default:
			files = append(files, f.view.Stat(path))
		}
	}
	return slices.DeleteFunc(files, func(file *snapshot.File) bool {
		return file.State == snapshot.Absent || file.State == snapshot.Folder || file.State != snapshot.Regular && !isCodeName(file.Path)
	})
}

// Mentions covers the existing scripts that a piece of text names, for text whose meaning we do not know.
func (f *Follower) Mentions(text string) {
	if f == nil || !strings.ContainsAny(text, "./") {
		return
	}
	at := scope{script: filepath.Join(f.dir(), "config")}
	for _, word := range splitWords(text) {
		if strings.ContainsAny(word, "./") && !strings.Contains(word, "*") {
			f.argument(f.substitute(word), at)
		}
	}
}

// splitWords cuts text that cannot be parsed at every space, quote and operator.
func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&()<>", r) })
}
