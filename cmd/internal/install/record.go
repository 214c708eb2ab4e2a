package install

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
)

const recordVersion = 1

// record holds what uninstall cannot tell from the files. It has none of their content, which may be secret.
type record struct {
	Version int `json:"version"`
	// Places lists where each agent's hooks went, and under "shell" the startup files.
	Places map[string][]string `json:"places"`
	Files  map[string]*undo    `json:"files"`
	// Folders were made by install, and are removed once they are empty.
	Folders []string `json:"folders"`
	// Program and HooksOnly are a system install's choices, which a later sync repeats.
	Program   string `json:"program,omitempty"`
	HooksOnly bool   `json:"hooksOnly,omitempty"`
}

// undo says how a file looked before install first changed it.
type undo struct {
	// Existed keeps a file that is empty again from being deleted.
	Existed        bool `json:"existed,omitempty"`
	NoFinalNewline bool `json:"noFinalNewline,omitempty"`
	// Header means that we added JSON's "version" or TOML's [hooks].
	Header bool `json:"header,omitempty"`
	// HadHooks means that the user's own hooks did without that header.
	HadHooks bool `json:"hadHooks,omitempty"`
	// Blank is the white space of a JSON file that held nothing else.
	Blank *string `json:"blank,omitempty"`
	// Empty maps the JSON containers that were empty to the white space in them.
	Empty map[string]string `json:"empty,omitempty"`
	// Keys are the top-level keys that we added to managed settings, and Denied what we added to their list of denied servers.
	Keys   []string `json:"keys,omitempty"`
	Denied []any    `json:"denied,omitempty"`
}

func emptyRecord() *record {
	return &record{Version: recordVersion, Places: map[string][]string{}, Files: map[string]*undo{}}
}

func (s Setup) recordPath() string {
	if s.System {
		return filepath.Join(s.Dirs.System(), "install", "record.json")
	}
	return filepath.Join(s.Dirs.State(), "install", "record.json")
}

// readRecord also returns the stored text, which is empty if there is none.
func readRecord(s Setup) (*record, string, error) {
	r := emptyRecord()
	data, err := statefile.Read(s.recordPath(), maxFileSize)
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && (r.Places == nil || r.Files == nil) {
		err = errors.New("it is incomplete")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", fault.New(fault.State, "cannot read %s: %w; delete it and try again", s.recordPath(), statefile.Cause(err))
	}
	if r.Version != recordVersion {
		return nil, "", fault.New(fault.State, "%s has format %d, which this trust cannot read; upgrade trust", s.recordPath(), r.Version)
	}
	return r, string(data), nil
}
