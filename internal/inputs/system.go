package inputs

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Getenv is os.Getenv.
func Getenv(name string) string {
	value := os.Getenv(name)
	Note(Question{Kind: Variable, Subject: name}, []byte("trustgate variable "+name+"="+value), nil)
	return value
}

// TypeOf returns the type of what is at path, without following a link there.
func TypeOf(path string) (fs.FileMode, error) { return TypeOfOr(path, nil) }

// TypeOfOr is TypeOf for a path that may be stored only if it exists. While a log is open, a failure goes to
// recordFailure instead, unless that is nil.
func TypeOfOr(path string, recordFailure func(error)) (mode fs.FileMode, err error) {
	info, err := os.Lstat(path)
	if err == nil {
		mode = info.Mode().Type()
	} else if recordFailure != nil && Recording() {
		recordFailure(err)
		return 0, err
	}
	Note(Question{Kind: Type, Subject: path}, binary.BigEndian.AppendUint32(nil, uint32(mode)), err)
	return mode, err
}

// Status is what [StatusOf] tells of a file. Owner is 0 on a system with no user IDs.
type Status struct {
	Mode  fs.FileMode
	Size  int64
	Owner uint32
}

// StatusOf is os.Stat without the times.
func StatusOf(path string) (status Status, err error) {
	info, err := os.Stat(path)
	if err == nil {
		status = Status{info.Mode(), info.Size(), ownerOf(info)}
	}
	Note(Question{Kind: Stat, Subject: path}, fmt.Append(nil, status), err)
	return status, err
}

// Readlink is os.Readlink.
func Readlink(path string) (string, error) {
	target, err := os.Readlink(path)
	Note(Question{Kind: Link, Subject: path}, []byte(target), err)
	return target, err
}

// EvalSymlinks is filepath.EvalSymlinks.
func EvalSymlinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	Note(Question{Kind: RealPath, Subject: path}, []byte(resolved), err)
	return resolved, err
}

// ReadNames returns the names in a folder, in order.
func ReadNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	Note(Question{Kind: Names, Subject: dir}, []byte(strings.Join(names, "/")), err)
	return names, err
}
