// Package settings reads the user's config.toml:
//
//	schema = 1                    # optional
//	agents = ["claude", "kilo"]   # judged when no --agent is given
//	prose = "accept"              # and the other keys of [Choices]
//
//	[[folder]]                    # choices for the workspaces at or below a folder; the nearest folder wins
//	path = "~/src/acme"
//	prose = "ask"
package settings

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

const maxBytes = 64 << 10

// Settings are the user's choices. The zero value is the default.
type Settings struct {
	// Schema is the format version. A file without one is version 1.
	Schema int `toml:"schema"`
	// Agents are judged when no --agent is given. None means all.
	Agents []string `toml:"agents"`
	Choices
	Folders []Folder `toml:"folder"`
}

// Choices are the standing choices. An empty field means that the user made none.
type Choices struct {
	// Prose is for instruction text, and Answers for saved "always allow" answers to read-only commands.
	Prose   Consent `toml:"prose"`
	Answers Consent `toml:"answers"`
	// Confine says whether each new server and hook is confined without asking.
	Confine Confining `toml:"confine"`
	// MinReleaseAge is how old a release must be for a floating request to take it.
	MinReleaseAge Period `toml:"min_release_age"`
	// Advisories is where the advisory index is refreshed from.
	Advisories Source `toml:"advisories"`
}

// Folder holds the choices for the workspaces at or below a folder.
type Folder struct {
	Path FolderPath `toml:"path"`
	Choices
}

// Consent is "ask" or "accept". Like the other values here it is a struct, so that the decoder calls
// UnmarshalText and reports the line of a bad value.
type Consent struct{ word string }

// Accepts reports whether the user chose to be asked no more.
func (c Consent) Accepts() bool { return c.word == "accept" }

// UnmarshalText refuses any other word.
func (c *Consent) UnmarshalText(text []byte) (err error) {
	c.word, err = oneOf(text, "ask", "accept")
	return err
}

// Confining is "offer" or "always".
type Confining struct{ word string }

// Always reports whether the user chose to confine all that can be.
func (c Confining) Always() bool { return c.word == "always" }

// UnmarshalText refuses any other word.
func (c *Confining) UnmarshalText(text []byte) (err error) {
	c.word, err = oneOf(text, "offer", "always")
	return err
}

func oneOf(text []byte, words ...string) (string, error) {
	if !slices.Contains(words, string(text)) {
		return "", badValue(text, `is not "`+strings.Join(words, `" or "`)+`"`)
	}
	return string(text), nil
}

// badValue points the decoder at the text, so that it reports the line. A list or a table has no text.
func badValue(text []byte, problem string) error {
	if len(text) == 0 {
		return errors.New("a value " + problem)
	}
	return unstable.NewParserError(text, "%q %s", text, problem)
}

// FolderPath is an absolute path, or one that begins with ~.
type FolderPath struct{ path string }

// UnmarshalText refuses a relative path, which would mean another folder in each workspace.
func (p *FolderPath) UnmarshalText(text []byte) error {
	if p.path = string(text); !filepath.IsAbs(p.path) && !strings.HasPrefix(p.path+"/", "~/") {
		return badValue(text, "is not a full path that begins with / or ~/")
	}
	return nil
}

func (p FolderPath) resolve(home string) string {
	if rest, ok := strings.CutPrefix(p.path, "~"); ok {
		return userdir.Canonical(filepath.Join(home, rest))
	}
	return userdir.Canonical(filepath.Clean(p.path))
}

// For returns the choices that hold in the workspace at a canonical root.
func (s Settings) For(dirs userdir.Dirs, root string) Choices {
	choices := s.Choices
	folders := slices.DeleteFunc(slices.Clone(s.Folders), func(f Folder) bool {
		return !userdir.Within(f.Path.resolve(dirs.Home), root)
	})
	slices.SortStableFunc(folders, func(a, b Folder) int {
		return cmp.Compare(len(a.Path.resolve(dirs.Home)), len(b.Path.resolve(dirs.Home)))
	})
	for _, f := range folders {
		choices = Choices{
			Prose:   cmp.Or(f.Prose, choices.Prose),
			Answers: cmp.Or(f.Answers, choices.Answers),
			Confine: cmp.Or(f.Confine, choices.Confine),

			MinReleaseAge: cmp.Or(f.MinReleaseAge, choices.MinReleaseAge),
			Advisories:    cmp.Or(f.Advisories, choices.Advisories),
		}
	}
	return choices
}

// Path returns where the settings are.
func Path(dirs userdir.Dirs) string { return filepath.Join(dirs.Config(), "config.toml") }

// Load reads the settings, if there are any.
func Load(dirs userdir.Dirs) (Settings, error) {
	data, err := read(Path(dirs))
	if err != nil {
		return Settings{}, err
	}
	return parse(Path(dirs), data)
}

func read(path string) ([]byte, error) {
	data, err := statefile.Read(path, maxBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fault.New(fault.Settings, "%s: %w; repair or remove it", path, statefile.Cause(err))
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fault.New(fault.Settings, "%s looks like UTF-16; save it as UTF-8", path)
	}
	return decode.TrimBOM(data), nil
}

func parse(path string, data []byte) (settings Settings, err error) {
	if len(data) == 0 {
		return Settings{}, nil
	}
	failure := decode.StrictTOML(data, &settings, decode.MaxValues)
	if settings.Schema > 1 {
		return Settings{}, fault.New(fault.Settings, "%s has schema %d, which is newer than this program; upgrade trust", path, settings.Schema)
	}
	if failure != nil {
		return Settings{}, fault.New(fault.Settings, `%s; lines read like agents = ["claude"] or prose = "accept"`, failure.In(path))
	}
	if i := slices.IndexFunc(settings.Folders, func(f Folder) bool { return f.Path.path == "" }); i >= 0 {
		return Settings{}, fault.New(fault.Settings, `%s: [[folder]] number %d has no path; add path = "~/src"`, path, i+1)
	}
	return settings, nil
}
