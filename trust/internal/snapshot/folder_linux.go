package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// readFolder calls visit for each entry, with a name that is only valid during the call.
// Reading the kernel's records directly saves an allocation for every file in the tree.
func readFolder(dir string, buffer []byte, visit func(name []byte, mode fs.FileMode)) error {
	fd, err := retry(func() (int, error) { return unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if buffer == nil {
		buffer = make([]byte, 4<<10)
	}
	for {
		n, err := retry(func() (int, error) { return unix.Getdents(fd, buffer) })
		if n <= 0 {
			return err
		}
		const lengthAt, typeAt, nameAt = 16, 18, 19
		for records := buffer[:n]; len(records) > 0; {
			length := binary.NativeEndian.Uint16(records[lengthAt:])
			name, kind := records[nameAt:length], records[typeAt]
			name, records = name[:bytes.IndexByte(name, 0)], records[length:]
			switch {
			case string(name) == "." || string(name) == "..":
			case kind == unix.DT_REG:
				visit(name, 0)
			case kind == unix.DT_DIR:
				visit(name, fs.ModeDir)
			default:
				info, err := os.Lstat(join(dir, string(name)))
				if err == nil {
					visit(name, info.Mode().Type())
				} else if !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
		}
	}
}

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
