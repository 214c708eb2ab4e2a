// Package reach finds the files that a command or a script would run, without running anything, and says whether
// those are all.
//
// Start with [New], tell the [Follower] what an item starts, and take its [Follower.Result]. A result is covered only
// by proof: every program in it is a followed file, a package that is given no project code, or harmless by the
// table in programs.go. Anything else makes it open, with a reason.
//
// There is one walk, which runs in up to three modes. The exact one takes only what certainly or plainly runs, and
// gives the verdict. If that meets a name which is worked out at run time, a second one guesses, and adds every
// script that is named anywhere. The third covers just what the first release did, since its digests live on in
// receipts, in CI settings and in signed lists. So whatever makes the walk cover more must test walker.released.
package reach

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Absent is the Sum of a named file that is missing.
const Absent = "absent"

// Cover is a file that an item's digest takes in.
type Cover struct {
	Path string `json:"path"`
	// Sum changes with the file's bytes, its executable bit and the links that lead to it.
	Sum string `json:"sum"`
	// File is set when the file may be shown.
	File *snapshot.File `json:"-"`
	// Private marks a data file, which may hold secrets of any shape. Its text is never shown or stored.
	Private bool `json:"-"`
}

// Result is all that was reached.
type Result struct {
	Covers []Cover
	// Followed is true if anything was followed as code. Only then does an empty OpenBecause mean covered.
	Followed bool
	// OpenBecause names the first few programs or lines that can load more of the workspace than Covers.
	OpenBecause []string
	// Printed are the files that a hook shows to the model. They are not among Covers.
	Printed  []Printed
	Notes    []string
	Launches []lockfile.Launch
	// Indirect are the launches inside scripts and of the project's own copies, and installs. Only allowlists need them.
	Indirect []lockfile.Launch
	// LauncherFiles are the covered files that could make a launcher run something else than its package.
	LauncherFiles []string
	// Problem is a file or a limit that kept the result from being complete.
	Problem error
}

// Work is what the followers of one decision share, as several agents run the same hooks and scripts.
type Work struct {
	outlines  map[scriptKey]*outline
	readings  map[scriptKey]*reading
	manifests map[*snapshot.File]*parse.Value
	scripts   map[string]*syntax.File
	results   map[resultKey]Result
	// tokens is the room that each script is lexed into.
	tokens tokens
}

// resultKey is all that a walk depends on, besides the files.
type resultKey struct {
	view     snapshot.View
	steps    string
	released bool
}

// Follower gathers what one item starts. A nil Follower follows nothing.
type Follower struct {
	view  snapshot.View
	work  *Work
	dir   string
	vars  map[string]string
	steps []func(*walker)
	// spelt describes the steps that are given as text. If that is all of them, a result can be shared.
	spelt []string
}

// New returns a follower for code that starts in dir. Vars are the agent's own path variables, if any.
func New(view snapshot.View, work *Work, dir string, vars map[string]string) *Follower {
	return &Follower{view: view, work: work, dir: dir, vars: vars}
}

func (f *Follower) add(step func(*walker)) {
	if f != nil {
		f.steps = append(f.steps, step)
	}
}

// spell describes the step that is added next, by its method and its arguments.
func (f *Follower) spell(method string, args ...string) *Follower {
	if f != nil {
		f.spelt = append(f.spelt, fmt.Sprintf("%s%q", method, args))
	}
	return f
}

// shared returns what find does, and calls it only once for the same steps. One command often serves several events
// and agents.
func (f *Follower) shared(released bool, find func() Result) Result {
	if len(f.spelt) < len(f.steps) {
		return find()
	}
	key := resultKey{f.view, fmt.Sprintf("%q %q %s", f.dir, f.vars, f.spelt), released}
	// The item still has to hash the covers. If there is no work left for that, the walk fails and says so.
	if result, found := f.work.results[key]; found && f.view.Spend(snapshot.CostReference, 1+len(result.Covers)) {
		return result
	}
	if f.work.results == nil {
		f.work.results = map[resultKey]Result{}
	}
	f.work.results[key] = find()
	return f.work.results[key]
}

// addCode adds a step that follows code, and so can give a proof.
func (f *Follower) addCode(step func(*walker)) {
	f.add(func(w *walker) {
		w.result.Followed = true
		step(w)
	})
}

// Argv follows a command that is started without a shell.
func (f *Follower) Argv(argv []string) {
	f.spell("Argv", argv...).addCode(func(w *walker) { w.argv(argv) })
}

// Shell follows a command line that is given to a shell.
func (f *Follower) Shell(line string) {
	f.spell("Shell", line).addCode(func(w *walker) { w.commandLine(line) })
}

