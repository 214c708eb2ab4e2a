package resolve

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxExemptions bounds how often a tree is resolved again for a package that has no older release.
const maxExemptions = 8

// tooNew reports whether a release of this date has not waited out the cool-down. An unknown date is not too new.
func (s *Supplier) tooNew(published time.Time) bool {
	return s.MinAge > 0 && published.After(s.cutoff())
}

func (s *Supplier) cutoff() time.Time { return time.Now().Add(-s.MinAge).UTC() }

func (d *draft) passOver(version string, published time.Time) {
	d.notes = append(d.notes, fmt.Sprintf("passes over %s, published on %s, until it is older than min_release_age",
		version, published.UTC().Format(time.DateOnly)))
}

// warn names some dependencies. The package itself is left out, since its own date is in the pin.
func (d *draft) warn(what string, names []string) {
	const shown = 5
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))),
		func(name string) bool { return name == d.Name })
	if len(names) > shown+1 {
		names = append(names[:shown], fmt.Sprintf("%d others", len(names)-shown))
	}
	if len(names) > 0 {
		d.notes = append(d.notes, what+": "+strings.Join(names, ", "))
	}
}

const (
	newDependencies     = "has dependencies that are newer than min_release_age, since no older release fits"
	undatedDependencies = "has dependencies whose publish date is unknown"
	noOlderTree         = "its dependencies may be newer than min_release_age, since no older tree fits"
)
