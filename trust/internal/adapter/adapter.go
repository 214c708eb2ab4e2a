package adapter

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Adapter reads one agent's files. As a package-level value, it must cost nothing to initialise.
type Adapter struct {
	Name string
	// Manifest holds all else that is known of the agent. Package all sets it.
	Manifest *agents.Manifest
	// Nested are the names that Project passes to Scan.Nested, in lower case. One may begin with *.
	Nested []string
	// Project adds the items that the agent would load from the start folder, weakest layer first.
	Project func(*Scan)
	// User adds the items of the user's own config that Merge needs, weakest layer first.
	// It is only called when the project has an item for Merge.
	User func(*Scan)
	// Merge gives the settings that result when project is loaded over user. Either may be empty.
	Merge func(user, project []Item) Settings
	// Tables describe the keys that an allowlist may name as settings, beside those in the manifest.
	Tables []*Table
	// Own returns the files and folders of the user's own config. They are never items.
	Own func(Env) []string
}

// Env is where the user's own config is.
type Env struct {
	userdir.Dirs
	Getenv func(string) string
	// UserConfig, when set, takes the place of the user's main config file.
	UserConfig string
}

// Path returns what a variable names, or else the fallback joined to the home folder.
func (e Env) Path(variable string, fallback ...string) string {
	if value := e.Getenv(variable); value != "" {
		if path, err := filepath.Abs(value); err == nil { //nolint:forbidigo // a repeat's key has the current folder
			return path
		}
	}
	if len(fallback) == 0 {
		return ""
	}
	return filepath.Join(append([]string{e.Home}, fallback...)...)
}

// Lookup is Path with no fallback, for Expand.
func (e Env) Lookup(variable string) string { return e.Path(variable) }

// Paths returns what a variable names. One whose name ends in _DIRS or _SEED_DIR holds a list, which agents
// separate as PATH is or by commas.
func (e Env) Paths(variable string) (paths []string) {
	values := []string{e.Getenv(variable)}
	if values[0] == "" {
		return nil
	}
	if strings.HasSuffix(variable, "_DIRS") || strings.HasSuffix(variable, "_SEED_DIR") {
		values = strings.FieldsFunc(values[0], func(r rune) bool { return r == ',' || r == filepath.ListSeparator })
	}
	for _, value := range values {
		//nolint:forbidigo // a repeat's key has the current folder
		if path, err := filepath.Abs(strings.TrimSpace(value)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// Settings are the merged config, by name.
type Settings map[string]Setting

// Setting is one merged value.
type Setting struct {
	Value policy.Value
	// Sources are the IDs of all the project's items that could have a say in it, overridden ones too.
	Sources []string
	// Profile names the agent's own agent or mode that the setting belongs to, if not the default one.
	Profile string
	// Like is for a setting that exists only while some file defines it, such as a custom agent's rules.
	// When it is new, it is compared with the setting that Like names. When it is gone, that is no loosening.
	Like string
}

// Set stores a value with the project's items that feed it.
func (s Settings) Set(name string, value policy.Value, sources ...Item) {
	s[name] = Setting{Value: value, Sources: IDs(sources)}
}

// IDs returns the IDs of items.
func IDs(items []Item) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids
}
