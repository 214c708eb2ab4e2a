package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/trustgate/trustgate/lockfile"
)

// npmLock is package-lock.json, version 3.
type npmLock struct {
	LockfileVersion int                 `json:"lockfileVersion"`
	Packages        map[string]npmEntry `json:"packages"`
	// raw holds the entries as npm wrote them.
	raw map[string]json.RawMessage
}

type npmEntry struct {
	npmDependencies
	Name             string     `json:"name,omitempty"`
	Version          string     `json:"version,omitempty"`
	Integrity        string     `json:"integrity,omitempty"`
	InBundle         bool       `json:"inBundle,omitempty"`
	Dev              bool       `json:"dev,omitempty"`
	Extraneous       bool       `json:"extraneous,omitempty"`
	HasInstallScript bool       `json:"hasInstallScript,omitempty"`
	OS               stringList `json:"os,omitempty"`
	CPU              stringList `json:"cpu,omitempty"`
	Libc             stringList `json:"libc,omitempty"`
}

type npmDependencies struct {
	Required dependencyMap `json:"dependencies,omitempty"`
	Optional dependencyMap `json:"optionalDependencies,omitempty"`
	Peer     dependencyMap `json:"peerDependencies,omitempty"`
}

// all maps each dependency's name to its spec, with npm's precedence.
func (d npmDependencies) all() map[string]string {
	all := map[string]string{}
	for _, group := range []dependencyMap{d.Peer, d.Required, d.Optional} {
		maps.Copy(all, group)
	}
	return all
}

// dependencyMap also reads the empty list that old packages have in its place.
type dependencyMap map[string]string

func (d *dependencyMap) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*map[string]string)(d))
}

// stringList also reads a lone string.
type stringList []string

func (l *stringList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

func (s *Supplier) resolveNPM(ctx context.Context, scratch string, launch lockfile.Launch, pin *draft) error {
	if err := s.refuseInstalledCommand(ctx, scratch, launch); err != nil {
		return err
	}
	wanted := npmDependencies{Required: dependencyMap{launch.Name: cmp.Or(launch.Spec, "*")}}
	if err := s.resolveNPMTree(ctx, scratch, wanted, launch.With, pin); err != nil {
		return err
	}
	for _, member := range pin.Packages {
		if member.Name == launch.Name && member.Path == "" {
			pin.Version = member.Version
		}
	}
	release, err := s.npmRelease(ctx, scratch, launch.Name, pin.Version)
	if err != nil {
		return nil //nolint:nilerr // the pin holds without a date, and the check of provenance asks again
	}
	pin.Published = release.published(pin.Version)
	newest := s.newestNPM(ctx, scratch, launch, release)
	if newest == "" || newest == pin.Version || !s.tooNew(release.published(newest)) {
		return nil
	}
	if launch.Spec == "" && semver.Compare("v"+pin.Version, "v"+newest) > 0 {
		// With the latest release out of reach, npm took one that was never the latest.
		launch.Spec, pin.Packages, pin.notes = "latest", nil, nil
		return s.resolveNPM(ctx, scratch, launch, pin)
	}
	pin.passOver(newest, release.published(newest))
	return nil
}

// refuseInstalledCommand fails where npx would run a command of that name from another package, installed
// globally or above the workspace. Package trust looks inside the workspace.
func (s *Supplier) refuseInstalledCommand(ctx context.Context, scratch string, launch lockfile.Launch) error {
	if launch.Tool().Manager != "npm" || launch.Spec != "" || launch.Program != "" {
		return nil
	}
	settings, err := s.npmConfig(ctx, scratch)
	if err != nil {
		return err
	}
	// Each place is a folder of commands, and the folder of the packages that they come from.
	var places [][2]string
	for dir := string(s.workspace); dir != "" && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		places = append(places, [2]string{filepath.Join(dir, "node_modules", ".bin"), filepath.Join(dir, "node_modules")})
	}
	if prefix := settings.text("prefix"); runtime.GOOS == "windows" {
		places = append(places, [2]string{prefix, filepath.Join(prefix, "node_modules")})
	} else {
		places = append(places, [2]string{filepath.Join(prefix, "bin"), filepath.Join(prefix, "lib", "node_modules")})
	}
	for _, place := range places {
		command := filepath.Join(place[0], launch.Name)
		// The prefix may be /usr, and no entry means one of the system's own programs.
		target, err := filepath.EvalSymlinks(command)
		if err != nil || runtime.GOOS != "windows" && !strings.Contains(target, "/node_modules/") {
			continue
		}
		if _, err := os.Stat(filepath.Join(place[1], launch.Name)); err != nil {
			return fmt.Errorf("npx would run %s, which is not from the package %s; to mean the published package, write %[2]s@latest",
				command, launch.Name)
		}
		break
	}
	return nil
}

