// Package statefile reads and writes files so that a crash, a second process or a FIFO does no harm.
package statefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/trustgate/trustgate/internal/inputs"
)

// tempPrefix starts the name of each temporary file. It names us, since some folders are an agent's or a project's.
const tempPrefix = ".tmp-trust-"

// Write replaces path atomically with a file that only its owner can read.
func Write(path string, data []byte) error { return writeOwn(path, data, (*os.File).Sync) }

// WriteUnsynced is Write for a cache that has a checksum, and that a power cut may take.
func WriteUnsynced(path string, data []byte) error {
	return writeOwn(path, data, func(*os.File) error { return nil })
}

func writeOwn(path string, data []byte, sync func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replace(path, data, 0o600, sync)
}

// Replace puts data at path atomically, with the given mode. The folder must exist.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, (*os.File).Sync)
}

func replace(path string, data []byte, mode fs.FileMode, sync func(*os.File) error) error {
	dir := filepath.Dir(path)
	// Not every system can open or sync a folder, and the rename is atomic either way.
	folder, err := os.Open(dir)
	if err == nil {
		defer folder.Close()
		joinWriters(folder)
	}
	temp, err := os.CreateTemp(dir, tempPrefix+"*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, Cause(err))
	}
	_, err = temp.Write(data)
	err = errors.Join(err, temp.Chmod(mode), sync(temp), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return fmt.Errorf("cannot write %s: %w", path, Cause(err))
	}
	_ = sync(folder)
	return nil
}

// Open opens a regular file for reading. It never blocks on a FIFO or a device.
func Open(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "read", Path: path, Err: NotRegular(info.Mode())}
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// Read returns a regular file of at most limit bytes. Errors name the path.
func Read(path string, limit int64) (data []byte, err error) {
	defer func() { inputs.Note(inputs.Question{Kind: inputs.File, Subject: path, Limit: limit}, data, err) }()
	return ReadUnrecorded(path, limit)
}

// ReadUnrecorded is Read for a file on which no allow rests, so that a repeated one need not read it again.
func ReadUnrecorded(path string, limit int64) ([]byte, error) {
	file, info, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadOpened(file, info, limit)
}

// ReadOpened is Read for a file that Open returned.
func ReadOpened(file *os.File, info fs.FileInfo, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return &fs.PathError{Op: "read", Path: file.Name(), Err: fmt.Errorf("is larger than the limit of %s", Size(limit))}
	}
	if info.Size() > limit {
		return nil, tooLarge()
	}
	data := make([]byte, 0, info.Size()+1)
	for {
		n, err := file.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > limit:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, err
		case len(data) == cap(data):
			data = append(data, 0)[:len(data)]
		}
	}
}

// NotRegular says what stands where a regular file was expected.
func NotRegular(mode fs.FileMode) error {
	what := "special file"
	switch {
	case mode.IsDir():
		what = "folder"
	case mode&fs.ModeNamedPipe != 0:
		what = "FIFO (named pipe)"
	case mode&fs.ModeDevice != 0:
		what = "device"
	case mode&fs.ModeSocket != 0:
		what = "socket"
	}
	return fmt.Errorf("is a %s, not a regular file", what)
}

// Cause strips the operation and path from a file error, for messages that name the file themselves.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Size writes a limit in the largest unit that divides it.
func Size(bytes int64) string {
	for _, unit := range []struct {
		name string
		size int64
	}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}} {
		if bytes >= unit.size && bytes%unit.size == 0 {
			return fmt.Sprintf("%d %s", bytes/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%d bytes", bytes)
}
