package match

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Compare orders two versions of a type of package as its registry does. It reports false if either is no version.
func Compare(kind, a, b string) (order int, ok bool) {
	if kind == PyPI {
		first, firstOK := pep440Key(a)
		second, secondOK := pep440Key(b)
		return slices.Compare(first, second), firstOK && secondOK
	}
	a, b = "v"+strings.TrimPrefix(a, "v"), "v"+strings.TrimPrefix(b, "v")
	return semver.Compare(a, b), semver.IsValid(a) && semver.IsValid(b)
}

// pep440Key returns numbers that sort as the Python version does: 1.dev1 < 1a1.dev1 < 1a1 < 1rc1 < 1 < 1.post1 < 1.0.1.
func pep440Key(version string) (key []int64, ok bool) {
	rest, ok := canonicalPEP440(version)
	number := func(digits string) int64 {
		n, err := strconv.ParseInt(digits, 10, 64)
		ok = ok && err == nil
		return n
	}
	suffix := func(mark string, absent int64) (int64, bool) {
		before, digits, found := strings.Cut(rest, mark)
		if rest = before; !found {
			return absent, false
		}
		return number(digits), true
	}
	dev, isDev := suffix(".dev", math.MaxInt64)
	post, isPost := suffix(".post", -1)
	const final = 3
	phase, step := int64(final), int64(0)
	if isDev && !isPost {
		phase = -1
	}
	for i, mark := range []string{"a", "b", "rc"} {
		if n, found := suffix(mark, 0); found {
			phase, step = int64(i), n
		}
	}
	epoch := ""
	if before, after, found := strings.Cut(rest, "!"); found {
		epoch, rest = before, after
	}
	key = []int64{number(cmp.Or(epoch, "0"))}
	for part := range strings.SplitSeq(rest, ".") {
		key = append(key, number(part))
	}
	// The release has no trailing zeros, so the shorter of two that start alike is the lower.
	return append(key, -1, phase, step, post, dev), ok
}
