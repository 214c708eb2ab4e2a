package seal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
)

const (
	// maxMounts keeps within bubblewrap's limit of 9,000 arguments.
	maxMounts    = 2500
	maxCopyBytes = 512 << 20
)

type mount struct {
	source, target string
	writable       bool
}

// layout turns a plan into mounts, and fills the folder of copies.
type layout struct {
	Plan
	stage  string
	mounts []mount
	// copied holds the folders that are private copies. Holes are the real folders mounted inside them.
	copied, holes userdir.Paths
	// absent is Hidden with its links resolved.
	absent userdir.Paths
	// made lists the reserved paths that did not exist, parents first.
	made      []string
	copyBytes int64
}

func (l *layout) build() error {
	for _, path := range l.Hidden {
		l.absent = append(l.absent, locate(path))
	}
	for _, folder := range l.Folders {
		if folder = userdir.Canonical(folder); l.inWorkspace(folder) && !slices.Contains(l.Roots, folder) {
			l.copied = append(l.copied, folder)
		}
	}
	l.copied = outermost(l.copied)
	// A link cannot be mounted over, so outside a copy it is the target that goes.
	for _, path := range slices.Clone(l.absent) {
		if _, err := os.Readlink(path); err != nil || l.copied.Has(path) {
			continue
		}
		target, err := filepath.EvalSymlinks(path)
		if err != nil || !l.inWorkspace(target) || slices.Contains(l.Roots, target) {
			return fmt.Errorf("%s is a link to no file in the workspace, and a link cannot be hidden; remove it or approve it", path)
		}
		l.absent = append(l.absent, target)
	}
	for _, step := range []func() error{l.copyFolders, l.copyFiles, l.hide, l.protect} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) inWorkspace(path string) bool { return userdir.Paths(l.Roots).Has(path) }

func (l *layout) isCopied(path string) bool { return l.copied.Has(path) && !l.holes.Has(path) }

func (l *layout) isReadOnly(path string) bool {
	nearest := mount{writable: true}
	for _, m := range l.mounts {
		if userdir.Within(m.target, path) && len(m.target) >= len(nearest.target) {
			nearest = m
		}
	}
	return !nearest.writable
}

// next adds a read-only mount at target, and returns the place for its content.
func (l *layout) next(target string) string {
	source := filepath.Join(l.stage, strconv.Itoa(len(l.mounts)))
	l.mounts = append(l.mounts, mount{source: source, target: target})
	return source
}

