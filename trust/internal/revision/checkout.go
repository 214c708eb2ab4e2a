package revision

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// checkedOut returns a blob as a checkout would write it, where that can be known without running a
// filter: when the workspace holds the same file with git's line ends, or the content of an LFS pointer.
func (c *Commit) checkedOut(name string, e entry, blob []byte, limit int64) []byte {
	isPointer := bytes.HasPrefix(blob, []byte("version https://git-lfs.github.com/spec/v1\n")) && len(blob) < 1024
	if !isPointer {
		limit = int64(2 * len(blob))
	}
	there := c.readDisk(name, limit)
	switch {
	case len(there) == 0 || bytes.Equal(there, blob):
	case isPointer && bytes.Contains(blob, fmt.Appendf(nil, "\noid sha256:%x\n", sha256.Sum256(there))) && c.sameAttributes(name):
		return there
	case bytes.Equal(there, bytes.ReplaceAll(withLF(blob), []byte("\n"), []byte("\r\n"))) && c.sameAttributes(name) && e.in.writesCRLF(c.onDisk(name)):
		return there
	}
	return blob
}

func withLF(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) }

// readDisk returns the workspace's file of that name, if it is a regular one of at most limit bytes.
func (c *Commit) readDisk(name string, limit int64) []byte {
	file := c.disk.Stat(c.onDisk(name))
	if file.State != snapshot.Regular || len(file.Links) > 0 {
		return nil
	}
	data, _ := statefile.Read(file.Real, limit)
	return data
}

// sameAttributes reports whether the workspace has the commit's attribute files on the way to a name.
// A change to them can change what a checkout writes, and that must show.
func (c *Commit) sameAttributes(name string) bool {
	const maxBytes = 4 << 20
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		file := path.Join(dir, ".gitattributes")
		var then []byte
		if e, err := c.find(c.base, file); err == nil && e.is(modeFile) {
			if then, err = c.blob(file, e, maxBytes); err != nil {
				return false
			}
		}
		if !bytes.Equal(withLF(then), withLF(c.readDisk(file, maxBytes))) {
			return false
		}
	}
	return true
}

// writesCRLF reports whether a checkout gives a text file CRLF line ends, by gitattributes(5).
func (r *repository) writesCRLF(file string) bool {
	name, err := filepath.Rel(r.root, file)
	// For each attribute, git prints the path, the attribute and its value.
	fields := strings.Split(r.output("check-attr", "-z", "text", "eol", "--", "./"+filepath.ToSlash(name)), "\x00")
	if err != nil || len(fields) < 6 {
		return false
	}
	text, eol, settings := fields[2], fields[5], r.settings()
	switch auto := settings["core.autocrlf"]; {
	case text == "unset":
		return false
	case eol == "crlf" || eol == "lf":
		return eol == "crlf"
	case auto == "true" || auto == "input":
		return auto == "true"
	}
	return text != "unspecified" && (settings["core.eol"] == "crlf" || settings["core.eol"] != "lf" && runtime.GOOS == "windows")
}

// executable returns a file's executable bit in a checkout. Where the file system keeps none, every file
// has whatever bit it shows, and only a change between the commits is one.
func (c *Commit) executable(name string, e entry) bool {
	committed := e.mode&0o100 != 0
	if runtime.GOOS != "windows" && e.in.settings()["core.filemode"] != "false" {
		return committed
	}
	now, err := c.find(c.head, name)
	file := c.disk.Stat(c.onDisk(name))
	if err != nil || file.State != snapshot.Regular {
		return committed
	}
	handle, info, err := statefile.Open(file.Real)
	if err != nil {
		return committed
	}
	defer handle.Close()
	return (info.Mode()&0o100 != 0) == (now.mode == e.mode)
}
