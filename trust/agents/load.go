package agents

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
)

// maxManifests bounds those in one settings folder.
const maxManifests = 100

// Options say which manifests to load.
type Options struct {
	// Files are manifests besides the installed ones.
	Files []string
	// Internal is for this module's own commands. Other programs leave it nil.
	Internal *checking.Options
}

// Load returns the built-in manifests, and then those of third parties. Of two with one name, the system's beats one
// in Files, which beats the user's. A manifest that cannot be used gives an [*Error].
func Load(options Options) ([]*Manifest, error) {
	dirs, err := checking.Copy(options.Internal).Dirs.OrCurrent()
	if err != nil {
		return nil, fault.New(fault.Settings, "%w", err)
	}
	all, err := addInstalled(Builtin(), dirs.System())
	if err != nil {
		return nil, err
	}
	system := len(all)
	for _, file := range options.Files {
		m, err := read(file)
		if err != nil {
			return nil, err
		}
		if installed := Named(all[:system], m.Name); installed != nil {
			installed.Internal.Given = true
			continue
		}
		m.Internal.Given = true
		if all, err = add(all, m); err != nil {
			return nil, err
		}
	}
	return addInstalled(all, dirs.Config())
}

// addInstalled adds the manifests in a settings folder whose names are not taken yet.
func addInstalled(all []*Manifest, settings string) ([]*Manifest, error) {
	folder := filepath.Join(settings, "agents")
	names, err := inputs.ReadNames(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failure(folder, 0, "%v", statefile.Cause(err))
	}
	// Editors leave hidden files beside the one that is open.
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' || filepath.Ext(name) != ".toml" })
	if len(names) > maxManifests {
		return nil, failure(folder, 0, "holds more than the limit of %d manifests", maxManifests)
	}
	for _, file := range names {
		name := strings.TrimSuffix(file, ".toml")
		if taken := Named(all, name); taken != nil && taken.File != "" {
			continue
		}
		m, err := read(filepath.Join(folder, file))
		if err != nil {
			return nil, err
		}
		if m.Name != name {
			return nil, failure(m.File, 0, "describes the agent %s, so it must be called %s.toml", m.Name, m.Name)
		}
		if all, err = add(all, m); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func read(file string) (*Manifest, error) {
	path, err := filepath.Abs(file) //nolint:forbidigo // manifests are read anew before each repeat
	if err != nil {
		return nil, failure(file, 0, "%v", err)
	}
	data, err := statefile.Read(path, maxBytes)
	if err != nil {
		return nil, failure(path, 0, "%v", statefile.Cause(err))
	}
	return Parse(path, data)
}

// add refuses a manifest that would leave it open which one judges a command.
func add(all []*Manifest, m *Manifest) ([]*Manifest, error) {
	for _, earlier := range all {
		if earlier.File == m.File {
			return all, nil
		}
		if earlier.Name == m.Name {
			return nil, failure(m.File, 0, "describes the agent %s, as %s does; give only one", m.Name, earlier.File)
		}
		for _, word := range slices.Concat(m.Commands, m.Packages) {
			if earlier.answersTo(word) {
				return nil, failure(m.File, 0, "%s already starts the agent %s, in %s", word, earlier.Name, earlier.File)
			}
		}
	}
	return append(all, m), nil
}

// answersTo reports whether a word is one of the agent's commands or packages.
func (m *Manifest) answersTo(word string) bool {
	return slices.Contains(m.Commands, word) || slices.Contains(m.Packages, word)
}

// Error says why a manifest cannot be used. Find it with [errors.As]. It comes wrapped in trust.ErrSettings.
type Error struct {
	File string
	// Line is 0 if the cause lies in no one line.
	Line  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

func failure(file string, line int, format string, args ...any) error {
	return fault.New(fault.Settings, "%w", &Error{file, line, fmt.Sprintf(format, args...)})
}