func (l *layout) copyFolders() error {
	for _, folder := range l.copied {
		destination := l.next(folder)
		if err := os.Mkdir(destination, 0o700); err != nil {
			return err
		}
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == folder {
				return err
			}
			return l.copyEntry(path, destination+path[len(folder):], entry, filepath.Dir(path) == folder)
		})
		if err != nil {
			return fmt.Errorf("cannot copy %s for the seal: %w", folder, err)
		}
		if ignore := filepath.Join(destination, ".gitignore"); needsGitignore(folder) && !exists(ignore) {
			if err := os.WriteFile(ignore, []byte(gitignore), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// OpenCode and Kilo exit if they can neither find nor write this file in a config folder.
const gitignore = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"

func needsGitignore(folder string) bool {
	// Such a folder is named after one of the agent's commands.
	return slices.ContainsFunc(agents.Builtin(), func(m *agents.Manifest) bool {
		return m.Internal.Launch.NeedsGitignore && slices.Contains(m.Commands, strings.TrimPrefix(filepath.Base(folder), "."))
	})
}

func (l *layout) copyEntry(path, destination string, entry fs.DirEntry, topLevel bool) error {
	switch {
	case l.absent.Has(path) && entry.IsDir():
		return fs.SkipDir
	case l.absent.Has(path):
		return nil
	case entry.IsDir():
		// Packages are too large to copy, and these other folders take an agent's own output.
		output := topLevel && slices.Contains(strings.Fields("worktrees plans state pastes reports snapshots"), entry.Name())
		if err := os.Mkdir(destination, 0o700); err != nil || !output && entry.Name() != "node_modules" {
			return err
		}
		l.holes, l.mounts = append(l.holes, path), append(l.mounts, mount{path, path, output})
		return fs.SkipDir
	case entry.Type()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return os.Symlink(target, destination)
	case entry.Type().IsRegular():
		return l.copyFile(path, destination)
	}
	return nil
}

func (l *layout) copyFile(path, destination string) error {
	source, info, err := statefile.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	if l.copyBytes += info.Size(); l.copyBytes > maxCopyBytes {
		return fmt.Errorf("%s is past the limit of %s of sealed config; move large files out of the agent's folder", path, statefile.Size(maxCopyBytes))
	}
	file, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	content := io.LimitReader(source, info.Size())
	if text, ok := l.Replaced[path]; ok {
		content = bytes.NewReader(text)
	}
	_, err = io.Copy(file, content)
	// Git takes a file with another time or mode for a changed one.
	return errors.Join(err, file.Chmod(info.Mode().Perm()), file.Close(), os.Chtimes(destination, info.ModTime(), info.ModTime()))
}

func (l *layout) copyFiles() error {
	for _, path := range slices.AppendSeq(slices.Clone(l.Files), maps.Keys(l.Replaced)) {
		if path = userdir.Canonical(path); l.isReadOnly(path) || l.absent.Has(path) {
			continue
		}
		if err := l.copyFile(path, l.next(path)); err != nil {
			return fmt.Errorf("cannot copy %s for the seal: %w", path, statefile.Cause(err))
		}
	}
	return nil
}

func (l *layout) hide() error {
	for _, path := range outermost(l.absent) {
		info, err := os.Lstat(path)
		switch {
		case err != nil || l.isCopied(path) || info.Mode()&fs.ModeSymlink != 0:
			continue
		case info.IsDir():
			err = os.Mkdir(l.next(path), 0o700)
		default:
			err = os.WriteFile(l.next(path), standIn(path), 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// standIn is a file that asks for nothing, in a form that its reader accepts.
func standIn(path string) []byte {
	switch name := strings.ToLower(filepath.Base(path)); {
	case name == ".mcp.json":
		return []byte(`{"mcpServers":{}}` + "\n")
	case strings.HasSuffix(name, ".json") || strings.HasSuffix(name, ".jsonc"):
		return []byte("{}\n")
	}
	return nil
}

func (l *layout) protect() error {
	for _, path := range l.Reserved {
		if err := l.reserve(filepath.Clean(path), strings.HasSuffix(path, "/")); err != nil {
			return fmt.Errorf("cannot seal %s: %w", path, statefile.Cause(err))
		}
	}
	var targets userdir.Paths
	for _, path := range slices.Concat(l.ReadOnly, l.Reserved) {
		targets = append(targets, userdir.Canonical(filepath.Clean(path)))
		// A dotfile manager fills a config folder with links to files kept elsewhere.
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 || l.inWorkspace(path) {
				continue
			}
			// If that is the workspace, the user has come to work on it.
			if target := userdir.Canonical(filepath.Join(path, entry.Name())); !slices.ContainsFunc(l.Roots, userdir.Paths{target}.Has) {
				targets = append(targets, target)
			}
		}
	}
	for _, path := range outermost(targets) {
		if exists(path) && !l.isReadOnly(path) {
			l.mounts = append(l.mounts, mount{source: path, target: path})
		}
	}
	for _, path := range l.Writable {
		l.mounts = append(l.mounts, mount{path, userdir.Canonical(path), true})
	}
	return nil
}

func (l *layout) reserve(path string, folder bool) error {
	if !exists(path) {
		if parent := filepath.Dir(path); !exists(parent) {
			if err := l.reserve(parent, true); err != nil || !exists(parent) {
				return err
			}
		}
		var err error
		if folder {
			err = os.Mkdir(path, 0o700)
		} else {
			err = os.WriteFile(path, standIn(path), 0o600)
		}
		// What we cannot make, the program cannot either.
		if errors.Is(err, unix.EROFS) {
			return nil
		} else if err != nil {
			return err
		}
		l.made = append(l.made, path)
	}
	if ignore := filepath.Join(path, ".gitignore"); folder && needsGitignore(path) && !exists(ignore) {
		if os.WriteFile(ignore, []byte(gitignore), 0o600) == nil {
			l.made = append(l.made, ignore)
		}
	}
	return nil
}

// arguments returns the mounts as bubblewrap takes them.
//
// A folder above a mount could be renamed and made afresh, unless it is a mount point too. Inside a
// workspace those mounts are covered up again: they still count, and files can be moved across them.
func (l *layout) arguments() ([]string, error) {
	var covered, visible []mount
	seen := map[string]bool{}
	for _, m := range l.mounts {
		for dir := filepath.Dir(m.target); dir != "/" && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			isRoot := slices.Contains(l.Roots, dir)
			switch {
			case l.isReadOnly(dir) || !isRoot && unix.Access(filepath.Dir(dir), unix.W_OK) != nil && !ownedByUs(filepath.Dir(dir)):
			case !isRoot && l.inWorkspace(dir) && !userdir.Within(dir, userdir.Canonical(l.Dirs.State())):
				covered = append(covered, mount{dir, dir, true})
			default:
				visible = append(visible, mount{dir, dir, true})
			}
		}
	}
	visible = append(visible, l.mounts...)
	slices.SortStableFunc(covered, func(a, b mount) int { return cmp.Compare(len(b.target), len(a.target)) })
	slices.SortStableFunc(visible, func(a, b mount) int { return cmp.Compare(len(a.target), len(b.target)) })
	if count := len(covered) + len(visible); count > maxMounts {
		return nil, fmt.Errorf("the seal would need %d mounts, over the limit of %d; start in a smaller folder, or without the seal", count, maxMounts)
	}
	var args []string
	for _, m := range slices.Concat(covered, visible) {
		flag := "--ro-bind"
		if m.writable {
			flag = "--dev-bind"
		}
		args = append(args, flag, m.source, m.target)
	}
	return args, nil
}

func ownedByUs(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && int(stat.Uid) == os.Getuid()
}

// locate resolves the links in all of path but its last name.
func locate(path string) string {
	return filepath.Join(userdir.Canonical(filepath.Dir(path)), filepath.Base(path))
}

// outermost drops repeats, and paths that lie below another.
func outermost(paths userdir.Paths) userdir.Paths {
	var kept userdir.Paths
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !kept.Has(path) {
			kept = append(kept, path)
		}
	}
	return kept
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
