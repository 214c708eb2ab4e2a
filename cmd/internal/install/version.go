package install

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// installedVersion tells an agent's version from where its program lies, since starting it could load a project.
// It is empty if that does not tell.
func installedVersion(program, agent string) string {
	const levels = 4
	named := func(name string) bool { return strings.Contains(strings.ToLower(name), agent) }
	path := userdir.Canonical(program)
	for range levels {
		var manifest struct{ Name, Version string }
		data, err := statefile.Read(filepath.Join(path, "package.json"), 1<<20)
		if err == nil && json.Unmarshal(data, &manifest) == nil && named(manifest.Name) && isVersion(manifest.Version) {
			return manifest.Version
		}
		// Installers keep each release in AGENT/VERSION or AGENT/versions/VERSION.
		parent := filepath.Dir(path)
		owners := []string{filepath.Base(parent), filepath.Base(filepath.Dir(parent))}
		if version := filepath.Base(path); isVersion(version) && slices.ContainsFunc(owners, named) {
			return version
		}
		path = parent
	}
	return ""
}

func isVersion(text string) bool { return semver.IsValid("v"+text) && strings.Count(text, ".") >= 2 }

// untraced says what is not known about an installed version, or nothing if it is no newer than the traced one.
func untraced(installed, agent, traced string) string {
	switch {
	case !isVersion(traced):
		return ""
	case installed == "":
		return fmt.Sprintf("files that only a release after %s loads; the installed version could not be told", traced)
	case semver.Compare("v"+installed, "v"+traced) > 0:
		return fmt.Sprintf("files that only a newer release loads: %s %s is newer than %s, the last that was traced; "+
			"look for a newer trust", agent, installed, traced)
	}
	return ""
}
