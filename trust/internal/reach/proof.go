package reach

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxReasons is how many reasons an open result gives.
const maxReasons = 5

// proof holds what can only be judged once the whole item has been walked, since any script may define a function,
// set a variable or change the folder for another.
type proof struct {
	// computes is true if some code is chosen at run time, so that any script that is named anywhere may run.
	computes bool
	// adrift is true if the working folder may be one that is not among the walker's.
	adrift bool
	// relative says where code is first named by a relative path.
	relative string
	// hasFallback is true if the config's own words took a default for a variable that the user may have set.
	hasFallback bool
	// written are the paths that the item writes to.
	written []string

	variables map[string]*variable
	// used are the variables that the expansion under way has read. The name guessed stands for a guess.
	used []string
	// relied are the uses of variables whose values decide what runs.
	relied []use

	// functions holds the scripts that define each function, with everyScript for one that is sourced.
	functions map[string][]string
	// sources are the scripts that source another, which can then call their functions.
	sources []string
	// exported are the values of the variables that programs inherit.
	exported []string
	// strangers are the calls of names that are on no table, which only a function can excuse.
	strangers []use
	// changesEnvironment says where a script first does that. With startsProgram, it can load any code.
	changesEnvironment string
	startsProgram      bool
	// steersIfExported says where a variable is first set that would steer programs after `set -a`, which exportsAll records.
	steersIfExported string
	exportsAll       bool
}

const (
	guessed     = "\x00guessed"
	everyScript = "\x00every"
)

// use is a name, and where it stands.
type use struct {
	name    string
	at      scope
	sourced bool
}

// variable is all that is assigned to one shell variable.
type variable struct {
	value string
	// varies is true if it gets another value as well.
	varies bool
	from   []string
}

func (p *proof) assigned(name, value string, from []string) {
	v := p.variables[name]
	if v == nil {
		if p.variables == nil {
			p.variables = map[string]*variable{}
		}
		v = &variable{value: value}
		p.variables[name] = v
	}
	v.varies, v.from = v.varies || value != v.value || hasUnknown(value), append(v.from, from...)
}

// isSteady reports whether a variable has one value only, as have all that it is made from.
func (p *proof) isSteady(name string, seen map[string]bool) bool {
	if seen[name] {
		return true
	}
	seen[name] = true
	v := p.variables[name]
	return name != guessed && (v == nil || !v.varies && !slices.ContainsFunc(v.from, func(from string) bool { return !p.isSteady(from, seen) }))
}

func (p *proof) writes(path string) bool {
	return slices.ContainsFunc(p.written, func(written string) bool { return userdir.Within(written, path) })
}

// because makes the result open.
func (w *walker) because(reason string) {
	if reasons := w.result.OpenBecause; len(reasons) < maxReasons && !slices.Contains(reasons, reason) {
		w.result.OpenBecause = append(reasons, reason)
	}
}

// open makes the result open for what the code at a place does. The arguments are words of that code.
func (w *walker) open(at scope, format string, words ...string) {
	// One line is enough to show that a script does something.
	if !w.guesses && len(w.result.OpenBecause) < maxReasons && w.once(at.script, format, strings.Join(words, " ")) {
		w.because(w.sentence(at, format, words...))
	}
}

// computed is open for code that is chosen at run time.
func (w *walker) computed(at scope, format string, words ...string) {
	w.proof.computes = true
	w.open(at, format, words...)
}

func (w *walker) sentence(at scope, format string, words ...string) string {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = shown(strings.ReplaceAll(word, w.view.Root+string(filepath.Separator), ""))
	}
	return w.describe(at) + " " + fmt.Sprintf(format, args...)
}

func (w *walker) describe(at scope) string {
	switch {
	case at.script == "":
		return "it"
	case at.line == 0:
		return w.view.Name(at.script)
	}
	return fmt.Sprintf("%s:%d", w.view.Name(at.script), at.line)
}

// relyOnFolder records that what runs depends on the working folder, unless the word is an absolute path.
func (w *walker) relyOnFolder(word string, at scope) {
	if filepath.IsAbs(word) {
		return
	}
	if w.roams {
		w.open(at, "looks for %s in whichever folder the agent has moved to", word)
	}
	if w.proof.relative == "" {
		w.proof.relative = w.sentence(at, "looks for %s in a working folder that cannot be determined", word)
	}
}

