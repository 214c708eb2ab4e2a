package match

import (
	"strings"

	"golang.org/x/mod/semver"
)

// Range is a set of semantic versions, as ascending boundaries at which membership flips, starting outside.
// The companion compiles it, so that deciding needs no range parser.
type Range struct {
	Releases, Prereleases []string
}

// Contains reports whether the range holds a full semantic version, written without a v.
func (r Range) Contains(version string) bool {
	bounds := r.Releases
	if semver.Prerelease("v"+version) != "" {
		bounds = r.Prereleases
	}
	inside := false
	for _, bound := range bounds {
		if semver.Compare("v"+bound, "v"+version) > 0 {
			break
		}
		inside = !inside
	}
	return inside
}

// Semantic returns the package's version as a full semantic version, if it can be placed in a range.
func (p Package) Semantic() (string, bool) {
	version, _, _ := strings.Cut(strings.TrimPrefix(p.Version, "v"), "+")
	release, prerelease, _ := strings.Cut(version, "-")
	numbers := strings.Split(release, ".")
	switch {
	case p.Type == PyPI:
		canonical, _ := canonicalPEP440(p.Version)
		version = canonical + strings.Repeat(".0", max(2-strings.Count(canonical, "."), 0))
		if strings.Trim(version, "0123456789.") != "" {
			return "", false
		}
	case len(numbers) != 3:
		return "", false // 1 and 1.2 float
	case p.Type == Docker && prerelease != "":
		return "", false // 1.2.3-alpine is a variant of 1.2.3, not a step towards it
	case p.Type == Go && isPseudoVersion(prerelease):
		return "", false // it names a commit, which could hold any release
	}
	if !semver.IsValid("v" + version) {
		return "", false
	}
	return version, true
}

func isPseudoVersion(prerelease string) bool {
	stamp, commit, _ := strings.Cut(prerelease[strings.LastIndexByte(prerelease, '.')+1:], "-")
	return len(stamp) == 14 && IsDigits(stamp) && IsHex(commit)
}

// ExactVersion returns the one spelling of a version that names a single release.
func (p Package) ExactVersion() (string, bool) {
	if p.Type == PyPI {
		return canonicalPEP440(p.Version)
	}
	return p.Semantic()
}

// canonicalPEP440 gives equal Python versions one spelling: 1.0-RC.01 and 1.0.0rc1 are both 1rc1.
func canonicalPEP440(version string) (string, bool) {
	rest, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(version), "v"), "+")
	number := func() string {
		digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		rest = rest[len(digits):]
		if digits = strings.TrimLeft(digits, "0"); digits == "" {
			return "0"
		}
		return digits
	}
	digitAfter := func(mark string) bool {
		if len(rest) > len(mark) && strings.HasPrefix(rest, mark) && IsDigits(rest[len(mark):len(mark)+1]) {
			rest = rest[len(mark):]
			return true
		}
		return false
	}
	// suffix consumes one of the spellings with its number, and writes it as name.
	suffix := func(name string, spellings ...string) string {
		trimmed := strings.TrimLeft(rest, "-._")
		for _, spelling := range spellings {
			if after, found := strings.CutPrefix(trimmed, spelling); found {
				rest = strings.TrimLeft(after, "-._")
				return name + number()
			}
		}
		return ""
	}
	if !digitAfter("") {
		return "", false
	}
	epoch, release := "", []string{number()}
	if digitAfter("!") {
		if release[0] != "0" {
			epoch = release[0] + "!"
		}
		release[0] = number()
	}
	for digitAfter(".") {
		release = append(release, number())
	}
	for len(release) > 1 && release[len(release)-1] == "0" {
		release = release[:len(release)-1]
	}
	canonical := epoch + strings.Join(release, ".")
	canonical += suffix("a", "alpha", "a") + suffix("b", "beta", "b") + suffix("rc", "preview", "pre", "rc", "c")
	if digitAfter("-") {
		canonical += ".post" + number()
	}
	canonical += suffix(".post", "post", "rev", "r") + suffix(".dev", "dev")
	if rest != "" {
		return "", false
	}
	return canonical, true
}

// Answer is what is known about a match. A deny needs only maybe; an allow needs yes.
type Answer int

// The answers.
const (
	Maybe Answer = iota
	No
	Yes
)

// Certain is Yes or No.
func Certain(match bool) Answer {
	if match {
		return Yes
	}
	return No
}
