// Package settings reads the user's config.toml.
package settings

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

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
}

// Path returns where the settings are.
func Path(dirs userdir.Dirs) string { return filepath.Join(dirs.Config(), "config.toml") }

// Load reads the settings, if there are any.
func Load(dirs userdir.Dirs) (Settings, error) {
	path := Path(dirs)
	data, err := statefile.Read(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	}
	if err != nil {
		return Settings{}, fault.New(fault.Settings, "%s: %w; repair or remove it", path, statefile.Cause(err))
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return Settings{}, fault.New(fault.Settings, "%s looks like UTF-16; save it as UTF-8", path)
	}
	var settings Settings
	err = toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))).DisallowUnknownFields().Decode(&settings)
	if settings.Schema > 1 {
		return Settings{}, fault.New(fault.Settings, "%s has schema %d, which is newer than this program; upgrade trust", path, settings.Schema)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return Settings{}, fault.New(fault.Settings, "%s:%d: unknown key %s; the only setting is agents", path, line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decodeErr.Position()
		return Settings{}, fault.New(fault.Settings, `%s:%d: %w; it should read like agents = ["claude", "kilo"]`, path, line, err)
	}
	if err != nil {
		return Settings{}, fault.New(fault.Settings, "%s: %w; repair or remove it", path, err)
	}
	return settings, nil
}
