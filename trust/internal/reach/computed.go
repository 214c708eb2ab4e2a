package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxJoinedFolders bounds the folders that one script's paths are tried from.
const maxJoinedFolders = 16

// knownTail returns the steps of a path after its last unknown one, and the steps before a final unknown one.
func knownTail(words []string) (tail string, isFolder bool) {
	path := strings.Join(words, "/")
	if end := strings.LastIndex(path, unknown); end >= 0 && !strings.Contains(path[end:], "/") {
		path, isFolder = path[:max(0, strings.LastIndex(path[:end], "/"))], true
	}
	if start := strings.LastIndex(path, unknown); start >= 0 {
		_, path, _ = strings.Cut(path[start:], "/")
	}
	if path = strings.Trim(path, "/"); strings.ContainsAny(path, " \n*\\") {
		return "", false
	}
	return path, isFolder
}

// joinedFolders returns the folders that a script may build paths from: its own and those above it, the working
// folder, and each that it names below one of those.
func (w *walker) joinedFolders(sites []site, at scope) []string {
	folders := w.upwards(w.scriptDir(at))
	if !slices.Contains(folders, w.dir()) {
		folders = append(folders, w.dir())
	}
	limit, tried := len(folders)+maxJoinedFolders, map[string]bool{"": true}
	for _, s := range sites {
		tail, _ := knownTail(s.words)
		if s.does != joins || tried[tail] || isCodeName(tail) || isConfigName(tail) || strings.Contains(tail, "node_modules") {
			continue
		}
		tried[tail] = true
		for _, base := range folders {
			if dir := filepath.Join(base, tail); !slices.Contains(folders, dir) && w.step() && w.view.Stat(dir).State == snapshot.Folder {
				if len(folders) == limit {
					return folders
				}
				folders = append(folders, dir)
			}
		}
	}
	return folders
}

// computedNames follows the code that a script loads or starts by a name that it puts together.
func (w *walker) computedNames(found *outline, lang language, at scope) {
	sites := found.sites
	isComputedLoad := func(s site) bool {
		return s.does == loads && len(s.words) > 0 && (strings.Contains(s.words[0], unknown) || lang == python && len(s.words) > 1)
	}
	loadsByName := found.renamesRequire || slices.ContainsFunc(sites, isComputedLoad)
	if !loadsByName && lang != windows && !slices.ContainsFunc(sites, func(s site) bool { return s.does == starts }) {
		return
	}
	folders, tried := w.joinedFolders(sites, at), map[string]bool{}
	try := func(words []string, isLoaded bool) {
		tail, isFolder := knownTail(words)
		if isFolder && isLoaded && tail != "" {
			tail += "/*"
		}
		if tail == "" || isFolder && !isLoaded || tried[tail] || !isLoaded && !isCodeName(tail) {
			return
		}
		tried[tail] = true
		bases := folders
		if isFolder && strings.HasPrefix(tail, ".") {
			bases = []string{w.scriptDir(at)}
		}
		for _, base := range bases {
			w.existingCode(filepath.Join(base, tail), lang)
		}
	}
	for _, s := range sites {
		switch {
		case s.does == starts:
			w.started(s.words, at)
			for i := range s.words {
				try(s.words[i:i+1], false)
			}
		case isComputedLoad(s):
			// Ruby's expand_path names its base last.
			try([]string{strings.TrimSuffix(s.words[0], "/"+unknown)}, lang == generic)
			try(s.words[len(s.words)-1:], true)
			if lang == python {
				module, _, _ := strings.Cut(s.words[0], "."+unknown)
				try([]string{strings.ReplaceAll(module, ".", "/"), unknown}, true)
			}
		case s.does == joins:
			try(s.words, false)
		}
	}
	for _, lit := range found.literals {
		try([]string{lit.text}, loadsByName && lang == javascript && !lit.imported && wordlist.StartsWith(lit.text, "./ ../"))
	}
}

// existingCode covers the scripts that a loader would find at path, which may end in *, and no other file.
func (w *walker) existingCode(path string, lang language) {
	if !w.step() {
		return
	}
	var paths []string
	if dir, isPattern := strings.CutSuffix(path, "*"); isPattern {
		for _, match := range w.view.Find(filepath.Clean(dir), "*") {
			paths = append(paths, match.Path)
		}
	} else if paths = []string{path}; w.view.Stat(filepath.Dir(path)).State == snapshot.Folder && !isCodeName(path) {
		paths = append(paths, variants(path, w.view.Stat(path), lang)...)
	}
	for _, path := range paths {
		if file := w.view.Stat(path); isCodeName(path) && file.State != snapshot.Absent && file.State != snapshot.Folder {
			w.script(w.view.Read(path), "")
		}
	}
}

// started follows a command that a script starts, as a line for a shell or as a list of words.
func (w *walker) started(words []string, at scope) {
	if len(words) == 0 {
		return
	}
	line := strings.ReplaceAll(words[0], unknown, "${_}")
	if !strings.Contains(line, " ") {
		w.call(words, at)
	} else if file, err := w.work.parseShell(line); err == nil && w.spend(snapshot.CostSyntaxByte, 4*len(line)) {
		w.walk(file, at)
	} else {
		w.call(strings.Fields(words[0]), at)
	}
}
