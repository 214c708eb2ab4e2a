package install

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// installedVersion tells an agent's version from where its program lies, since starting it could load a project.
// It is nil if that does not tell.
func installedVersion(program, agent string) *semver.Version {
	const levels = 4
	named := func(name string) bool { return strings.Contains(strings.ToLower(name), agent) }
	path := userdir.Canonical(program)
	for range levels {
		var manifest struct{ Name, Version string }
		data, err := statefile.Read(filepath.Join(path, "package.json"), 1<<20)
		if err == nil && json.Unmarshal(data, &manifest) == nil && named(manifest.Name) {
			version, _ := semver.StrictNewVersion(manifest.Version)
			return version
		}
		// Installers keep each release in AGENT/VERSION or AGENT/versions/VERSION.
		parent := filepath.Dir(path)
		owners := []string{filepath.Base(parent), filepath.Base(filepath.Dir(parent))}
		if version, err := semver.StrictNewVersion(filepath.Base(path)); err == nil && slices.ContainsFunc(owners, named) {
			return version
		}
		path = parent
	}
	return nil
}

// untraced says what is not known about an installed version, or nothing if it is no newer than the traced one.
func untraced(installed *semver.Version, agent, traced string) string {
	last, err := semver.StrictNewVersion(traced)
	switch {
	case err != nil:
		return ""
	case installed == nil:
		return fmt.Sprintf("files that only a release after %s loads; the installed version could not be told", traced)
	case installed.GreaterThan(last):
		return fmt.Sprintf("files that only a newer release loads: %s %s is newer than %s, the last that was traced; "+
			"look for a newer trust", agent, installed, traced)
	}
	return ""
}
