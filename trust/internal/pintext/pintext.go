// Package pintext words pins, and the differences between them, for people.
package pintext

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/lockfile"
)

// Version is a pin's version, with a commit or an image digest shortened.
func Version(pin lockfile.Pin) string {
	length := len(pin.Version)
	switch pin.Ecosystem {
	case lockfile.Git:
		length = min(length, 12)
	case lockfile.OCI:
		length = min(length, len("sha256:")+12)
	}
	return pin.Version[:length]
}

// Summary reads like "2.4.1, published 12 days ago, 107 packages, no provenance offered".
func Summary(pin lockfile.Pin) string {
	parts := []string{Version(pin)}
	if !pin.Published.IsZero() {
		parts = append(parts, "published "+age(sincePublished(pin))+" ago")
	} else {
		parts = append(parts, "publish date unknown")
	}
	// Some Go modules only take part in version selection.
	unused := func(member lockfile.Package) bool { return len(member.Digests) == 0 && !member.Bundled }
	if packages := len(slices.DeleteFunc(slices.Clone(pin.Packages), unused)); packages > 0 {
		parts = append(parts, count(packages, "package"))
	}
	if provenance := Provenance(pin); provenance != "" {
		parts = append(parts, provenance)
	}
	return strings.Join(parts, ", ")
}

func sincePublished(pin lockfile.Pin) time.Duration {
	inputs.Spoil()
	return time.Since(pin.Published) //nolint:forbidigo // a report that tells an age is not repeated
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 2*time.Hour:
		return count(max(0, int(d/time.Minute)), "minute")
	case d < 2*day:
		return count(int(d/time.Hour), "hour")
	case d < 730*day:
		return count(int(d/day), "day")
	}
	return count(int(d/(365*day)), "year")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Warnings say what in a pin is too new, may not work, or runs code at another time than its start.
func Warnings(pin lockfile.Pin, minAge time.Duration) (warnings []string) {
	if minAge > 0 && sincePublished(pin) < minAge {
		warnings = append(warnings, tooNew+Version(pin)+" is younger than min_release_age ("+age(minAge)+
			"), so others have had little time to find harm in it")
	}
	warnings = append(warnings, scriptWarnings(pin)...)
	if pin.ProvenanceNote != "" {
		warnings = append(warnings, "its provenance could not be checked: "+pin.ProvenanceNote)
	}
	return warnings
}

// scripted returns the packages in a pin that have an install script.
func scripted(pin lockfile.Pin) (names []string) {
	for _, member := range pin.Packages {
		if member.InstallScript && !slices.Contains(names, member.Name) {
			names = append(names, member.Name)
		}
	}
	if len(names) == 0 && pin.InstallScript {
		return []string{"the repository"}
	}
	return names
}

func some(names []string) string {
	if len(names) > 4 {
		names = append(names[:3:3], count(len(names)-3, "other"))
	}
	return strings.Join(names, ", ")
}

func scriptWarnings(pin lockfile.Pin) []string {
	if !pin.InstallScript {
		return nil
	}
	if pin.Ecosystem == lockfile.Git && pin.Installer == lockfile.PyPI {
		return []string{"is built from source once approved, which runs its build script"}
	}
	return []string{"may need an install script, and a pin runs none: " + some(scripted(pin))}
}

// contents maps "name version" to digests, for the packages whose code is installed.
func contents(pin lockfile.Pin) map[[2]string][]string {
	found := map[[2]string][]string{}
	for _, member := range pin.Packages {
		if len(member.Digests) > 0 || member.Bundled {
			key := [2]string{member.Name, member.Version}
			found[key] = slices.Concat(found[key], member.Digests)
		}
	}
	return found
}

// Move says in a few words how a pin would change.
func Move(from, to lockfile.Pin) string {
	if from.Version != to.Version {
		return "moves from " + Version(from) + " to " + Version(to)
	}
	return "stays at " + Version(to) + ", with a changed dependency tree"
}

// Changes lists the packages that differ between two pins, up to a limit. Other bytes under one version
// come first, and always, since no honest release does that.
func Changes(from, to lockfile.Pin, limit int) []string {
	before, after := contents(from), contents(to)
	var swapped, moved []string
	gone, added := map[string][]string{}, map[string][]string{}
	for key, digests := range after {
		old, kept := before[key]
		if !kept {
			added[key[0]] = append(added[key[0]], key[1])
		} else if slices.ContainsFunc(digests, func(digest string) bool { return !slices.Contains(old, digest) }) {
			swapped = append(swapped, otherBytes+key[0]+" "+key[1])
		}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			gone[key[0]] = append(gone[key[0]], key[1])
		}
	}
	list := func(versions []string) string { return strings.Join(slices.Sorted(slices.Values(versions)), ", ") }
	for _, name := range slices.Sorted(maps.Keys(added)) {
		if gone[name] == nil {
			moved = slices.Insert(moved, 0, "adds "+name+" "+list(added[name]))
		} else if name != to.Name || from.Version == to.Version {
			moved = append(moved, name+" "+list(gone[name])+" -> "+list(added[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if added[name] == nil {
			moved = append(moved, "drops "+name+" "+list(gone[name]))
		}
	}
	if len(moved) > limit+1 {
		moved = append(moved[:limit], fmt.Sprintf("and %d more changes", len(moved)-limit))
	}
	slices.Sort(swapped)
	return append(swapped, moved...)
}