// wrote records the files that a command may write.
func (w *walker) wrote(words []string, at scope) {
	const maxWritten = 256
	for _, word := range words {
		if w.released || word == "" || word[0] == '-' || word[0] == '~' || hasUnknown(word) || strings.HasPrefix(word, "/dev/") {
			continue
		}
		for _, dir := range w.dirs {
			path := filepath.Join(dir, word)
			if filepath.IsAbs(word) {
				path = filepath.Clean(word)
			}
			if len(w.proof.written) == maxWritten {
				w.open(at, "writes more files than are followed")
			} else if !slices.Contains(w.proof.written, path) {
				w.proof.written = append(w.proof.written, path)
			}
		}
	}
}

// steersPrograms reports whether a variable can make one of the programs that we vouch for load code.
func steersPrograms(name string, exported bool) bool {
	switch name = strings.ToUpper(name); {
	case name == "IFS" || wordlist.In(name, `NODE_ENV NODE_NO_WARNINGS PYTHONUNBUFFERED PYTHONIOENCODING PYTHONUTF8 PYTHONDONTWRITEBYTECODE
		GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT`):
		return false
	case exported:
		return RunsCode(name) || wordlist.StartsWith(name, "NODE_ PYTHON TSX_ ESBUILD_ RIPGREP_ AWK OPENSSL_ GH_CONFIG UV_")
	}
	// The shell passes a plain assignment on only if it has inherited a variable of that name.
	return RunsCode(name) && !wordlist.StartsWith(name, "GIT_ CARGO_ PERL RUBY") && !wordlist.EndsWith(name, "_COMMAND _CMD _WRAPPER _EXECUTABLE _HELPER")
}

// proveVariable opens the result for a variable that can load code. A PATH of folders outside the workspace cannot.
func (w *walker) proveVariable(name, value string, at scope) {
	leadsInside := func(dir string) bool {
		isOutside := filepath.IsAbs(dir) && !hasUnknown(dir) && w.view.Stat(dir).State == snapshot.Outside
		return !isOutside && dir != unknown && !strings.HasPrefix(dir, homeMark+"/")
	}
	if name == "PATH" && strings.Count(value, unknown) <= 1 && value != unknown && !slices.ContainsFunc(strings.Split(value, ":"), leadsInside) {
		return
	}
	const steers = "sets %s, which can make a program load other code"
	if steersPrograms(name, at.exported) {
		w.open(at, steers, name)
	} else if w.proof.steersIfExported == "" && steersPrograms(name, true) {
		w.proof.steersIfExported = w.sentence(at, steers, name)
	}
}

// proveVariablesIn is proveVariable for a file that a program takes its variables from.
func (w *walker) proveVariablesIn(file *snapshot.File) {
	if w.guesses || file.State != snapshot.Regular {
		return
	}
	document, err := parse.Dotenv(file.Data)
	if err != nil || file.Data == nil || !w.spend(snapshot.CostSyntaxByte, len(file.Data)) {
		w.open(scope{script: file.Path}, "can name other code")
		return
	}
	for _, field := range document.Root.Members() {
		w.proveVariable(field.Key, field.Value.Str(), scope{script: file.Path, exported: true})
	}
}

// conclude judges what was put off until the end of the walk.
func (w *walker) conclude() {
	if w.guesses {
		return
	}
	p := &w.proof
	for _, call := range p.strangers {
		scripts := p.functions[call.name]
		isShared := slices.Contains(scripts, everyScript) && (call.sourced || slices.Contains(p.sources, call.at.script)) ||
			call.sourced && slices.ContainsFunc(scripts, func(script string) bool { return slices.Contains(p.sources, script) })
		if !slices.Contains(scripts, call.at.script) && !isShared {
			w.open(call.at, runsStranger, call.name)
		}
	}
	steady := map[string]bool{}
	for _, read := range p.relied {
		if !p.isSteady(read.name, steady) {
			w.computed(read.at, computesCommand)
			break
		}
	}
	if p.adrift && p.relative != "" {
		p.computes = true
		w.because(p.relative)
	}
	if p.exportsAll && p.steersIfExported != "" {
		w.because(p.steersIfExported)
	}
	if p.changesEnvironment != "" && p.startsProgram {
		w.because(p.changesEnvironment + " changes the variables of the programs that are started")
	}
	for _, cover := range w.finish().Covers {
		if cover.File != nil && p.writes(cover.File.Path) {
			w.because(cover.Path + " may be written before it is loaded")
		}
	}
	if files := w.result.LauncherFiles; len(files) > 0 {
		w.because(files[0] + " can change what the package manager runs")
	}
	if w.result.Problem != nil {
		w.because("it cannot be checked")
	}
}

// The reasons that several places give.
const (
	runsStranger    = "runs %s, which can load any of the project's files"
	computesPath    = "works out a path to code as it runs"
	computesCommand = "works out a command as it runs"
)
