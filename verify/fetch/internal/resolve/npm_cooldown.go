package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/trustgate/trustgate/lockfile"
)

// lockCooled resolves a tree from the releases that are old enough. npm has one date for the whole tree, and
// fails if a package has no older release. Such a package is then taken from the tree without a date, which npm
// keeps while it resolves the rest.
func (s *Supplier) lockCooled(ctx context.Context, scratch string, wanted npmDependencies, pin *draft) (npmLock, error) {
	flags, err := s.npmCutoff(ctx, scratch)
	if err != nil {
		return npmLock{}, err
	}
	if flags == nil {
		return s.lockNPM(ctx, scratch, pin.Name, wanted, nil)
	}
	var newest npmLock
	var exempt []string
	kept := map[string]json.RawMessage{}
	for range maxExemptions {
		lock, failure := s.lockNPM(ctx, scratch, pin.Name, wanted, kept, flags...)
		lacking := lock.missingOptional()
		if failure != nil {
			if ctx.Err() != nil || errors.Is(failure, ErrOffline) || errors.Is(failure, errNotFromRegistry) {
				return lock, failure
			}
			lacking = []string{firstGroup(`No (?:matching version found|versions available) for (@?[^@\s;]+)`, failure.Error())}
		}
		if len(lacking) > 0 && newest.raw == nil {
			if newest, err = s.lockNPM(ctx, scratch, pin.Name, wanted, nil); err != nil {
				return newest, err
			}
		}
		before := len(kept)
		for _, location := range slices.Sorted(maps.Keys(newest.Packages)) {
			if name := newest.nameAt(location); location != "" && slices.Contains(lacking, name) {
				exempt = append(exempt, name)
				newest.keep(location, kept)
			}
		}
		if len(kept) == before && failure == nil {
			pin.warn(newDependencies, exempt)
			return lock, nil
		} else if len(kept) == before {
			break
		}
		// npm would look a tag up again.
		for name, spec := range wanted.Required {
			if location := "node_modules/" + name; kept[location] != nil && registryName(name, spec) == name {
				wanted.Required[name] = newest.Packages[location].Version
			}
		}
	}
	pin.notes = append(pin.notes, noOlderTree)
	return newest, nil
}

// npmCutoff returns the flags for the cool-down. There are none if the user's own npm settings wait longer.
func (s *Supplier) npmCutoff(ctx context.Context, scratch string) ([]string, error) {
	if s.MinAge <= 0 {
		return nil, nil
	}
	settings, err := s.npmConfig(ctx, scratch)
	if err != nil {
		return nil, err
	}
	days := s.MinAge.Hours() / 24
	ownDays, hasDays := settings["min-release-age"].(float64)
	ownDate, dateErr := time.Parse(time.RFC3339, settings.text("before"))
	switch {
	case ownDays >= days || dateErr == nil && !s.tooNew(ownDate):
		return nil, nil
	case hasDays:
		// Some versions of npm refuse the two settings together.
		return []string{fmt.Sprintf("--min-release-age=%f", days)}, nil
	}
	return []string{"--before=" + s.cutoff().Format(time.RFC3339)}, nil
}

func (l npmLock) nameAt(location string) string {
	_, name := splitLocation("/" + location)
	return cmp.Or(l.Packages[location].Name, name)
}

// find returns the location of a dependency of the package at from, as Node finds it.
func (l npmLock) find(from, name string) (string, bool) {
	for from = "/" + from; ; from, _ = splitLocation(from) {
		location := strings.TrimLeft(from+"/node_modules/"+name, "/")
		if _, found := l.Packages[location]; found || from == "" {
			return location, found
		}
	}
}

// missingOptional returns the optional dependencies that are not in the tree. npm drops one without a word if it
// is too new, and it may be the package's own binary.
func (l npmLock) missingOptional() (names []string) {
	for location, entry := range l.Packages {
		for name, spec := range entry.Optional {
			if _, found := l.find(location, name); !found && !entry.InBundle {
				names = append(names, registryName(name, spec))
			}
		}
	}
	return names
}

// keep copies an entry, with the ones that hold it and the ones that it leaves no choice about.
func (l npmLock) keep(location string, kept map[string]json.RawMessage) {
	if location == "" || kept[location] != nil {
		return
	}
	kept[location] = l.raw[location]
	parent, _ := splitLocation("/" + location)
	l.keep(strings.TrimPrefix(parent, "/"), kept)
	for name, spec := range l.Packages[location].all() {
		if below, found := l.find(location, name); found && (l.Packages[below].InBundle || spec == l.Packages[below].Version) {
			l.keep(below, kept)
		}
	}
}

// newestNPM returns the release that a launch would take with no cool-down. It may be empty if none is too new.
func (s *Supplier) newestNPM(ctx context.Context, scratch string, launch lockfile.Launch, release npmRelease) string {
	if tagged := release.Tags[cmp.Or(launch.Spec, "latest")]; tagged != "" || launch.Exact() {
		return tagged
	}
	tooNew := func(version string) bool { return semver.IsValid("v"+version) && s.tooNew(release.published(version)) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(release.Time)), tooNew) {
		return ""
	}
	// Only npm knows what its ranges mean.
	versions, _ := npmView[string](ctx, s, scratch, launch.String(), "version")
	if len(versions) == 0 {
		return ""
	}
	if latest := release.Tags["latest"]; slices.Contains(versions, latest) {
		return latest
	}
	return slices.MaxFunc(versions, func(a, b string) int { return semver.Compare("v"+a, "v"+b) })
}
