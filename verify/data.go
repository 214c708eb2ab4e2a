package verify

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// dataTypes are the endings of files that a package may add to its own folder. No runtime loads one unasked.
var dataTypes = []string{
	".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".log", ".tmp", ".bak", ".lock", ".pid",
	".db", ".sqlite", ".sqlite3", ".duckdb", ".wal", ".png", ".jpg", ".jpeg",
}

// isData reports whether an added file or folder leaves the code that loads as it was.
func (l *listing) isData(name, state string) bool {
	name = strings.ToLower(name)
	folder, base := path.Split(name)
	if strings.Contains(name, ".dist-info") || strings.Contains(name, ".egg-info") {
		return false // Python finds plugins through these
	}
	if state == stateFolder {
		return base != "node_modules" && base != "__pycache__"
	}
	for _, companion := range []string{"-wal", "-shm", "-journal"} {
		base = strings.TrimSuffix(base, companion)
	}
	parent := path.Base(folder)
	switch {
	case state != stateAddedFile || !slices.Contains(dataTypes, path.Ext(base)):
		return false
	case parent == "node_modules" || strings.HasPrefix(parent, "@"):
		return false // it would stand in for a package of that name
	case base == "package.json" || base == "index.json" || base == "deno.json" || strings.HasPrefix(base, "tsconfig") ||
		strings.HasPrefix(base, "jsconfig"):
		return false // these steer imports
	}
	// Node tries x before x.js, and x.json before x.node or the folder x.
	hidden := []string{name + "."}
	if stem, ok := strings.CutSuffix(name, ".json"); ok {
		hidden = append(hidden, stem+".node", stem+"/index.", stem+"/package.json")
	}
	return !slices.ContainsFunc(l.paths, func(installed string) bool {
		return slices.ContainsFunc(hidden, func(prefix string) bool {
			return len(installed) >= len(prefix) && strings.EqualFold(installed[:len(prefix)], prefix)
		})
	})
}

// uninstall deletes the files in dir that are as they were installed. Every other file moves to a new folder
// below kept, except that data stays in place if keepData is set.
func uninstall(dir string, installed *listing, kept string, keepData bool) error {
	aside := filepath.Join(kept, filepath.Base(dir)+"."+rand.Text()[:8])
	setAside := func(name string) error {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(aside, name)), 0o700); err != nil {
			return err
		}
		return os.Rename(filepath.Join(dir, name), filepath.Join(aside, name))
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	nodes, err := installed.scan(dir, "")
	if err != nil {
		return setAside("")
	}
	// A running server could swap a folder for a link. Removing through a root cannot leave dir.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	for _, node := range slices.Backward(nodes) {
		recorded, isInstalled := installed.states[node.path]
		switch {
		case node.state == stateFolder:
			_ = root.Remove(node.path) // it stays if it holds data
		case strings.TrimSuffix(node.state, dangling) == strings.TrimSuffix(recorded, dangling):
			err = errors.Join(err, root.Remove(node.path))
		case !keepData || isInstalled || !installed.isData(node.path, node.state) || !installed.admitsFolders(node.path):
			err = errors.Join(err, setAside(node.path))
		}
	}
	if err := errors.Join(err, root.Close()); err != nil || keepData {
		return err
	}
	return os.Remove(dir)
}

// moveData moves the data in the folder from, whose installed files are in old, to the same places in the
// folder to. Both are named from base. A file whose place is taken, or that is no data there, stays.
func moveData(base, from string, old *listing, to string, next *listing) error {
	nodes, err := old.names(filepath.Join(base, from))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, node := range nodes {
		target := filepath.Join(to, node.path)
		if node.state != stateAddedFile || !next.isData(node.path, node.state) || !next.admitsFolders(node.path) {
			continue
		}
		if _, err := root.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(root.MkdirAll(filepath.Dir(target), 0o700), root.Rename(filepath.Join(from, node.path), target)); err != nil {
			return fmt.Errorf("cannot move the package's saved data: %w", err)
		}
	}
	return nil
}

// admitsFolders reports whether each folder above a file is installed, or may be added.
func (l *listing) admitsFolders(name string) bool {
	for dir := path.Dir(name); dir != "." && l.states[dir] != stateFolder; dir = path.Dir(dir) {
		if l.states[dir] != "" || !l.isData(dir, stateFolder) {
			return false
		}
	}
	return true
}