func (s *Supplier) resolveNPMTree(ctx context.Context, scratch string, wanted npmDependencies, with []string, pin *draft) error {
	if wanted.Required == nil {
		wanted.Required = dependencyMap{}
	}
	for _, spec := range with {
		other, _ := lockfile.Plugin(spec)
		wanted.Required[other.Name] = other.Spec
	}
	if err := fromRegistry(pin.Name, wanted); err != nil {
		return err
	}
	lock, err := s.lockCooled(ctx, scratch, wanted, pin)
	if err != nil {
		return err
	}
	for _, location := range slices.Sorted(maps.Keys(lock.Packages)) {
		entry := lock.Packages[location]
		if location == "" || entry.Dev || entry.Extraneous {
			continue
		}
		path := strings.TrimPrefix(location, "node_modules/")
		member := lockfile.Package{
			Name: entry.Name, Version: entry.Version, Bundled: entry.InBundle, InstallScript: entry.HasInstallScript,
			OS: entry.OS, CPU: entry.CPU, Libc: entry.Libc,
		}
		if member.Name == "" {
			_, member.Name = splitLocation(path)
		}
		if path != member.Name {
			member.Path = path
		}
		if !entry.InBundle {
			member.Digests = strongest(strings.Fields(entry.Integrity))
			if err := fromRegistry(member.Name, entry.npmDependencies, bundledIn(lock, location)...); err != nil {
				return err
			}
		}
		pin.Packages = append(pin.Packages, member)
	}
	return nil
}

// strongest keeps SHA-512 alone when it is on offer.
func strongest(digests []string) []string {
	if i := slices.IndexFunc(digests, func(digest string) bool { return strings.HasPrefix(digest, "sha512-") }); i >= 0 {
		return digests[i : i+1]
	}
	return digests
}

func bundledIn(lock npmLock, location string) (names []string) {
	for name := range lock.Packages[location].all() {
		if lock.Packages[location+"/node_modules/"+name].InBundle {
			names = append(names, name)
		}
	}
	return names
}

// fromRegistry refuses dependencies on URLs, folders and git, which a pin has no way to name.
func fromRegistry(owner string, dependencies npmDependencies, except ...string) error {
	for name, spec := range dependencies.all() {
		if registryName(name, spec) == "" && !slices.Contains(except, name) &&
			dependencies.Required[name]+dependencies.Optional[name] != "" {
			return fmt.Errorf("%s takes its dependency %s from a URL, a folder or git, and not from the registry", owner, name)
		}
	}
	return nil
}

// registryName returns the package that a dependency stands for, which differs from name for an alias.
func registryName(name, spec string) string {
	if launch, _ := lockfile.Plugin(name + "@" + strings.TrimSpace(spec)); launch.Ecosystem == lockfile.NPM {
		return launch.Name
	}
	return ""
}

// splitLocation splits a folder below node_modules into that of the package above it, and its own name.
func splitLocation(path string) (parent, name string) {
	const separator = "/node_modules/"
	if i := strings.LastIndex(path, separator); i >= 0 {
		return path[:i], path[i+len(separator):]
	}
	return "", path
}
