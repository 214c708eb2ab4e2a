package reach

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxNesting bounds commands within commands.
const maxNesting = 64

// mode says how much a walk covers. The package comment describes the three.
type mode struct {
	// guesses also covers each script that is only named, and gives no verdict.
	guesses bool
	// released leaves out all that the first release did not follow.
	released bool
}

// walker is one walk through what an item starts.
type walker struct {
	mode
	view   snapshot.View
	work   *Work
	isHook bool
	surroundings

	// dirs are the folders that a relative path may be meant from. The last is the likeliest.
	dirs []string
	vars map[string]string
	// others holds the further values that a variable may have, since a branch or a loop set it.
	others map[string][]string
	// moduleDirs are further folders in which an interpreter looks for modules.
	moduleDirs []string
	// dotenvs are the files whose values are left out, but for the variables that feed a command's name.
	dotenvs []dotenv
	// feeders holds the variables that are assigned to each variable, and under asCommand those that are run.
	feeders map[string][]string
	// goals holds, for each makefile, the targets that are asked for.
	goals map[*snapshot.File][]string

	proof    proof
	result   Result
	covers   map[string]Cover
	printed  map[string]Printed
	followed map[string]bool
	queue    []pending
	nesting  int
}

// surroundings are what a script inherits from the command that starts it.
type surroundings struct {
	// roams is true while the working folder is whichever the agent has moved to.
	roams bool
	// packageDir is set within a package's script, where node_modules/.bin comes first on PATH.
	packageDir string
	// sourced is true for shell code that runs in the process of another script.
	sourced bool
}

// pending is a covered script whose own references are still to be followed.
type pending struct {
	file     *snapshot.File
	language language
	surroundings
}

// scope is where a piece of code stands.
type scope struct {
	// script is the file that holds it, or "" for a command line in config. Line is 0 if it is not known.
	script string
	line   int
	// inline is true for code within a string, whose own line numbers mean nothing to a reader.
	inline bool
	// feeds is true when its output is itself run, as in `cat x | sh`, and captured when it is kept or redirected.
	feeds, captured bool
	// branch is true when it may not be reached, and repeats when it may run again later, as a loop or a function does.
	branch, repeats bool
	// wrapped is true behind env and the like, which know no shell functions.
	wrapped bool
	// hasInput is true when a command's standard input is a here-document or a file, which is followed.
	hasInput bool
	// exported is true for a variable that programs inherit.
	exported bool
}

func (f *Follower) walk(mode mode) *walker {
	w := &walker{mode: mode, view: f.view, work: f.work, dirs: []string{f.dir}, vars: map[string]string{},
		others: map[string][]string{}, feeders: map[string][]string{}, goals: map[*snapshot.File][]string{},
		covers: map[string]Cover{}, printed: map[string]Printed{}, followed: map[string]bool{}}
	maps.Copy(w.vars, f.vars)
	for _, step := range f.steps {
		step(w)
	}
	w.drain()
	w.coverCommandValues()
	w.coverMakefiles()
	w.conclude()
	return w
}

// drain follows the scripts that are waiting.
func (w *walker) drain() {
	outer := w.surroundings
	for len(w.queue) > 0 && w.step() {
		next := w.queue[0]
		w.queue, w.surroundings = w.queue[1:], next.surroundings
		w.followScript(next.file, next.language)
	}
	w.surroundings = outer
}

func (w *walker) finish() Result {
	result := w.result
	for _, key := range slices.Sorted(maps.Keys(w.covers)) {
		result.Covers = append(result.Covers, w.covers[key])
	}
	for _, name := range slices.Sorted(maps.Keys(w.printed)) {
		if _, isCode := w.covers[name]; !isCode && !w.proof.writes(w.printed[name].Path) {
			result.Printed = append(result.Printed, Printed{w.view.Read(w.printed[name].Path), w.printed[name].InPart})
		}
	}
	return result
}

// once reports whether this is the first time that the walk meets a key.
func (w *walker) once(parts ...string) bool {
	key := strings.Join(parts, "\x00")
	first := !w.followed[key]
	w.followed[key] = true
	return first
}

func (w *walker) step() bool { return w.spend(snapshot.CostReference, 1) }

func (w *walker) spend(cost snapshot.Cost, n int) bool {
	if !w.view.Spend(cost, n) {
		w.fail(snapshot.ErrTooMuchWork)
		return false
	}
	return true
}

// enter bounds the nesting of code within code. Each true result needs a leave.
func (w *walker) enter() bool {
	if w.nesting >= maxNesting {
		w.fail(&parse.Error{Cause: "commands are nested past the limit of 64 levels"})
		return false
	}
	if !w.step() {
		return false
	}
	w.nesting++
	return true
}

