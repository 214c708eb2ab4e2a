package resolve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/safeenv"
)

// npm runs npm on the project in dir. The flags outrank the user's settings where those would run code
// or change the layout.
func (s *Supplier) npm(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return s.npmWith(ctx, dir, nil, args...)
}

func (s *Supplier) npmWith(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	// A package.json keeps npm from looking for a project above. --prefix would too, but it also hides the
	// machine's own npmrc, and with it the user's registry.
	manifest := filepath.Join(dir, "package.json")
	if _, err := os.Lstat(manifest); err != nil {
		if err := writeJSON(manifest, struct{}{}); err != nil {
			return nil, err
		}
	}
	flags := []string{
		"--global=false", "--location=project", "--workspaces=false", "--ignore-scripts", "--package-lock", "--lockfile-version=3",
		"--install-strategy=hoisted", "--include=optional", "--include=peer", "--no-audit", "--no-fund", "--no-update-notifier",
		"--dry-run=false", "--loglevel=warn", "--fetch-retries=1", "--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=1000",
		"--git=" + filepath.Join(dir, notFromRegistry),
	}
	return s.run(ctx, dir, env, "npm", slices.Concat(flags, args)...)
}

// npmSettings are the user's, by npm's names for them. Scopes make the set of names open.
type npmSettings map[string]any

func (n npmSettings) text(key string) string {
	value, _ := n[key].(string)
	return value
}

// registry is where npm gets a package from.
func (n npmSettings) registry(name string) string {
	return strings.TrimRight(cmp.Or(n.text(scopeOf(name)+":registry"), n.text("registry")), "/")
}

// npmConfig asks npm for the user's settings, once.
func (s *Supplier) npmConfig(ctx context.Context, scratch string) (npmSettings, error) {
	s.npmOnce.Do(func() {
		var out []byte
		if out, s.npmErr = s.npm(ctx, scratch, "config", "list", "--json"); s.npmErr != nil {
			return
		}
		if json.Unmarshal(out, &s.npmSettings) != nil || s.npmSettings.text("registry") == "" {
			s.npmErr = errors.New("cannot read npm's answer about its settings")
		}
	})
	return s.npmSettings, s.npmErr
}

// errUnreadable means that npm answered in a form that this program does not know.
var errUnreadable = errors.New("npm's answer about it cannot be read")

// npmRelease is what `npm view` says of one release.
type npmRelease struct {
	Name, Version string
	Time          map[string]any
	Tags          map[string]string `json:"dist-tags"`
	// User is "NAME <EMAIL>", or an object with those.
	User json.RawMessage `json:"_npmUser"`
	Dist *struct {
		Signatures   []json.RawMessage
		Attestations *struct{}
	}
}

// published is zero if the registry does not say.
func (r npmRelease) published(version string) time.Time {
	text, _ := r.Time[version].(string)
	when, _ := time.Parse(time.RFC3339, text)
	return when
}

func (r npmRelease) uploader() string {
	var user struct{ Name string }
	if json.Unmarshal(r.User, &user.Name) != nil {
		_ = json.Unmarshal(r.User, &user)
	}
	name, _, _ := strings.Cut(user.Name, " <")
	return name[:min(len(name), 100)]
}

func (s *Supplier) npmRelease(ctx context.Context, scratch, name, version string) (npmRelease, error) {
	releases, err := npmView[npmRelease](ctx, s, scratch, name+"@"+version)
	if err != nil {
		return npmRelease{}, err
	}
	if len(releases) != 1 || releases[0].Version != version || releases[0].Dist == nil {
		return npmRelease{}, errUnreadable
	}
	return releases[0], nil
}

// npmView returns an answer for each release that matches. Up to npm 11, a lone answer is not in a list.
func npmView[T any](ctx context.Context, s *Supplier, scratch string, args ...string) ([]T, error) {
	out, err := s.npm(ctx, scratch, append([]string{"view", "--json", "--"}, args...)...)
	if err != nil {
		return nil, err
	}
	if out = bytes.TrimSpace(out); !bytes.HasPrefix(out, []byte("[")) {
		out = slices.Concat([]byte("["), out, []byte("]"))
	}
	var answers []T
	if json.Unmarshal(out, &answers) != nil {
		return nil, errUnreadable
	}
	return answers, nil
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

// lockNPM has npm resolve the tree of the package called name. It leaves the entries of kept as they are.
func (s *Supplier) lockNPM(ctx context.Context, scratch, name string, wanted npmDependencies,
	kept map[string]json.RawMessage, flags ...string) (lock npmLock, err error) {
	path := filepath.Join(scratch, "package-lock.json")
	err = errors.Join(
		os.WriteFile(filepath.Join(scratch, "no-builds.cjs"), []byte(noBuilds), 0o600),
		writeJSON(filepath.Join(scratch, "package.json"), wanted),
		os.RemoveAll(path),
	)
	if err == nil && len(kept) > 0 {
		err = writeJSON(path, map[string]any{"lockfileVersion": 3, "packages": kept})
	}
	if err != nil {
		return lock, err
	}
	// These keep a newer npm from even asking an address that a package names. An older one ignores them.
	env := []string{
		"NODE_OPTIONS=--require ./no-builds.cjs " + safeenv.Get(s.env, "NODE_OPTIONS"),
		"npm_config_allow_git=none", "npm_config_allow_file=none", "npm_config_allow_directory=none",
	}
	install := append([]string{"install", "--package-lock-only", "--prefer-online"}, flags...)
	_, err = s.npmWith(ctx, scratch, append(env, "npm_config_allow_remote=none"), install...)
	if err != nil && strings.Contains(err.Error(), "EALLOWREMOTE") {
		// npm opens a package that bundles others, and cannot tell the registry's own archive from a foreign one.
		s.say("the tree of " + name + " has archives to open, which its packages may place on any host")
		_, err = s.npmWith(ctx, scratch, append(env, "npm_config_allow_remote=all"), install...)
	}
	if err != nil && (strings.Contains(err.Error(), notFromRegistry) || strings.Contains(err.Error(), "EALLOW")) {
		err = errNotFromRegistry
	}
	if err != nil {
		return lock, err
	}
	data, err := readWithin(scratch, "package-lock.json")
	if err != nil {
		return lock, err
	}
	var raw struct{ Packages map[string]json.RawMessage }
	if err := cmp.Or(json.Unmarshal(data, &lock), json.Unmarshal(data, &raw)); err != nil {
		return lock, fmt.Errorf("cannot read npm's package-lock.json: %w", err)
	}
	lock.raw = raw.Packages
	return lock, nil
}

var errNotFromRegistry = errors.New("a dependency comes from a URL, a folder or git, and not from the registry")

// missingPackage returns the scoped package that npm says the registry lacks, if any.
func missingPackage(err error) string {
	if err == nil || !strings.Contains(err.Error(), "E404") {
		return ""
	}
	return strings.Replace(firstGroup(`/(@[\w.~-]+(?:%2[fF]|/)[\w.~-]+)`, err.Error()), "%2f", "/", 1)
}

// firstGroup returns what a pattern's first group matches in a tool's message, or nothing.
func firstGroup(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
