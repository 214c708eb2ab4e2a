package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/lockfile"
)

// npmLock is package-lock.json, version 3.
type npmLock struct {
	LockfileVersion int                 `json:"lockfileVersion"`
	Packages        map[string]npmEntry `json:"packages"`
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

// npm runs npm on the project in dir. The flags outrank the user's settings where those would run code
// or change the layout.
func (s *Supplier) npm(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return s.npmWith(ctx, dir, nil, args...)
}

func (s *Supplier) npmWith(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	flags := []string{
		"--prefix", dir, "--global=false", "--workspaces=false", "--ignore-scripts", "--package-lock", "--lockfile-version=3",
		"--install-strategy=hoisted", "--include=optional", "--include=peer", "--no-audit", "--no-fund", "--no-update-notifier",
		"--dry-run=false", "--loglevel=warn", "--fetch-retries=1", "--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=1000",
		"--git=" + filepath.Join(dir, notFromRegistry),
	}
	return s.run(ctx, dir, env, "npm", slices.Concat(flags, args)...)
}

// notFromRegistry shows in npm's complaint when it was kept from fetching or building a git dependency.
const notFromRegistry = "git-dependencies-cannot-be-pinned"

// noBuilds is loaded into npm. npm 10 runs a git dependency's prepare script despite --ignore-scripts, and
// gets a hosted commit as an archive, without git. No setting stops that, but a build runs in the
// package's own folder, while a wrapper around npm stays in ours.
const noBuilds = `const { ChildProcess } = require("child_process"), { resolve } = require("path");
const spawn = ChildProcess.prototype.spawn, home = process.cwd();
ChildProcess.prototype.spawn = function (options) {
  if (resolve(options.cwd || ".") !== home) throw new Error("` + notFromRegistry + `");
  return spawn.call(this, options);
};
`

// lockNPM has npm write package-lock.json for the package.json in scratch.
func (s *Supplier) lockNPM(ctx context.Context, scratch, name string) error {
	if err := os.WriteFile(filepath.Join(scratch, "no-builds.cjs"), []byte(noBuilds), 0o600); err != nil {
		return err
	}
	const noArchives = "npm_config_allow_remote=none"
	env := []string{
		"NODE_OPTIONS=--require ./no-builds.cjs " + safeenv.Get(s.env, "NODE_OPTIONS"),
		// These keep a newer npm from even asking an address that a package names. An older one ignores them.
		"npm_config_allow_git=none", noArchives, "npm_config_allow_file=none", "npm_config_allow_directory=none",
	}
	install := []string{"install", "--package-lock-only", "--prefer-online"}
	_, err := s.npmWith(ctx, scratch, env, install...)
	if err != nil && strings.Contains(err.Error(), "EALLOWREMOTE") {
		// npm opens a package that bundles others, and cannot tell the registry's own archive from a foreign one.
		s.say("the tree of " + name + " has archives to open, which its packages may place on any host")
		_, err = s.npmWith(ctx, scratch, slices.DeleteFunc(env, func(entry string) bool { return entry == noArchives }), install...)
	}
	if err != nil && (strings.Contains(err.Error(), notFromRegistry) || strings.Contains(err.Error(), "EALLOW")) {
		return errors.New("a dependency comes from a URL, a folder or git, and not from the registry")
	}
	return err
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

func (s *Supplier) resolveNPM(ctx context.Context, scratch string, launch lockfile.Launch, pin *lockfile.Pin) error {
	wanted := npmDependencies{Required: dependencyMap{launch.Name: launch.Spec}}
	if launch.Spec == "" {
		wanted.Required[launch.Name] = "*"
	}
	if err := s.resolveNPMTree(ctx, scratch, wanted, launch.With, pin); err != nil {
		return err
	}
	for _, member := range pin.Packages {
		if member.Name == launch.Name && member.Path == "" {
			pin.Version = member.Version
		}
	}
	// Not every registry keeps publish times, and the pin holds without one.
	if out, err := s.npm(ctx, scratch, "view", "--json", "--", launch.Name+"@"+pin.Version, "time"); err == nil {
		var times map[string]any
		if json.Unmarshal(out, &times) == nil {
			text, _ := times[pin.Version].(string)
			pin.Published, _ = time.Parse(time.RFC3339, text)
		}
	}
	return nil
}

func (s *Supplier) resolveNPMTree(ctx context.Context, scratch string, wanted npmDependencies, with []string, pin *lockfile.Pin) error {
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
	if err := writeJSON(filepath.Join(scratch, "package.json"), wanted); err != nil {
		return err
	}
	if err := s.lockNPM(ctx, scratch, pin.Name); err != nil {
		return err
	}
	data, err := readWithin(scratch, "package-lock.json")
	if err != nil {
		return err
	}
	var lock npmLock
	if err := json.Unmarshal(data, &lock); err != nil {
		return fmt.Errorf("cannot read npm's package-lock.json: %w", err)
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
		if registryName(name, spec) == "" && !slices.Contains(except, name) && dependencies.Required[name]+dependencies.Optional[name] != "" {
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