// Script covers a file that has been read, and follows what it refers to if it is a script.
func (f *Follower) Script(file *snapshot.File) { f.addCode(func(w *walker) { w.loadedScript(file) }) }

// Code follows a file or a package folder that is loaded as JavaScript. A missing one is recorded as absent.
func (f *Follower) Code(path string) {
	f.addCode(func(w *walker) {
		paths := w.candidates(w.substitute(path), scope{})
		if len(paths) == 0 {
			w.open(scope{}, "loads %s, which cannot be found", path)
		}
		for _, candidate := range paths {
			w.module(candidate, javascript, true)
		}
	})
}

// Launch records a package that is fetched, and covers the files that its launcher would obey.
func (f *Follower) Launch(launch lockfile.Launch) {
	f.addCode(func(w *walker) {
		w.launch(launch)
		w.provePackage(launch, scope{})
	})
}

// Installed records a package that is fetched and gets no pin, given as a command that would launch it.
func (f *Follower) Installed(launch []string) { f.add(func(w *walker) { w.installed(launch) }) }

// Variable follows an environment variable that config sets for the code that it starts.
func (f *Follower) Variable(name, value string) {
	f.spell("Variable", name, value).add(func(w *walker) {
		w.vars[name] = w.substitute(value)
		w.proof.assigned(name, w.vars[name], nil)
		w.variable(name, w.vars[name], scope{exported: true})
	})
}

// Chdir makes a configured working folder the likeliest base of relative paths.
func (f *Follower) Chdir(dir string) {
	f.spell("Chdir", dir).add(func(w *walker) {
		w.roams = false
		w.chdir(w.substitute(dir))
	})
}

// Roams says that the code starts in whichever folder the agent has moved to. Call it before the code is given.
func (f *Follower) Roams() { f.spell("Roams").add(func(w *walker) { w.roams = true }) }

// Hook says that what the code prints goes to the model. Call it first.
func (f *Follower) Hook() { f.spell("Hook").add(func(w *walker) { w.isHook = true }) }

// File covers a file as data. A missing one is recorded as absent.
func (f *Follower) File(path string) {
	f.add(func(w *walker) {
		for _, candidate := range w.candidates(w.substitute(path), scope{}) {
			file := w.view.Read(candidate)
			w.cover(file)
			w.proveVariablesIn(file)
		}
	})
}

// Tree covers every file below a folder, and follows none.
func (f *Follower) Tree(dir string) {
	f.add(func(w *walker) {
		if w.tree(dir) {
			w.because(fmt.Sprintf("the files in %s are covered, but not what they load", w.view.Name(dir)))
		}
	})
}

// Part covers only the part of a file that matters, so that everyday edits to the rest change nothing.
func (f *Follower) Part(file *snapshot.File, part string, meaning []byte) {
	f.add(func(w *walker) { w.part(file, part, meaning) })
}

// Mentions covers the existing scripts that a piece of text names, for text whose meaning we do not know.
func (f *Follower) Mentions(text string) {
	f.add(func(w *walker) {
		w.because("it has settings whose effect is not known")
		w.mentions(text)
	})
}

// Note adds a fact for the reviewer.
func (f *Follower) Note(format string, args ...any) {
	f.add(func(w *walker) { w.note(format, args...) })
}

// Result follows it all. The covers are sorted by path. The caller must not change the result's slices.
func (f *Follower) Result() Result {
	if f == nil || len(f.steps) == 0 {
		return Result{}
	}
	return f.shared(false, f.follow)
}

func (f *Follower) follow() Result {
	w := f.walk(mode{})
	if w.proof.computes && w.result.Problem == nil {
		exact := w
		w = f.walk(mode{guesses: true})
		w.result.OpenBecause = exact.result.OpenBecause
		maps.Copy(w.covers, exact.covers)
		for _, printed := range exact.printed {
			w.notePrinted(printed)
		}
	}
	return w.finish()
}

// Released returns the covers that the first release found.
func (f *Follower) Released() (covers []Cover) {
	if f != nil {
		find := func() Result { return f.walk(mode{guesses: true, released: true}).finish() }
		f.view.Aside(func() { covers = f.shared(true, find).Covers })
	}
	return covers
}

// Sum identifies a file as code: its bytes, its executable bit and the links that lead to it.
func Sum(file *snapshot.File) string {
	switch {
	case file.State == snapshot.Absent && len(file.Links) == 0:
		return Absent
	case file.State == snapshot.Regular && len(file.Links) == 0 && !file.Executable:
		return file.SHA256
	}
	return sum(slices.Concat([]string{fmt.Sprint(file.State, file.Executable), file.SHA256}, file.Links)...)
}

func sum(parts ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(digest[:])
}
