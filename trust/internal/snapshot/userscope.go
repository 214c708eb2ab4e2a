package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// The user's own extensions are a workspace whose root holds nothing. Its files lie in the home folder, and in the
// folders that the user's config names. Views see those as they see a repository's other checkouts.

// The limits on the dependency folders of one snapshot, which are hashed and never kept.
const (
	maxDependencyFiles = 500_000
	maxDependencyBytes = 8 << 30
)

// userScope is the part of a Place that only the user's own extensions have.
type userScope struct {
	// home holds the home folder as it is spelled, and as it really is.
	home [2]string
	// folders are real, and innermost first.
	folders []string
	// aliases holds the folders whose last name is shown as a star.
	aliases      []string
	files, bytes int64
}

// UserIdentity is the Identity of the user's own extensions, which are tied to no folder.
const UserIdentity = "user"

// UserPlace returns the place of the user's own extensions. Root is only a name.
func UserPlace(root, home string) Place {
	real := userdir.Canonical(home)
	return Place{Root: root, Start: root, Main: root, user: &userScope{home: [2]string{home, real}, folders: []string{real}}}
}

// scaled returns a limit on bytes. It is higher for the user's extensions, which are the work of many repositories.
func (p Place) scaled(limit int64) int64 {
	if p.user != nil {
		return 8 * limit
	}
	return limit
}

// IsUserScope reports whether the place is that of the user's own extensions.
func (p Place) IsUserScope() bool { return p.user != nil }

func (u *userScope) name(path string) string {
	for _, dir := range u.aliases {
		if userdir.Within(dir, path) {
			path = filepath.Join(filepath.Dir(dir), "*") + path[len(dir):]
			break
		}
	}
	for _, home := range u.home {
		if userdir.Within(home, path) && filepath.Dir(home) != home {
			return "~" + filepath.ToSlash(path[len(home):])
		}
	}
	return filepath.ToSlash(path)
}

// Admit lets the views of the user's extensions see a real folder.
func (s *Snapshot) Admit(dir string) {
	if u := s.user; !slices.Contains(u.folders, dir) {
		u.folders = append(u.folders, dir)
		slices.SortStableFunc(u.folders, func(a, b string) int { return len(b) - len(a) })
	}
}

// NameAsAnyVersion puts a star in place of a folder's own name in all names below it, so that the next version's files
// have the names of this one's. Of several versions side by side, only the first gets the star.
func (s *Snapshot) NameAsAnyVersion(dir string) {
	if u := s.user; !slices.ContainsFunc(u.aliases, func(other string) bool { return filepath.Dir(other) == filepath.Dir(dir) }) {
		u.aliases = append(u.aliases, dir)
	}
}

// Around is the view for a file among the user's extensions.
func (s *Snapshot) Around(path string) View {
	view := s.Workspace()
	if folder := s.checkoutOf(path); folder != "" {
		view.Bound = folder
	}
	return view
}

// PassOver makes a path count as absent. Call it before anything looks there.
func (s *Snapshot) PassOver(path string) { s.hidden = append(slices.Clip(s.hidden), path) }

// Survey visits all that is below a real folder, in order, and follows no link. It enters a folder if visit returns true.
func (s *Snapshot) Survey(dir string, visit func(path string, mode fs.FileMode) bool) error {
	if strings.Count(dir, string(filepath.Separator)) > maxWalkDepth {
		return fmt.Errorf("is nested deeper than the limit of %d folders", maxWalkDepth)
	}
	s.noteAsked(dir, "*")
	list := s.list(dir)
	if list.err != nil {
		return statefile.Cause(list.err)
	}
	for _, name := range list.names {
		if path, mode := join(dir, name), linkMode(list.modes[name]); visit(path, mode) && mode.IsDir() {
			if err := s.Survey(path, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// HashFolder returns one hash of the names, bytes, executable bits and link targets below a real folder, and the
// number of files. It leaves out the bytecode that Python writes as it runs.
func (s *Snapshot) HashFolder(dir string) (sum string, files int, err error) {
	hash, buffer := sha256.New(), make([]byte, 64<<10)
	walkErr := s.Survey(dir, func(path string, mode fs.FileMode) bool {
		isBytecode := filepath.Ext(path) == ".pyc" && filepath.Base(filepath.Dir(path)) == "__pycache__"
		if err != nil || mode.IsDir() || isBytecode {
			return err == nil
		}
		var content string
		if mode&fs.ModeSymlink != 0 {
			content, err = inputs.Readlink(path)
		} else {
			content, err = s.user.hashFile(path, buffer)
		}
		if files++; err != nil {
			err = fmt.Errorf("%s: %w", s.Name(path), statefile.Cause(err))
		}
		fmt.Fprintf(hash, "%q %t %q\n", filepath.ToSlash(path[len(dir):]), mode&fs.ModeSymlink != 0, content)
		return false
	})
	if err == nil {
		err = walkErr
	}
	return hex.EncodeToString(hash.Sum(nil)), files, err
}

func (u *userScope) hashFile(path string, buffer []byte) (string, error) {
	handle, info, err := statefile.Open(path) //nolint:forbidigo // a decision on the user's extensions is never repeated
	if err != nil {
		return "", err
	}
	defer handle.Close()
	if u.files, u.bytes = u.files+1, u.bytes+info.Size(); u.files > maxDependencyFiles || u.bytes > maxDependencyBytes {
		return "", fmt.Errorf("is past the limit of %d files or %d GiB of dependencies", maxDependencyFiles, maxDependencyBytes>>30)
	}
	hash := sha256.New()
	_, err = io.CopyBuffer(hash, io.LimitReader(handle, info.Size()+1), buffer)
	return fmt.Sprintf("%x %t", hash.Sum(nil), info.Mode()&0o100 != 0), err
}
