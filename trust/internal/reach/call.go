package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// argv follows a command of the config's that is started without a shell.
func (w *walker) argv(argv []string) {
	w.launches(argv)
	expanded := make([]string, len(argv))
	for i, arg := range argv {
		w.proof.hasFallback = false
		if expanded[i] = w.substitute(arg); w.proof.hasFallback && (i == 0 || isCodeName(expanded[i])) {
			w.computed(scope{}, computesCommand)
		}
	}
	at := scope{wrapped: true, inline: true}
	w.call(expanded, at)
	// Some agents split a command that holds its own arguments.
	if len(argv) > 0 && strings.Contains(strings.TrimSpace(argv[0]), " ") {
		w.call(append(strings.Fields(expanded[0]), expanded[1:]...), at)
	}
}

// commandLine follows a command of the config's that is given to a shell.
func (w *walker) commandLine(line string) {
	if !w.step() {
		return
	}
	w.launches([]string{"sh", "-c", line})
	w.shell(line, scope{})
	if !w.released && withPlainVariables(line) != line {
		w.source(line, windows, scope{})
	}
}

// call follows one command whose words are already expanded.
func (w *walker) call(argv []string, at scope) {
	if len(argv) == 0 || !w.enter() {
		return
	}
	defer w.leave()
	name, args := programName(argv[0]), argv[1:]
	p := w.program(name, args)
	isFile := strings.ContainsAny(argv[0], `/\`) || isCodeName(argv[0])
	isOwn := !isSystemPath(argv[0]) || isCodeName(argv[0])
	if isOwn || isFile && w.guesses {
		w.execute(argv[0], args, at)
	} else if !w.guesses {
		w.proveProgram(name, p, argv, at)
	}
	if p.role != harmless || p.later && w.guesses {
		w.applications(argv, at)
	}
	if p.role != harmless {
		w.installs(name, args)
	}
	if wordlist.In(name, "docker podman") {
		w.mounted(args, at)
	}
	switch {
	case name == "cd" || name == "pushd":
		w.changeFolder(args, at)
	case name == "eval" || name == "trap":
		w.evaluate(name, args, at)
	case name == "run-parts" && len(args) > 0:
		w.searchedFolder(args[len(args)-1], at)
	case p.role == harmless && !isOwn && w.plainCall(name, p, args, at):
	case p.role == harmless && !p.later && at.feeds, name == "cat" && at.script == "", readsProgram(name, args):
		w.inputs(args, at)
	case p.role == harmless && !p.later && !startsProgram(name, args):
	case p.role == checker:
		w.runTool(name, p, args, at)
		if p.later && w.guesses {
			w.arguments(args, at)
		} else {
			w.arguments(withoutSources(args), at)
		}
	case w.runTool(name, p, args, at):
		w.arguments(args, at)
	case p.language != "":
		w.interpret(name, p.language, args, at)
	case p.role == wrapper:
		w.wrapped(name, args, at)
	case isOwn && !w.guesses:
		w.scriptArguments(args, at)
	default:
		w.arguments(args, at)
	}
}

// proveProgram opens the result for a program that is found on PATH, unless the table vouches for it.
func (w *walker) proveProgram(name string, p program, argv []string, at scope) {
	args := argv[1:]
	w.proveNotShadowed(argv[0])
	switch {
	case argv[0] == "":
	case hasUnknown(argv[0]):
		w.computed(at, computesCommand)
	case p.role == harmless && (p.unless == nil || !p.unless(args)), p.followed:
	case p.role == harmless:
		w.open(at, "runs %s, which can start other programs", strings.Join(argv[:min(len(argv), 2)], " "))
		w.proof.computes = w.proof.computes || name == "find" || startsProgram(name, args)
	case w.proveLaunch(name, argv, at), p.role == packageManager:
	case p.role == 0 && !at.wrapped:
		w.proof.strangers = append(w.proof.strangers, use{argv[0], at, w.sourced})
		w.proof.computes = w.proof.computes || givesComputedCode(args)
	default:
		w.open(at, runsStranger, argv[0])
		w.proof.computes = w.proof.computes || p.role != checker && givesComputedCode(args)
	}
}

// givesComputedCode reports whether a program gets a word that is worked out, other than for a checker to look at.
func givesComputedCode(args []string) bool {
	for _, arg := range args {
		if programOf(toolName(arg), nil).role == checker {
			return false
		}
		if hasUnknown(arg) {
			return true
		}
	}
	return false
}

// plainCall follows a harmless program, and reports whether that was all there is to do.
func (w *walker) plainCall(name string, p program, args []string, at scope) bool {
	if w.released {
		return false
	}
	switch {
	case p.writes && name != "tee" && len(args) > 0:
		w.wroteCopies(args, at)
	case p.writes:
		w.wrote(args, at)
	case name == "set":
		w.proof.exportsAll = w.proof.exportsAll || slices.ContainsFunc(args, func(arg string) bool {
			return arg == "allexport" || strings.HasPrefix(arg, "-") && strings.Contains(arg, "a")
		})
	case wordlist.In(name, "read getopts mapfile readarray unset") || name == "printf" && slices.Contains(args, "-v"):
		for _, arg := range args {
			w.proof.assigned(arg, unknown, nil)
			w.proveVariable(arg, unknown, at)
		}
	}
	if at.feeds {
		return false
	}
	if w.isHook && wordlist.In(name, "cat head tail sed awk jq") && !readsProgram(name, args) {
		w.prints(args, name, at)
		if name == "cat" && at.script == "" {
			w.inputs(slices.DeleteFunc(slices.Clone(args), isProseName), at)
			return true
		}
	}
	return p.later && !w.guesses && (p.unless == nil || !p.unless(args))
}

// wroteCopies records what cp, mv or ln writes: its last argument, or files of the others' names in that folder.
func (w *walker) wroteCopies(args []string, at scope) {
	target := args[len(args)-1]
	if hasUnknown(target) || w.view.Stat(w.absolute(target)).State != snapshot.Folder {
		w.wrote([]string{target}, at)
		return
	}
	for _, source := range args[:len(args)-1] {
		if name := filepath.Base(source); strings.ContainsAny(name, "*?[{"+unknown) {
			w.wrote([]string{target}, at)
		} else if name[0] != '-' {
			w.wrote([]string{filepath.Join(target, name)}, at)
		}
	}
}

// Printed is a file that a hook shows to the model.
type Printed struct {
	*snapshot.File
	// InPart is false only if it goes to the output whole.
	InPart bool
}

// prints records the files that a hook shows to the model. Prose counts wherever it is read, as a hook often puts it
// into JSON first. Any other file counts if it goes straight to the output.
func (w *walker) prints(words []string, program string, at scope) {
	direct := wordlist.In(program, "cat head tail") && !at.captured
	for _, word := range words {
		isState := isDotenv(word) || wordlist.In(filepath.Ext(word), ".log .jsonl .pid .lock")
		if !isProseName(word) && (!direct || isState) {
			continue
		}
		for _, file := range w.existing(word, at) {
			w.notePrinted(Printed{file, !direct || program != "cat"})
		}
	}
}

func (w *walker) notePrinted(printed Printed) {
	name := w.view.Name(printed.Path)
	printed.InPart = printed.InPart || w.printed[name].InPart
	w.printed[name] = printed
}

func (w *walker) changeFolder(args []string, at scope) {
	if len(args) == 0 {
		w.proof.adrift = true
		return
	}
	// Such a change also holds for code that has already been walked.
	known := slices.Contains(w.dirs, w.absolute(args[len(args)-1])) && filepath.IsAbs(args[len(args)-1])
	w.proof.adrift = w.proof.adrift || (at.repeats || w.sourced) && !known
	w.chdir(args[len(args)-1])
}

func (w *walker) evaluate(name string, args []string, at scope) {
	at.inline = true
	if name == "trap" && !w.guesses {
		if args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return wordlist.In(arg, "- -- -l -p") }); len(args) < 2 {
			return
		}
		args, at.repeats = args[:1], true
	}
	if slices.ContainsFunc(args, hasUnknown) {
		w.computed(at, computesCommand)
	}
	w.shell(strings.Join(args, " "), at)
}

// execute follows a file that is started as a program.
func (w *walker) execute(word string, args []string, at scope) {
	if !strings.ContainsAny(word, `/\`) {
		w.open(at, runsStranger, word)
	}
	for _, file := range w.run(word, "", at) {
		switch {
		case w.released:
		case firstLine(file) != nil:
			w.interpreterLine(file, args, at)
		case file.Data == nil || slices.Contains(file.Data[:min(len(file.Data), 64)], 0):
			w.computed(at, "runs %s, a program that cannot be read", file.Path)
		case !w.guesses:
			// A shell takes a program with no #! line for a script of its own, whatever its name.
			w.script(file, shell)
		}
	}
}

// interpreterLine follows the program that a script's first line names, as if the command had named it.
func (w *walker) interpreterLine(file *snapshot.File, args []string, at scope) {
	if w.released || !w.once(file.Path, "#!", strings.Join(args, " "), w.dir()) {
		return
	}
	words := slices.DeleteFunc(firstLine(file), func(word string) bool { return word == "-S" })
	if len(words) == 0 {
		w.script(file, shell)
		return
	}
	at.wrapped = true
	w.call(append(words, file.Path), at)
}

// run follows a file that is certainly meant as code, and returns the regular files that the word names.
func (w *walker) run(word string, lang language, at scope) (files []*snapshot.File) {
	isPattern := len(word) <= maxPathBytes && strings.ContainsAny(word, "*?[{")
	switch {
	case strings.HasPrefix(word, homeMark) && !strings.HasPrefix(word, "~+"):
		w.open(at, "runs %s, which is outside the workspace", word)
	case hasUnknown(word) || isPattern:
		w.computed(at, computesPath)
	default:
		w.relyOnFolder(word, at)
	}
	// A name that is worked out within a known folder may be any file there.
	folder, _, found := strings.Cut(word, unknown)
	if found && strings.Contains(folder, "/") && w.absolute(filepath.Dir(folder+"x")) != w.view.Root && folder[0] != '~' {
		word = strings.ReplaceAll(word, unknown, "*")
	}
	if len(word) <= maxPathBytes && strings.ContainsAny(word, "*?[{") {
		// With no more than stars it is a pattern. Otherwise it may also be a name.
		pattern := asStars(word)
		if pattern != "*" && !strings.Contains(pattern, "/") {
			pattern = "./" + pattern
		}
		for _, file := range w.existing(pattern, at) {
			w.script(w.view.Read(file.Path), lang)
		}
		if strings.Contains(word, "*") || word == "{}" {
			return nil
		}
	}
	paths := w.candidates(word, at)
	if hasUnknown(word) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return w.view.Stat(path).State == snapshot.Absent })
	} else if len(paths) == 0 && !strings.HasPrefix(word, homeMark) {
		w.open(at, "runs %s, which cannot be found", word)
	}
	for _, path := range paths {
		if !userdir.Within(w.view.Bound, path) {
			w.open(at, "runs %s, which is outside the workspace", word)
			continue
		}
		// A missing script is covered as absent. Any other word may be a subcommand, or several words.
		if !w.module(path, lang, true) && (!isCodeName(word) || strings.ContainsAny(word, " \t")) {
			w.open(at, "runs %s, which cannot be found", word)
		}
		if file := w.view.Read(path); file.State == snapshot.Regular {
			files = append(files, file)
		} else if lang != javascript && file.State == snapshot.Folder {
			w.computed(at, "runs the folder %s", word)
		}
	}
	return files
}

// wrapped finds the command behind env, timeout and the like.
func (w *walker) wrapped(name string, args []string, at scope) {
	at.wrapped = true
	for i, arg := range args {
		variable, value, assigns := strings.Cut(arg, "=")
		switch {
		case arg == "-v" && i == 0 && (name == "command" || w.released):
			return
		case i > 0 && isDirectoryFlag(args[i-1]):
			w.chdir(arg)
		case assigns && !strings.ContainsAny(variable, "-/ "):
			at := at
			at.exported = true
			w.proof.assigned(variable, unknown, nil)
			w.variable(variable, value, at)
		case strings.Contains(arg, " ") && !filepath.IsAbs(arg):
			w.open(at, runsStranger, arg)
			w.shell(arg, at)
		case arg == "" || arg[0] == '-' || arg[0] >= '0' && arg[0] <= '9':
			if !wordlist.In(arg, "-- -i -0 -r -n -n1 -I{} -oL -o0 -eL -p -f --foreground --no-run-if-empty") && strings.Trim(arg, "0123456789.smh") != "" {
				w.computed(at, "gives %s the option %s", name, arg)
			}
		case name == "xargs" && !w.guesses:
			// The words that xargs adds are data only to a program that never runs its arguments.
			if p := programOf(programName(arg), args[i+1:]); p.role != harmless || p.unless != nil || p.writes {
				w.open(at, "gives %s the words that it reads", arg)
			}
			w.call(append(slices.Clone(args[i:]), unknown), at)
			return
		default:
			w.call(args[i:], at)
			return
		}
	}
}
