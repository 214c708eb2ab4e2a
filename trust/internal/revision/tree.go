package revision

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// The modes of tree entries, from gitformat-index(5).
const (
	modeType      = 0o170000
	modeTree      = 0o040000
	modeFile      = 0o100000
	modeLink      = 0o120000
	modeSubmodule = 0o160000
)

// entry is one name in a tree.
type entry struct {
	name, id string
	mode     uint32
	// in holds the object, or for a submodule the tree that names it.
	in *repository
}

func (e entry) is(mode uint32) bool { return e.mode&modeType == mode }

// fileType is what a checkout makes of the entry.
func (e entry) fileType() fs.FileMode {
	switch {
	case e.is(modeFile), e.is(modeLink) && e.in.settings()["core.symlinks"] == "false":
		return 0
	case e.is(modeLink):
		return fs.ModeSymlink
	}
	return fs.ModeDir
}

// parseTree returns a tree's entries, sorted by name. It leaves out those that git refuses to check out,
// and keeps the first of those that share a name.
func parseTree(data []byte, hashSize int) ([]entry, error) {
	var entries []entry
	for len(data) > 0 {
		header, rest, _ := bytes.Cut(data, []byte{0})
		digits, name, spaced := strings.Cut(string(header), " ")
		mode, err := strconv.ParseUint(digits, 8, 32)
		if err != nil || !spaced || len(rest) < hashSize {
			return nil, errors.New("is a damaged tree")
		}
		e := entry{name: name, id: hex.EncodeToString(rest[:hashSize]), mode: uint32(mode)}
		if data = rest[hashSize:]; isPlainName(name) && (e.is(modeTree) || e.is(modeFile) || e.is(modeLink) || e.is(modeSubmodule)) {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.name == b.name }), nil
}

func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.Contains(name, "/") &&
		(runtime.GOOS != "windows" || !strings.ContainsAny(name, `\:`))
}

func findEntry(entries []entry, name string) (entry, bool) {
	if i, found := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) }); found {
		return entries[i], true
	}
	return entry{}, false
}
