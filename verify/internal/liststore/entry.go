// Package liststore keeps subscriptions, and the verified lists that belong to them. A subscription is the
// JSON form of [Subscription], in NAME.json.
//
// A list is cached as an index, so that a decision decodes only the entries that concern it:
//
//	trustgate allowlist index SCHEMA    the list's, so that a reader never overlooks what a later schema adds
//	HEADER as JSON
//	KEY <tab> FIELD <tab> FIELD...      one line for each entry, sorted by key
//
// A field is a letter and its value, with %, tab and newline percent-encoded. The field &N stands for the
// fields of the line with the key &N, which many entries share. The subscription holds the index's
// SHA-256, which is checked on every load, so the index's size is what a list costs.
package liststore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// The prefixes of the keys that are not packages.
const (
	URLPrefix     = "url/"
	DigestPrefix  = "digest/"
	SettingPrefix = "setting/"
)

// The modes.
const (
	Audit   = "audit"
	Advise  = "advise"
	Enforce = "enforce"
)

// Header is what a list says about itself.
type Header struct {
	Name    string    `json:"name"`
	Serial  int64     `json:"serial"`
	Expires time.Time `json:"expires"`
	Mode    string    `json:"mode"`
	Covers  []string  `json:"covers"`
	Contact string    `json:"contact"`
	Allows  int       `json:"allows"`
	Denies  int       `json:"denies"`
	// MaxAgeSeconds is how long a sync vouches for the list. Zero means no limit.
	MaxAgeSeconds int64 `json:"maxAgeSeconds,omitempty"`
	// Require holds Pinned, Confined or both.
	Require []string `json:"require,omitempty"`
}

// What a list can require of an approval.
const (
	Pinned   = "pinned"
	Confined = "confined"
)

// MaxAge is MaxAgeSeconds as a duration.
func (h Header) MaxAge() time.Duration { return time.Duration(h.MaxAgeSeconds) * time.Second }

func (h Header) String() string {
	return fmt.Sprintf("allowlist %q (serial %d, %s, %d allow and %d deny entries, expires %s)",
		h.Name, h.Serial, h.Mode, h.Allows, h.Denies, h.Expires.UTC().Format(time.DateOnly))
}

// Expired reports whether the list has lapsed at the given time.
func (h Header) Expired(now time.Time) bool { return inputs.Reached(now, h.Expires) }

// Entry is a compiled entry.
type Entry struct {
	Key  string
	Deny bool
	// Number counts from 1 among the allows, or among the denies.
	Number int
	// Name is a package's name, a URL or a setting, where the key does not spell it.
	Name string
	// Version is one exact version, Content a commit or image digest, and Versions the source of Range.
	Version, Content, Versions string
	Range                      *match.Range
	Identity, Issuer           string
	Value                      *string
	Preapprove                 bool
	Args, Env                  []string
	Reason                     string
	// Groups, if there are any, are the only ones that the entry is for. It ends at Expires, unless that is zero.
	Groups  []string
	Expires time.Time
	// Except frees some machines from a deny, or is nil.
	Except *Exception
	// Grants bound what a confined item may be granted, or is nil.
	Grants *Grants
}

// Exception holds for the machines in Groups, or for all if there are none. It ends at Until, unless that is zero.
type Exception struct {
	Groups []string  `json:"groups,omitempty"`
	Until  time.Time `json:"until,omitzero"`
}

// Grants are what a confined item may use: paths to Read and to Write, Hosts to reach, and variables in Env.
type Grants struct {
	Read  []string `json:"read,omitempty" toml:"read"`
	Write []string `json:"write,omitempty" toml:"write"`
	Hosts []string `json:"hosts,omitempty" toml:"hosts"`
	Env   []string `json:"env,omitempty" toml:"env"`
}

func holdsFor(wanted []string, end time.Time, groups []string, now time.Time) bool {
	inGroup := len(wanted) == 0 || slices.ContainsFunc(wanted, func(group string) bool { return slices.Contains(groups, group) })
	return inGroup && (end.IsZero() || !inputs.Reached(now, end))
}

// Applies reports whether the entry is for a machine in these groups, at this time.
func (e Entry) Applies(groups []string, now time.Time) bool {
	return holdsFor(e.Groups, e.Expires, groups, now)
}

// Excepts reports whether the entry's exception holds for a machine in these groups, at this time.
func (e Entry) Excepts(groups []string, now time.Time) bool {
	return e.Except != nil && holdsFor(e.Except.Groups, e.Except.Until, groups, now)
}

// String names the entry as its author would look for it.
func (e Entry) String() string {
	verb := "allow"
	if e.Deny {
		verb = "deny"
	}
	kind, name, _ := strings.Cut(e.Key, "/")
	if e.Name != "" {
		name = e.Name
	}
	switch kind + "/" {
	case URLPrefix, DigestPrefix:
	case SettingPrefix:
		if e.Value != nil {
			name += " = " + *e.Value
		}
	default:
		name = strings.TrimSpace(match.Package{Type: kind, Name: name, Version: e.Version + e.Content}.String() + " " + e.Versions)
	}
	return fmt.Sprintf("%s entry %d (%s)", verb, e.Number, name)
}

// DigestKey is the index key of a digest.
func DigestKey(digest string) string {
	if len(digest) > 7 && strings.EqualFold(digest[:7], "sha256:") {
		digest = strings.ToLower(digest)
	}
	return DigestPrefix + digest
}

// SettingKey is the index key of a setting.
func SettingKey(agent, key string) string { return SettingPrefix + strings.ToLower(agent+":"+key) }

// CoversVersion tells whether the entry's version, digest or range takes in the package.
func (e Entry) CoversVersion(p match.Package) match.Answer {
	switch {
	case e.Content != "":
		if len(p.Digests) == 0 {
			return match.Maybe
		}
		return match.Certain(slices.ContainsFunc(p.Digests, func(d string) bool { return strings.EqualFold(d, e.Content) }))
	case e.Version != "":
		if e.Version == p.Version {
			return match.Yes
		}
		want, wantOK := match.Package{Type: p.Type, Version: e.Version}.ExactVersion()
		got, gotOK := p.ExactVersion()
		if !wantOK || !gotOK {
			return match.Maybe
		}
		return match.Certain(want == got)
	case e.Range != nil:
		version, ok := p.Semantic()
		if !ok {
			return match.Maybe
		}
		return match.Certain(e.Range.Contains(version))
	}
	return match.Yes
}

// PackageKey is the index key of a normal name.
func PackageKey(kind, name string) string { return kind + "/" + strings.ToLower(name) }

// URLKey is the index key of a host.
func URLKey(host string) string { return URLPrefix + host }
