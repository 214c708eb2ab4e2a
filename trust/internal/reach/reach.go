// Package reach finds the files that a command or a script would run, without running anything.
//
// It errs towards covering a file. Where code cannot be bounded, such as behind `make test`, it says so.
package reach

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxNesting bounds commands within commands.
const maxNesting = 64

// Absent is the Sum of a named file that is missing.
const Absent = "absent"

// Cover is a file that an item's digest takes in.
type Cover struct {
	Path string `json:"path"`
	// Sum changes with the file's bytes, its executable bit and the links that lead to it.
	Sum string `json:"sum"`
	// File is set when the whole file counts, and so may be shown.
	File *snapshot.File `json:"-"`
}

// Result is all that was reached.
type Result struct {
	Covers   []Cover
	Notes    []string
	Launches []lockfile.Launch
	// Indirect are the launches inside scripts and of the project's own copies, and installs. Only allowlists need them.
	Indirect []lockfile.Launch
	// LauncherFiles are the covered files that could make a launcher run something else than its package.
	LauncherFiles []string
	// Problem is a file or a limit that kept the result from being complete.
	Problem error
}

// Work is what the followers of one decision share.
type Work struct {
	outlines  map[scriptKey]*outline
	manifests map[*snapshot.File]*parse.Value
	// scripts holds short pieces of shell code, as several agents run the same hook.
	scripts map[string]*syntax.File
}

// Follower gathers what one item reaches. A nil Follower follows nothing.
type Follower struct {
	view snapshot.View
	work *Work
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

	// gaps holds the scripts that each note is about.
	gaps map[string][]string

	result   Result
	covers   map[string]Cover
	followed map[string]bool
	queue    []pending
	nesting  int
}

// pending is a covered script whose own references are still to be followed.
type pending struct {
	file     *snapshot.File
	language language
}

// New returns a follower for code that starts in dir. Vars are the agent's own path variables, if any.
func New(view snapshot.View, work *Work, dir string, vars map[string]string) *Follower {
	f := &Follower{view: view, work: work, dirs: []string{dir}, vars: map[string]string{}, others: map[string][]string{},
		covers: map[string]Cover{}, followed: map[string]bool{}, feeders: map[string][]string{}, gaps: map[string][]string{}}
	maps.Copy(f.vars, vars)
	return f
}

// Argv follows a command that is started without a shell.
func (f *Follower) Argv(argv []string) {
	if f == nil {
		return
	}
	f.launches(argv)
	expanded := make([]string, len(argv))
	for i, arg := range argv {
		expanded[i] = f.substitute(arg)
	}
	f.call(expanded, scope{})
	// Some agents split a command that holds its own arguments.
	if len(argv) > 0 && strings.Contains(strings.TrimSpace(argv[0]), " ") {
		f.call(append(strings.Fields(expanded[0]), expanded[1:]...), scope{})
	}
}

// Shell follows a command line that is given to a shell.
func (f *Follower) Shell(line string) {
	if f == nil || !f.step() {
		return
	}
	f.launches([]string{"sh", "-c", line})
	f.shell(line, scope{})
}

// Chdir makes a configured working folder the likeliest base of relative paths.
func (f *Follower) Chdir(dir string) {
	if f != nil {
		f.chdir(f.substitute(dir))
	}
}

// Code follows a file or a package folder that is loaded as code. A missing one is recorded as absent.
func (f *Follower) Code(path string) {
	if f == nil {
		return
	}
	for _, candidate := range f.candidates(f.substitute(path), scope{}) {
		f.module(candidate, javascript, true)
	}
}

// File covers a file as data. A missing one is recorded as absent.
func (f *Follower) File(path string) {
	if f == nil {
		return
	}
	for _, candidate := range f.candidates(f.substitute(path), scope{}) {
		f.cover(f.view.Read(candidate))
	}
}

// Tree covers every file below a folder.
func (f *Follower) Tree(dir string) {
	if f == nil {
		return
	}
	for _, match := range f.view.Glob(dir, "**") {
		if !IsByproduct(match.File) {
			f.cover(match.File)
		}
	}
}

// Script covers a file that has been read, and follows what it refers to if it is a script.
func (f *Follower) Script(file *snapshot.File) {
	if f != nil {
		f.script(file, "")
	}
}

