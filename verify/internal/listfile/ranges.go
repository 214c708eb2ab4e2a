package listfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/Masterminds/semver/v3"

	"github.com/trustgate/trustgate/verify/internal/match"
)

var (
	versionLiteral = regexp.MustCompile(`([0-9xX*]+)(?:\.([0-9xX*]+))?(?:\.([0-9xX*]+))?(?:-([0-9A-Za-z.-]+))?`)
	longNumber     = regexp.MustCompile(`[0-9]{19}`)
	// !=1.2.x-beta takes a point out of every patch release, so it is no finite union of intervals.
	notEqualPartialPrerelease = regexp.MustCompile(`!=\s*v?(?:[0-9]+(?:\.[0-9]+)?|[0-9.]*[xX*][0-9.xX*]*)-`)
)

// IsRange reports whether an entry's versions may be this text.
func IsRange(text string) bool {
	_, err := compileRange(text, false)
	return err == nil
}

// compileRange turns a Masterminds/semver constraint into boundaries.
//
// A constraint's answer can change only at a version that it names, or at the edges of the major, minor
// and patch series of one. So the library is asked about one release and one prerelease between each pair.
func compileRange(text string, allPrereleases bool) (*match.Range, error) {
	constraint, err := semver.NewConstraint(text)
	switch {
	case err != nil:
		return nil, errors.New(`it is not a range such as ">=2.4.0 <3" or "^1.2 || 2.0.1"; for any other version, write package = "...@VERSION"`)
	case longNumber.MatchString(text):
		return nil, errors.New("a number in it has more than 18 digits")
	case notEqualPartialPrerelease.MatchString(text):
		return nil, errors.New("a prerelease after != needs all three numbers")
	}
	constraint.IncludePrerelease = allPrereleases
	cuts := cutPoints(text)
	compiled := &match.Range{}
	for i, cut := range cuts {
		release, prerelease := semver.New(cut.Major(), cut.Minor(), cut.Patch(), "", ""), cut
		if cut.Prerelease() == "" {
			prerelease = successor(cut)
		}
		for _, kind := range []struct {
			sample *semver.Version
			bounds *[]string
		}{{release, &compiled.Releases}, {prerelease, &compiled.Prereleases}} {
			if i+1 < len(cuts) && !kind.sample.LessThan(cuts[i+1]) {
				continue // the interval holds no version of this kind
			}
			if inside := len(*kind.bounds)%2 == 1; constraint.Check(kind.sample) != inside {
				*kind.bounds = append(*kind.bounds, kind.sample.String())
			}
		}
	}
	if len(compiled.Releases)+len(compiled.Prereleases) == 0 {
		return nil, errors.New(`no version is in it; alternatives are joined by "||"`)
	}
	return compiled, nil
}

// cutPoints returns, in order, each version at which the constraint's answer could change.
func cutPoints(text string) []*semver.Version {
	cuts := []*semver.Version{semver.New(0, 0, 0, "0", "")}
	for _, match := range versionLiteral.FindAllStringSubmatch(text, -1) {
		var n [3]uint64
		for i := range n {
			value, err := strconv.ParseUint(match[i+1], 10, 64)
			if err != nil {
				break // a wildcard or a missing number, and all after it, count as 0
			}
			n[i] = value
		}
		named := semver.New(n[0], n[1], n[2], match[4], "")
		cuts = append(cuts, named, successor(named))
		for _, edge := range [][3]uint64{{n[0], 0, 0}, {n[0], n[1], 0}, n, {n[0], n[1], n[2] + 1}, {n[0], n[1] + 1, 0}, {n[0] + 1, 0, 0}} {
			cuts = append(cuts, semver.New(edge[0], edge[1], edge[2], "0", ""))
		}
	}
	slices.SortFunc(cuts, (*semver.Version).Compare)
	return slices.CompactFunc(cuts, (*semver.Version).Equal)
}

// successor is the lowest version above v.
func successor(v *semver.Version) *semver.Version {
	if v.Prerelease() == "" {
		return semver.New(v.Major(), v.Minor(), v.Patch()+1, "0", "")
	}
	return semver.New(v.Major(), v.Minor(), v.Patch(), v.Prerelease()+".0", "")
}