func (w *walker) leave() { w.nesting-- }

func (w *walker) fail(err error) {
	if w.result.Problem == nil {
		w.result.Problem = err
	}
}

func (w *walker) note(format string, args ...any) {
	const maxNotes = 6
	switch note := fmt.Sprintf(format, args...); {
	case len(w.result.Notes) > maxNotes || slices.Contains(w.result.Notes, note):
	case len(w.result.Notes) == maxNotes:
		w.result.Notes = append(w.result.Notes, "has more such gaps than are listed here; read its files")
	default:
		w.result.Notes = append(w.result.Notes, note)
	}
}

func (w *walker) cover(file *snapshot.File) {
	name := w.view.Name(file.Path)
	if !w.step() || file.State == snapshot.Folder {
		return
	}
	switch {
	case file.State == snapshot.Unreadable:
		w.fail(fmt.Errorf("%s %w", name, file.Err))
	case file.State == snapshot.Outside && len(file.Links) == 0:
		// A file of the machine's own is not the repository's to change.
		return
	case file.State == snapshot.Outside:
		w.because(fmt.Sprintf("%s is a link to %s, outside the workspace, which is not read", name, file.Links[len(file.Links)-1]))
	case file.State == snapshot.Regular && isDotenv(file.Path) && w.coverDotenv(file):
		return
	}
	w.covers[name] = Cover{Path: name, Sum: Sum(file), File: file}
}

func (w *walker) part(file *snapshot.File, part string, meaning []byte) {
	name := w.view.Name(file.Path)
	w.covers[name+"\x00"+part] = Cover{Path: name, Sum: sum(part, string(meaning))}
}

// tree covers every file below a folder, and reports whether there are any.
func (w *walker) tree(dir string) (found bool) {
	for _, match := range w.view.Glob(dir, "**") {
		if !IsByproduct(match.File) {
			found = true
			w.cover(match.File)
		}
	}
	return found
}

// script covers a file and queues it to be followed, in the given language and in the one that it declares.
func (w *walker) script(file *snapshot.File, as language) {
	w.cover(file)
	if file.State != snapshot.Regular {
		return
	}
	// What holds for a script in one place says nothing of it in another.
	place := ""
	if !w.guesses {
		place = fmt.Sprint(w.surroundings, w.dir())
	}
	for _, lang := range []language{as, languageOf(file)} {
		if lang != "" && w.once(file.Path, string(lang), place) {
			w.queue = append(w.queue, pending{file, lang, w.surroundings})
		}
	}
}

// loadedScript follows a file that an agent runs or loads because of where it lies. It may be data.
func (w *walker) loadedScript(file *snapshot.File) {
	w.script(file, "")
	switch {
	case file.State == snapshot.Outside:
		w.because(w.view.Name(file.Path) + " is outside the workspace, and is not read")
	case file.State != snapshot.Regular:
	case firstLine(file) != nil:
		w.interpreterLine(file, nil, scope{script: file.Path, line: 1})
	case languageOf(file) == "" && isCodeName(file.Path), file.Executable && slices.Contains(file.Data[:min(len(file.Data), 64)], 0):
		w.because(w.view.Name(file.Path) + " is a program that cannot be read")
	case languageOf(file) == python:
		w.pythonStartsIn(filepath.Dir(file.Real))
	}
}

func (w *walker) followScript(file *snapshot.File, lang language) {
	data, err := file.Bytes()
	if err != nil || lang == shell && len(data) > parse.MaxShellBytes {
		w.because(w.view.Name(file.Path) + " is too large to follow")
		return
	}
	// Node and Python look beside a link's target, and a shell beside the link.
	defer func(view snapshot.View) { w.view = view }(w.view)
	w.view = w.view.Beside(file.Real)
	for _, path := range slices.Compact([]string{file.Path, file.Real}) {
		for _, text := range parse.Readings(data) {
			w.source(text, lang, scope{script: path})
		}
	}
}

// source follows a piece of code in any language.
func (w *walker) source(text string, lang language, at scope) {
	if !w.enter() {
		return
	}
	defer w.leave()
	if hasUnknown(text) {
		w.computed(at, "runs code that it puts together")
	}
	switch {
	case lang == shell:
		if w.spend(snapshot.CostTextByte, len(text)) {
			w.shell(text, at)
		}
	case w.guesses:
		w.guess(text, lang, at)
	case lang == javascript || lang == python:
		w.followReading(text, lang, at)
	default:
		w.computed(at, "is in a language that is not followed in full")
	}
}