// Part covers only the part of a file that matters, so that everyday edits to the rest change nothing.
func (f *Follower) Part(file *snapshot.File, part string, meaning []byte) {
	if f == nil {
		return
	}
	name := f.view.Name(file.Path)
	f.covers[name+"\x00"+part] = Cover{Path: name, Sum: sum(part, string(meaning))}
}

// Note adds a fact for the reviewer.
func (f *Follower) Note(format string, args ...any) {
	if f == nil {
		return
	}
	const maxNotes = 6
	switch note := fmt.Sprintf(format, args...); {
	case len(f.result.Notes) > maxNotes || slices.Contains(f.result.Notes, note):
	case len(f.result.Notes) == maxNotes:
		f.result.Notes = append(f.result.Notes, "has more such gaps than are listed here; read its files")
	default:
		f.result.Notes = append(f.result.Notes, note)
	}
}

// gap notes what a script does that cannot be followed. Scripts that do the same share one note.
func (f *Follower) gap(at scope, what string) {
	name := f.describe(at)
	if len(f.gaps[what]) == 0 {
		f.Note("%s %s", name, what)
	}
	if !f.followed[name+"\x00"+what] {
		f.followed[name+"\x00"+what], f.gaps[what] = true, append(f.gaps[what], name)
	}
}

// Result follows what is left and returns it all, sorted by path.
func (f *Follower) Result() Result {
	if f == nil {
		return Result{}
	}
	for len(f.queue) > 0 && f.step() {
		next := f.queue[0]
		f.queue = f.queue[1:]
		f.followScript(next.file, next.language)
	}
	f.coverCommandValues()
	result := f.result
	result.Notes = slices.Clone(result.Notes)
	for what, names := range f.gaps {
		if i := slices.Index(result.Notes, names[0]+" "+what); i >= 0 && len(names) > 1 {
			result.Notes[i] += fmt.Sprintf("; the same in %d more", len(names)-1)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.covers)) {
		result.Covers = append(result.Covers, f.covers[key])
	}
	return result
}

func (f *Follower) step() bool { return f.spend(snapshot.CostReference, 1) }

func (f *Follower) spend(cost snapshot.Cost, n int) bool {
	if !f.view.Spend(cost, n) {
		f.fail(snapshot.ErrTooMuchWork)
		return false
	}
	return true
}

func (f *Follower) fail(err error) {
	if f.result.Problem == nil {
		f.result.Problem = err
	}
}

func (f *Follower) cover(file *snapshot.File) {
	name := f.view.Name(file.Path)
	if !f.step() || file.State == snapshot.Folder {
		return
	}
	switch {
	case file.State == snapshot.Unreadable:
		f.fail(fmt.Errorf("%s %w", name, file.Err))
	case file.State == snapshot.Outside && len(file.Links) == 0:
		// A program of the machine's own is not the repository's to change.
		return
	case file.State == snapshot.Outside:
		f.Note("%s is a link to %s, outside the workspace, which is not read", name, file.Links[len(file.Links)-1])
	case file.State == snapshot.Regular && isDotenv(file.Path) && f.coverDotenv(file):
		return
	}
	f.covers[name] = Cover{name, Sum(file), file}
}

// Sum identifies a file as code: its bytes, its executable bit and the links that lead to it.
func Sum(file *snapshot.File) string {
	switch {
	case file.State == snapshot.Absent && len(file.Links) == 0:
		return Absent
	case file.State == snapshot.Regular && len(file.Links) == 0 && !file.Executable:
		return file.SHA256
	}
	return sum(append([]string{fmt.Sprint(file.State, file.Executable), file.SHA256}, file.Links...)...)
}

func sum(parts ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(digest[:])
}

// script covers a file and queues it to be followed, in the given language or else the one it declares.
func (f *Follower) script(file *snapshot.File, as language) {
	f.cover(file)
	if file.State != snapshot.Regular {
		return
	}
	for _, lang := range []language{as, languageOf(file)} {
		if key := file.Path + "\x00" + string(lang); lang != "" && !f.followed[key] {
			f.followed[key], f.queue = true, append(f.queue, pending{file, lang})
		}
	}
}

