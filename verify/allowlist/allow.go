package allowlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// allows returns the allow entries that surely match, or else says what is not listed.
func (x *matcher) allows(s Subject) (entries []liststore.Entry, gap string) {
	var byDigest []liststore.Entry
	for _, digest := range s.digests() {
		byDigest = append(byDigest, slices.DeleteFunc(x.find(liststore.DigestKey(digest)), func(e liststore.Entry) bool { return e.Deny })...)
	}
	if s.Role == "" && len(s.Command) == 0 && len(s.Launches) == 0 {
		return append(byDigest, x.allowsSettings(s.Settings)...), ""
	}
	if why := s.NeedsDigest(); why != "" {
		return byDigest, why + ", so only its digest " + s.Digest + " can list it"
	}
	for _, launch := range s.Launches {
		for i, p := range append([]match.Package{launch.release()}, launch.companions()...) {
			publisher := launch.Publisher
			if i > 0 {
				publisher = nil
			}
			matching, gap := x.allowsPackage(p, publisher, s.asked)
			if len(matching) == 0 {
				return byDigest, gap
			}
			entries = append(entries, matching...)
		}
	}
	if s.URL != "" {
		got, _ := match.ParseAddress(s.URL)
		matching := slices.DeleteFunc(x.find(liststore.URLKey(got.Host)), func(e liststore.Entry) bool {
			allowed, _ := match.ParseAddress(e.Name)
			return e.Deny || !got.SurelyWithin(allowed)
		})
		if len(matching) == 0 {
			return byDigest, "no entry covers its URL"
		}
		entries = append(entries, matching...)
	}
	return append(entries, byDigest...), ""
}

func (x *matcher) allowsPackage(p match.Package, publisher func() lockfile.Publisher, asked bool) (entries []liststore.Entry, gap string) {
	gap = "no entry names " + p.String()
	for _, name := range p.CoveringNames() {
		key := liststore.PackageKey(p.Type, name)
		for _, entry := range x.Find(key) {
			// Two npm or Go names that differ in case are two packages.
			if entry.Deny || p.Type != match.Docker && cmp.Or(entry.Name, key[len(p.Type)+1:]) != name {
				continue
			}
			switch version, signer := entry.CoversVersion(p), coversPublisher(entry, publisher); {
			case !entry.Applies(x.groups, x.now):
				gap = x.notInForce(entry)
			case version == match.Maybe && p.Version == "" && len(p.Digests) == 0:
				gap = fmt.Sprintf("%s needs a version, and that of %s is unresolved%s", entry, p, howToResolve)
			case version != match.Yes:
				gap = fmt.Sprintf("%s is outside %s", p, entry)
			case signer == match.Maybe && !asked:
				gap = fmt.Sprintf("%s needs the publisher %s, and none is verified for %s on this machine (run `trust review` or `trust verify --provenance`)",
					entry, entry.Identity, p)
			case signer == match.No:
				gap = fmt.Sprintf("%s needs the publisher %s, and %s was published by %s", entry, entry.Identity, p, publisher().Identity)
			default:
				entries = append(entries, entry)
			}
		}
	}
	return entries, gap
}

func (x *matcher) notInForce(e liststore.Entry) string {
	if !e.Expires.IsZero() && !x.now.Before(e.Expires) {
		return fmt.Sprintf("%s expired at %s", e, e.Expires.Format(time.RFC3339))
	}
	return fmt.Sprintf("%s is only for machines in the group %s", e, strings.Join(e.Groups, " or "))
}

// allowsSettings needs an entry for every value, and pre-approves only if each of them does.
func (x *matcher) allowsSettings(settings []Setting) []liststore.Entry {
	var chosen []liststore.Entry
	for _, setting := range settings {
		matching := slices.DeleteFunc(x.find(liststore.SettingKey(setting.Agent, dotted(setting.Key))), func(e liststore.Entry) bool {
			return e.Deny || e.Name != setting.Agent+":"+dotted(setting.Key) || e.Value == nil || *e.Value != setting.Value
		})
		if len(matching) == 0 {
			return nil
		}
		entry := matching[max(slices.IndexFunc(matching, func(e liststore.Entry) bool { return e.Preapprove }), 0)]
		if len(chosen) == 0 || !entry.Preapprove {
			chosen = []liststore.Entry{entry}
		}
	}
	return chosen
}

// obstacle says why an entry that matches does not pre-approve the subject.
func (x *matcher) obstacle(entry liststore.Entry, s Subject) string {
	switch {
	case x.Mode == liststore.Audit:
		return "the list only audits"
	case x.Expired(x.now):
		return "the list has expired"
	case slices.ContainsFunc(s.Launches, func(l Launch) bool { return !l.Exact() }):
		return "it does not name an exact version"
	case entry.Grants != nil && s.Confined == nil:
		return "its entry has grants, and it is not confined"
	case s.Obstacle != "":
		return s.Obstacle
	case strings.HasPrefix(entry.Key, liststore.DigestPrefix):
		return ""
	case s.Extra != "":
		return s.Extra
	case strings.HasPrefix(entry.Key, liststore.SettingPrefix):
		return ""
	case len(s.Launches) > 1, len(s.Launches) == 1 && (s.URL != "" || len(s.Launches[0].With)+len(s.Launches[0].Extras) > 0):
		return "it fetches more than one package"
	}
	var args []string
	names := slices.Clone(s.Env)
	for _, launch := range s.Launches {
		passed, ok := passedVariables(launch.Options)
		if !ok {
			return "it gives the container further options"
		}
		args, names = launch.Args, append(names, passed...)
	}
	slices.Sort(names)
	if !slices.Equal(args, entry.Args) {
		return "its arguments are not those of the entry"
	}
	if !slices.Equal(slices.Compact(names), entry.Env) {
		return "its variable names are not those of the entry"
	}
	return ""
}
