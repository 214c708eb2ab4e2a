package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// unknown stands for a part of a word that is only known when the code runs.
const unknown = "\x00"

// maxPathBytes is the longest word that is taken for a path.
const maxPathBytes = 1024

// candidates returns the paths that a word may name. They may hold "..", which links give a meaning to.
func (w *walker) candidates(word string, at scope) []string {
	bases := w.dirs
	if last := strings.LastIndex(word, unknown); last >= 0 {
		// "$DIR/lib.sh" most often means the script's own folder, or the project's.
		if word = word[last+1:]; len(word) < 2 || word[0] != '/' {
			return nil
		}
		word, bases = word[1:], append([]string{w.view.Root, w.scriptDir(at)}, bases...)
	}
	word = strings.TrimPrefix(word, "~+/")
	if word == "" || len(word) > maxPathBytes || word[0] == '~' || strings.Contains(word, "\n") || strings.Contains(word, "://") || !w.step() {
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
			if clean := filepath.Clean(path); strings.Contains(path, "..") && w.view.Stat(path).Real != w.view.Stat(clean).Real {
				if physical := w.view.Stat(path); physical.State == snapshot.Regular {
					paths = append(paths, physical.Real)
				}
			}
			paths = append(paths, filepath.Clean(path))
		}
	}
	return w.withCaseVariants(paths)
}

// withCaseVariants adds the files that a case-insensitive file system would open for each path.
// Of the paths that lead nowhere, only the likeliest is kept.
func (w *walker) withCaseVariants(paths []string) []string {
	var found []string
	for _, path := range paths {
		if w.view.Stat(path).State != snapshot.Absent {
			found = append(found, path)
		} else if userdir.Within(w.view.Root, path) && !strings.Contains(path, "*") {
			for _, match := range w.view.Find(w.view.Root, w.view.Name(path)) {
				found = append(found, match.Path)
			}
		}
	}
	if likeliest := paths[len(paths)-1]; len(found) == 0 || w.view.Stat(likeliest).State == snapshot.Absent && len(paths) == 1 {
		found = append(found, likeliest)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (w *walker) scriptDir(at scope) string {
	if at.script == "" {
		return w.dir()
	}
	return filepath.Dir(at.script)
}

func (w *walker) dir() string { return w.dirs[len(w.dirs)-1] }

// chdir adds a possible working folder. Earlier ones stay, since the change may be undone or never happen.
func (w *walker) chdir(word string) {
	const maxDirs = 8
	if word == "" || word == "-" || word[0] == '~' || strings.Contains(word, unknown) {
		w.proof.adrift = true
		return
	}
	// A relative step may be taken from any of the folders so far, and only the likeliest is followed.
	if !filepath.IsAbs(word) && (len(w.dirs) > 1 || w.roams) || len(w.dirs) == maxDirs || strings.ContainsAny(word, "*?[{") ||
		strings.Contains(word, "..") && len(w.view.Stat(w.dir()).Links) > 0 {
		w.proof.adrift = true
	}
	dir := w.absolute(word)
	if w.dirs = append(slices.DeleteFunc(w.dirs, func(d string) bool { return d == dir }), dir); len(w.dirs) > maxDirs {
		w.dirs = slices.Delete(w.dirs, 1, 2)
	}
}

func (w *walker) absolute(word string) string {
	if filepath.IsAbs(word) {
		return filepath.Clean(word)
	}
	return filepath.Join(w.dir(), word)
}

// upwards returns dir and its parents as far as the root.
func (w *walker) upwards(dir string) []string {
	var dirs []string
	for ; userdir.Within(w.view.Root, dir); dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); dir == w.view.Root {
			break
		}
	}
	return dirs
}

// existing returns the files, or links that stand for files, that a word or a glob names.
func (w *walker) existing(word string, at scope) []*snapshot.File {
	if strings.HasSuffix(word, "/") || strings.HasSuffix(word, "/.") || word == "*" {
		return nil
	}
	var files []*snapshot.File
	for _, path := range w.candidates(word, at) {
		// A glob with no folder of its own, or over all of them, picks the project's sources as data.
		isGlob := strings.Contains(path, "*")
		switch {
		case isGlob && (strings.Contains(path, "**") || !strings.Contains(word, "/") || !userdir.Within(w.view.Root, path)):
		case isGlob:
			for _, match := range w.view.Find(w.view.Root, w.view.Name(path)) {
				files = append(files, match.File)
			}
		default:
			files = append(files, w.view.Stat(path))
		}
	}
	return slices.DeleteFunc(files, func(file *snapshot.File) bool {
		return file.State == snapshot.Absent || file.State == snapshot.Folder || file.State != snapshot.Regular && !isCodeName(file.Path)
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