func (f *Follower) followScript(file *snapshot.File, lang language) {
	data, err := file.Bytes()
	if err != nil || lang == shell && len(data) > parse.MaxShellBytes {
		f.Note("%s is too large to follow, so what it loads is not covered", f.view.Name(file.Path))
		return
	}

	// Node and Python look beside a link's target, and a shell beside the link.
	defer func(view snapshot.View) { f.view = view }(f.view)
	f.view = f.view.Beside(file.Real)
	for _, path := range slices.Compact([]string{file.Path, file.Real}) {
		for _, text := range parse.Readings(data) {
			f.source(text, lang, scope{script: path})
		}
	}
}

// scope is where a piece of code stands.
type scope struct {
	// script is the file that holds it, or "" for a command line in config.
	script string
	// feeds is true when its output is itself run, as in `cat x | sh`.
	feeds bool
	// branch is true when it may not be reached.
	branch bool
}

// unknown stands for a part of a word that is only known when the code runs.
const unknown = "\x00"

// maxPathBytes is the longest word that is taken for a path.
const maxPathBytes = 1024

// candidates returns the paths that a word may name. They may hold "..", which links give a meaning to.
func (f *Follower) candidates(word string, at scope) []string {
	bases := f.dirs
	if last := strings.LastIndex(word, unknown); last >= 0 {
		// "$DIR/lib.sh" most often means the script's own folder, or the project's.
		if word = word[last+1:]; len(word) < 2 || word[0] != '/' {
			return nil
		}
		word, bases = word[1:], append([]string{f.view.Root, f.scriptDir(at)}, bases...)
	}
	if word = strings.TrimPrefix(word, "~+/"); word == "" || len(word) > maxPathBytes || word[0] == '~' || strings.Contains(word, "\n") || strings.Contains(word, "://") || !f.step() {
		return nil
	}
	// Config written on Windows is read by shells that take either slash.
	spellings := slices.Compact([]string{strings.ReplaceAll(word, `\`, "/"), word})
	var paths []string
	for _, spelling := range spellings {
		for _, base := range bases {
			path := spelling
			if !filepath.IsAbs(path) {
				path = base + string(filepath.Separator) + filepath.FromSlash(spelling)
			}
			if clean := filepath.Clean(path); strings.Contains(path, "..") && f.view.Stat(path).Real != f.view.Stat(clean).Real {
				if physical := f.view.Stat(path); physical.State == snapshot.Regular {
					paths = append(paths, physical.Real)
				}
			}
			paths = append(paths, filepath.Clean(path))
		}
	}
	return f.withCaseVariants(paths)
}

// withCaseVariants adds the files that a case-insensitive file system would open for each path.
// Of the paths that lead nowhere, only the likeliest is kept.
func (f *Follower) withCaseVariants(paths []string) []string {
	var found []string
	for _, path := range paths {
		if f.view.Stat(path).State != snapshot.Absent {
			found = append(found, path)
		} else if userdir.Within(f.view.Root, path) && !strings.Contains(path, "*") {
			for _, match := range f.view.Find(f.view.Root, f.view.Name(path)) {
				found = append(found, match.Path)
			}
		}
	}
	if likeliest := paths[len(paths)-1]; len(found) == 0 || f.view.Stat(likeliest).State == snapshot.Absent && len(paths) == 1 {
		found = append(found, likeliest)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (f *Follower) scriptDir(at scope) string {
	if at.script == "" {
		return f.dir()
	}
	return filepath.Dir(at.script)
}

func (f *Follower) dir() string { return f.dirs[len(f.dirs)-1] }

// chdir adds a possible working folder. Earlier ones stay, since the change may be undone or never happen.
func (f *Follower) chdir(word string) {
	const maxDirs = 8
	if word == "" || word == "-" || word[0] == '~' || strings.Contains(word, unknown) {
		return
	}
	dir := f.absolute(word)
	if f.dirs = append(slices.DeleteFunc(f.dirs, func(d string) bool { return d == dir }), dir); len(f.dirs) > maxDirs {
		f.dirs = slices.Delete(f.dirs, 1, 2)
	}
}

func (f *Follower) absolute(word string) string {
	if filepath.IsAbs(word) {
		return filepath.Clean(word)
	}
	return filepath.Join(f.dir(), word)
}

// upwards returns dir and its parents as far as the root.
func (f *Follower) upwards(dir string) []string {
	var dirs []string
	for ; userdir.Within(f.view.Root, dir); dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); dir == f.view.Root {
			break
		}
	}
	return dirs
}
