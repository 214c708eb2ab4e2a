package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// stampedDevice returns the device of a folder, if its file system is known to keep stamps. Else it returns 0.
func stampedDevice(dir string) uint64 {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil {
		return 0
	}
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return stampOf(dir).Device
	}
	return 0
}

func stampOf(dir string) Stamp {
	return stampBy(func(stat *unix.Stat_t) error { return unix.Lstat(dir, stat) })
}

func stampBy(ask func(*unix.Stat_t) error) Stamp {
	var stat unix.Stat_t
	if ask(&stat) != nil {
		return Stamp{}
	}
	return Stamp{uint64(stat.Dev), stat.Ino, stat.Ctim.Nano()} //nolint:unconvert // Dev is narrower on some processors
}

// readFolder calls visit for each entry, with a name that is only valid during the call. Stamp, unless nil, receives
// that of the very folder that is read, from before the reading.
// Reading the kernel's records directly saves an allocation for every file in the tree.
func readFolder(dir string, buffer []byte, stamp *Stamp, visit func(name []byte, mode fs.FileMode)) error {
	fd, err := retry(func() (int, error) { return unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if stamp != nil {
		*stamp = stampBy(func(stat *unix.Stat_t) error { return unix.Fstat(fd, stat) })
	}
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
