package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

const maxIndexBytes = 64 << 20

// gitIndex is the list of tracked paths. It is unknown when there is no git or we cannot read its index.
type gitIndex struct {
	known bool
	// paths are folded and sorted.
	paths []string
	// digest covers paths and contents, and not the file times that `git status` refreshes.
	digest [sha256.Size]byte
}

// Untracked reports whether git is known to track nothing at or below a real path, so that what is there
// was made on this machine and cannot have come with a pull.
func (s *Snapshot) Untracked(path string) bool {
	if s.Source != nil {
		return userdir.Within(s.Root, path) && s.Source.Untracked(s.Name(path))
	}
	if !userdir.Within(s.Root, path) {
		if root := s.checkoutOf(path); root != "" {
			return s.untrackedIn(root, path)
		}
	}
	index := s.gitIndex()
	s.noteAsked(s.GitDir, "index")
	name := fold(s.Name(path))
	if at, _ := slices.BinarySearch(index.paths, name+"/"); !index.known || at < len(index.paths) && strings.HasPrefix(index.paths[at], name+"/") {
		return false
	}
	// A parent that is itself an entry is a submodule, or a folder of a sparse index.
	for ; name != "." && name != "/"; name = filepath.ToSlash(filepath.Dir(name)) {
		if _, found := slices.BinarySearch(index.paths, name); found {
			return false
		}
	}
	return true
}

// GitStamp changes whenever HEAD or the index is rewritten. It is cheap, and may change for no reason.
func (p Place) GitStamp() string {
	if p.GitDir == "" {
		return ""
	}
	var stamp strings.Builder
	for _, name := range []string{"HEAD", "index"} {
		if info, err := os.Stat(filepath.Join(p.GitDir, name)); err == nil { //nolint:forbidigo // a repeat's key has the stamp
			fmt.Fprintln(&stamp, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

// GitState changes only when HEAD or what is staged does. It is "" if they cannot be read.
func (s *Snapshot) GitState() string {
	if s.GitDir == "" {
		return "no git"
	}
	head, err := statefile.Read(filepath.Join(s.GitDir, "HEAD"), 8<<10)
	if err != nil || !s.gitIndex().known {
		return ""
	}
	return fmt.Sprintf("%s %x", head, s.index.digest)
}

// GitRested reports whether git has been idle since stamp was taken. A checkout writes the files first and
// the index last, so until then GitState does not tell of them.
func (s *Snapshot) GitRested(stamp string) bool {
	if s.GitDir == "" {
		return true
	}
	s.noteAsked(s.GitDir, "index.lock")
	_, err := inputs.TypeOf(filepath.Join(s.GitDir, "index.lock"))
	return errors.Is(err, fs.ErrNotExist) && s.GitStamp() == stamp
}

func (s *Snapshot) gitIndex() *gitIndex {
	if s.index != nil {
		return s.index
	}
	s.index = &gitIndex{}
	if s.GitDir == "" {
		return s.index
	}
	data, err := statefile.Read(filepath.Join(s.GitDir, "index"), maxIndexBytes)
	if errors.Is(err, fs.ErrNotExist) {
		s.index.known = true
	}
	// The index does not say whether its object names are SHA-1 or SHA-256. Only one reading adds up.
	for _, hashSize := range []int{20, 32} {
		if err == nil && !s.index.known {
			s.index = parseIndex(data, hashSize)
		}
	}
	return s.index
}

// parseIndex reads versions 2 to 4 of gitformat-index(5).
func parseIndex(data []byte, hashSize int) *gitIndex {
	const headerSize, statSize, extendedFlag, maxPathBytes = 12, 40, 0x4000, 128 << 20
	unknown := &gitIndex{}
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return unknown
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return unknown
	}
	index, hash := &gitIndex{known: true}, sha256.New()
	rest, previous, pathBytes := data[headerSize:len(data)-hashSize], "", 0
	for range count {
		at := statSize + hashSize + 2
		if len(rest) < at+2 {
			return unknown
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		if flags&extendedFlag != 0 {
			at += 2
		}
		prefix := ""
		if version == 4 {
			strip, size := offsetVarint(rest[at:])
			if size == 0 || strip > len(previous) {
				return unknown
			}
			prefix, at = previous[:len(previous)-strip], at+size
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 {
			return unknown
		}
		path, end := prefix+string(rest[at:at+length]), at+length+1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		if pathBytes += len(path); end > len(rest) || min(len(path), 0xfff) != int(flags&0xfff) || pathBytes > maxPathBytes {
			return unknown
		}
		hash.Write(rest[statSize : statSize+hashSize])
		hash.Write([]byte(path + "\x00"))
		index.paths, previous, rest = append(index.paths, fold(strings.TrimSuffix(path, "/"))), path, rest[end:]
	}
	for len(rest) > 0 {
		// A split index keeps most of its entries in another file.
		if len(rest) < 8 || string(rest[:4]) == "link" || uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)-8) {
			return unknown
		}
		rest = rest[8+binary.BigEndian.Uint32(rest[4:]):]
	}
	slices.Sort(index.paths)
	hash.Sum(index.digest[:0])
	return index
}

// offsetVarint decodes git's own variable-length integer. Its size is 0 if it is cut short or too large.
func offsetVarint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 4)] {
		value |= int(b & 0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}
