package reach

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// arguments covers what a program that we do not know may run or obey, among its arguments.
func (w *walker) arguments(args []string, at scope) {
	for i, arg := range args {
		previous := ""
		if i > 0 {
			previous = args[i-1]
		}
		w.toolAmong(args[i:], at)
		switch name := programName(arg); {
		case isDirectoryFlag(previous):
			w.chdir(arg)
		case interpreterOf(name) != "" && name != "." && name != "source" && i+1 < len(args), previous == "--" && i+1 < len(args):
			w.argument(arg, at)
			w.call(args[i:], at)
			return
		case w.isChecker(arg) && !at.feeds && (!strings.HasPrefix(previous, "-") || wordlist.In(previous, "-- -y --yes --no-install")):
			w.arguments(withoutSources(args[i+1:]), at)
			return
		case wordlist.In(previous, "-c --call --command --run") && strings.Contains(arg, " "), !w.released && isCommandLine(arg):
			at := at
			at.inline = true
			w.shell(arg, at)
			if !wordlist.In(previous, "-c --call --command --run") {
				w.argument(arg, at)
			}
		default:
			w.option(previous, arg, at)
		}
	}
}

func (w *walker) isChecker(word string) bool {
	p := programOf(word, nil)
	return p.role == checker && (!p.later || !w.guesses)
}

// toolAmong follows a tool's config wherever its name stands in a command, so that no wrapper hides it.
func (w *walker) toolAmong(argv []string, at scope) {
	if w.released || strings.HasPrefix(argv[0], "-") || !w.step() {
		return
	}
	name := toolName(argv[0])
	if p := w.program(name, argv[1:]); p.role == checker || p.role == runner || p.role == packageManager {
		w.runTool(name, p, argv[1:], at)
	}
}

// toolName is the program that a word names, also as a package with a version.
func toolName(word string) string {
	name := programName(word)
	if end := strings.IndexAny(name, "@="); end > 0 {
		return name[:end]
	}
	return name
}

// isCommandLine reports whether one argument is a whole command that runs the project's code.
func isCommandLine(arg string) bool {
	first, rest, found := strings.Cut(arg, " ")
	if !found || strings.Contains(arg, "\n") {
		return false
	}
	role := programOf(first, strings.Fields(rest)).role
	return role == interpreter || role == packageManager || role == checker || first == "npx"
}

// scriptArguments is arguments for a script that is followed. It runs one of them only if it computes a name.
func (w *walker) scriptArguments(args []string, at scope) {
	if w.guesses {
		w.arguments(args, at)
		return
	}
	for i, arg := range args {
		if isConfigName(arg) {
			w.option(args[max(0, i-1)], arg, at)
		}
	}
}

// option is argument for a word that may be the value of an option, which says what the file is for.
func (w *walker) option(previous, word string, at scope) {
	name, _, joined := strings.Cut(word, "=")
	if !joined || !strings.HasPrefix(word, "-") {
		name = previous
	}
	if w.released || !isConfigName(word) {
		w.argument(word, at)
		return
	}
	if namesData(name) {
		return
	}
	w.argument(word, at)
	if name == "-c" || strings.Contains(strings.ToLower(name), "conf") {
		return
	}
	for _, file := range w.existing(optionValue(word), at) {
		if cover, ok := w.covers[w.view.Name(file.Path)]; ok && !isCodeName(file.Path) {
			cover.Private = true
			w.covers[cover.Path] = cover
		}
	}
}

// namesData reports whether an option's value is a file that the program keeps its own data in.
func namesData(option string) bool {
	name, isLong := strings.CutPrefix(strings.ToLower(strings.ReplaceAll(option, "_", "-")), "--")
	name = strings.TrimSuffix(strings.TrimSuffix(name, "-path"), "-file")
	return isLong && wordlist.In(name, "storage-state storage store state db database data memory cache history session cookies log out output")
}

func optionValue(word string) string {
	if strings.HasPrefix(word, "-") {
		_, word, _ = strings.Cut(word, "=")
	}
	return word
}

// argument covers a word if it names an existing script, or on a command line in config, a config file.
func (w *walker) argument(word string, at scope) {
	if _, value, assigns := strings.Cut(word, "="); assigns && word[0] != '-' && isCodeName(value) && !strings.Contains(value, "=") {
		w.argument(value, at)
	}
	for _, file := range w.existing(optionValue(word), at) {
		switch {
		case isCodeName(file.Path) || at.feeds || filepath.Ext(file.Path) == "" && isProgram(w.view.Read(file.Path)):
			w.script(w.view.Read(file.Path), "")
		case at.script == "" && isConfigName(file.Path):
			w.cover(w.view.Read(file.Path))
		}
	}
}

// named is argument for a word that only a computed name could run.
func (w *walker) named(word string, at scope) {
	if w.guesses {
		w.argument(word, at)
	}
}

// inputs covers every file that is named.
func (w *walker) inputs(args []string, at scope) {
	for _, arg := range args {
		for _, file := range w.existing(arg, at) {
			if at.feeds {
				w.script(w.view.Read(file.Path), shell)
			} else {
				w.cover(w.view.Read(file.Path))
			}
		}
	}
}

func (w *walker) mentions(text string) {
	if !strings.ContainsAny(text, "./") {
		return
	}
	at := scope{script: filepath.Join(w.dir(), "config")}
	for _, word := range splitWords(text) {
		if strings.ContainsAny(word, "./") && !strings.Contains(word, "*") {
			before := len(w.queue)
			w.argument(w.substitute(word), at)
			w.proof.computes = w.proof.computes || len(w.queue) > before
		}
	}
}

// mounted follows the scripts that a container is given by their path within a mount.
func (w *walker) mounted(args []string, at scope) {
	for i, arg := range args {
		volume, joined := strings.CutPrefix(arg, "--volume=")
		host, inside, found := strings.Cut(volume, ":/")
		if !found || !joined && (i == 0 || !wordlist.In(args[i-1], "-v --volume")) || !w.spend(snapshot.CostTextByte, 16*len(args)) {
			continue
		}
		inside, _, _ = strings.Cut(inside, ":")
		for _, word := range args[i+1:] {
			if rest, within := strings.CutPrefix(word+"/", "/"+strings.TrimSuffix(inside, "/")+"/"); within {
				w.argument(strings.TrimSuffix(host+"/"+rest, "/"), at)
			} else if isCodeName(word) {
				w.argument(host+"/"+word, at)
			}
		}
	}
}

// withoutSources drops the files that a linter or a formatter is to look at, and keeps the values of its options.
func withoutSources(args []string) (kept []string) {
	for i, arg := range args {
		isValue := i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !wordlist.In(args[i-1], "-- -w --write --fix --check --quiet --noEmit")
		if strings.HasPrefix(arg, "-") || isValue || !isCodeName(arg) {
			kept = append(kept, arg)
		}
	}
	return kept
}
