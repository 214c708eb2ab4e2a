package run

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
)

// configFolders returns the names of the folders in a workspace that hold nothing but agent config.
func (inv invocation) configFolders() []string {
	folders := slices.Clone(inv.agent.Seal.Folders)
	for _, m := range agents.Builtin() {
		folders = append(folders, m.Seal.Folders...)
	}
	return folders
}

// userPaths returns the paths of the user's own config that the seal holds: those of every agent, and the ones of this
// agent that it makes if they are absent.
func (r *session) userPaths() (readOnly, reserved []string) {
	// The agent reads a relative path from the current folder. Another one may start anywhere.
	fromHere := func(name string) string {
		if value := os.Getenv(name); value != "" && !filepath.IsAbs(value) {
			return filepath.Join(r.cwd, value)
		}
		return userdir.FromEnvironment(name)
	}
	expand := func(spellings []string, lookup func(string) string) (paths []string) {
		for _, spelling := range spellings {
			if path := r.dirs.Expand(spelling, lookup); filepath.IsAbs(path) {
				paths = append(paths, path)
			}
		}
		return paths
	}
	for _, m := range r.known {
		held := append(slices.Clone(m.Seal.ReadOnly), m.File)
		for _, config := range m.Config {
			held = append(held, config.User)
		}
		if m.Name == r.agent.Name {
			reserved = expand(m.Seal.Reserve, fromHere)
		} else {
			held = append(held, m.Seal.Reserve...)
		}
		readOnly = slices.Concat(readOnly, expand(held, userdir.FromEnvironment), expand(held, fromHere))
	}
	slices.Sort(readOnly)
	return slices.Compact(readOnly), reserved
}
