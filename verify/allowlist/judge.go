package allowlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/publishers"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// Outcome is what one list says about a subject. The values are part of the JSON output.
type Outcome string

// The outcomes.
const (
	Denied      Outcome = "denied"
	Audited     Outcome = "audited" // denied or unlisted, by a list that only reports
	Preapproved Outcome = "preapproved"
	Listed      Outcome = "listed"
	Unlisted    Outcome = "unlisted" // not mentioned, which this list does not mind
)

const howToResolve = " (pin it with `trust review` or `trust lock`)"

// Finding is one list's answer. Its text is not escaped.
type Finding struct {
	List    string  `json:"list"`
	Outcome Outcome `json:"outcome"`
	// Entry is empty when the subject is in no entry.
	Entry string `json:"entry,omitempty"`
	// Detail says what matched, why nothing did, or why a pre-approval does not apply.
	Detail  string `json:"detail,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Contact string `json:"contact,omitempty"`
}

func (f Finding) String() string {
	text := map[Outcome]string{
		Denied: "denied by allowlist %q", Audited: "reported by allowlist %q, which only audits",
		Preapproved: "pre-approved by allowlist %q", Listed: "listed in allowlist %q", Unlisted: "not mentioned in allowlist %q",
	}[f.Outcome]
	text = fmt.Sprintf(text, f.List)
	for _, part := range [][2]string{{", ", f.Entry}, {": ", f.Detail}, {"; reason: ", f.Reason}, {"; contact: ", f.Contact}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

// Verdict holds one finding for each list.
type Verdict []Finding

// First returns the first finding with this outcome.
func (v Verdict) First(outcome Outcome) (Finding, bool) {
	i := slices.IndexFunc(v, func(f Finding) bool { return f.Outcome == outcome })
	if i < 0 {
		return Finding{}, false
	}
	return v[i], true
}

// Has reports whether any list gave this outcome.
func (v Verdict) Has(outcome Outcome) bool {
	_, found := v.First(outcome)
	return found
}

// Judge asks every list. Each answers by itself, so no list can lift what another denies.
func (ls Lists) Judge(s Subject, now time.Time) Verdict {
	verdict := make(Verdict, 0, len(ls))
	for _, list := range ls {
		finding := list.current.judge(s, now)
		if list.ahead != nil && finding.Outcome != Denied {
			if later := list.ahead.judge(s, now); later.Outcome == Denied || finding.Outcome == Preapproved {
				finding = later
			}
		}
		verdict = append(verdict, finding)
	}
	return verdict
}

func (x *matcher) judge(s Subject, now time.Time) Finding {
	refuse := func(entry, detail, reason string) Finding {
		finding := Finding{List: x.Name, Outcome: Denied, Entry: entry, Detail: detail, Reason: reason, Contact: x.Contact}
		if x.Mode == liststore.Audit {
			finding.Outcome = Audited
		}
		return finding
	}
	if entry, detail, found := x.denies(s); found {
		return refuse(entry.String(), detail, entry.Reason)
	}
	entries, gap := x.allows(s)
	if len(entries) == 0 {
		if x.Mode != liststore.Advise && slices.Contains(x.Covers, s.Role) {
			return refuse("", "not listed: "+gap, "")
		}
		return Finding{List: x.Name, Outcome: Unlisted}
	}
	finding := Finding{List: x.Name, Outcome: Listed, Entry: entries[0].String()}
	if s.asked {
		finding.Detail = conditions(entries[0])
		return finding
	}
	for _, entry := range entries {
		if !entry.Preapprove {
			continue
		}
		obstacle := x.obstacle(entry, s, now)
		if obstacle == "" {
			return Finding{List: x.Name, Outcome: Preapproved, Entry: entry.String()}
		}
		finding.Entry, finding.Detail = entry.String(), "not pre-approved, since "+obstacle
	}
	return finding
}

// conditions are the parts of an allow entry that only a real launch can be held against.
func conditions(e liststore.Entry) string {
	var parts []string
	if e.Identity != "" {
		parts = append(parts, "only from the verified publisher "+e.Identity)
	}
	if e.Preapprove {
		parts = append(parts, fmt.Sprintf("pre-approves the arguments %q with the variables %q", e.Args, e.Env))
	}
	return strings.Join(parts, "; ")
}

// denies finds a deny entry that may match. What cannot be told apart from a denied thing is denied.
func (x *matcher) denies(s Subject) (entry liststore.Entry, detail string, found bool) {
	if x.Denies == 0 {
		return liststore.Entry{}, "", false
	}
	for _, search := range []func(Subject) (liststore.Entry, string, bool){x.deniesPackages, x.deniesURLs, x.deniesSettings} {
		if entry, detail, found := search(s); found {
			return entry, detail, true
		}
	}
	entry, found = x.deniesDigest(append(s.digests(), s.FileDigests...))
	return entry, "", found
}

func (x *matcher) deniesDigest(digests []string) (liststore.Entry, bool) {
	for _, digest := range digests {
		for _, entry := range x.Find(liststore.DigestKey(digest)) {
			if entry.Deny {
				return entry, true
			}
		}
	}
	return liststore.Entry{}, false
}

func (x *matcher) deniesPackages(s Subject) (liststore.Entry, string, bool) {
	guess := s.Unparsed != ""
	for _, launch := range s.Launches {
		guess = guess || launch.Name == "" || launch.Unpinnable != ""
		if entry, detail, found := x.deniesPackage(launch.release(), launch.Publisher, match.Maybe); found {
			if launch.Indirect {
				detail = strings.Replace(detail, howToResolve, " (name an exact version where it is launched)", 1)
			}
			return entry, detail, true
		}
		for _, member := range append(launch.companions(), x.deniedDependencies(launch.Pin)...) {
			if entry, detail, found := x.deniesPackage(member, nil, match.Maybe); found {
				return entry, launch.String() + " depends on " + detail, true
			}
		}
	}
	if guess {
		for _, p := range s.guessedPackages() {
			if entry, detail, found := x.deniesPackage(p, nil, match.Maybe); found {
				return entry, "it names " + detail, true
			}
		}
	}
	// The version of an installed copy is never resolved, so only a deny of the whole package applies.
	for _, p := range s.installedPackages() {
		if entry, detail, found := x.deniesPackage(p, nil, match.Yes); found {
			return entry, "it runs the installed " + detail, true
		}
	}
	return liststore.Entry{}, "", false
}

// deniedDependencies searches a pin's tree once, however many agents launch it.
func (x *matcher) deniedDependencies(pin *lockfile.Pin) []match.Package {
	denied, searched := x.searched[pin]
	if pin == nil || searched {
		return denied
	}
	root, _ := pin.Root()
	for _, m := range pin.Packages {
		// A Go module with no digest of its own is never downloaded.
		if m.Name == root.Name && m.Version == root.Version && m.Path == "" || m.GoMod != "" && len(m.Digests) == 0 {
			continue
		}
		member := match.Package{packageType(pin.PackageEcosystem()), m.Name, m.Version, m.Digests}
		if _, _, found := x.deniesPackage(member, nil, match.Maybe); found {
			denied = append(denied, member)
		}
	}
	x.searched[pin] = denied
	return denied
}

// deniesPackage takes as a match a yes, and a maybe if that is enough.
func (x *matcher) deniesPackage(p match.Package, publisher func() lockfile.Publisher, enough match.Answer) (liststore.Entry, string, bool) {
	if p.Name == "" {
		return liststore.Entry{}, "", false
	}
	for _, name := range p.CoveringNames() {
		for _, entry := range x.Find(liststore.PackageKey(p.Type, name)) {
			if !entry.Deny || coversPublisher(entry, publisher) == match.No {
				continue
			}
			switch covers := entry.CoversVersion(p); {
			case covers == match.Yes:
				return entry, p.String(), true
			case covers == enough && p.Version == "" && len(p.Digests) == 0:
				return entry, p.String() + ", whose version is unresolved" + howToResolve, true
			case covers == enough:
				return entry, p.String() + ", whose version cannot be told apart from the denied ones", true
			}
		}
	}
	entry, found := x.deniesDigest(p.Digests)
	return entry, p.String(), found
}

func coversPublisher(e liststore.Entry, verified func() lockfile.Publisher) match.Answer {
	if e.Identity == "" {
		return match.Yes
	}
	if verified == nil {
		return match.Maybe
	}
	publisher := verified()
	if publisher.Identity == "" {
		return match.Maybe
	}
	return match.Certain(publishers.Matches(publisher, e.Identity, e.Issuer))
}

func (x *matcher) deniesURLs(s Subject) (liststore.Entry, string, bool) {
	urls := match.MentionedURLs(s.Unparsed)
	if s.URL != "" {
		if _, readable := match.ParseAddress(s.URL); !readable {
			for _, entry := range x.Scan(liststore.URLPrefix) {
				if entry.Deny {
					return entry, "its URL has no plain host, so it could reach a denied one", true
				}
			}
		}
		urls = append(urls, s.URL, match.WithDefaults(s.URL))
	}
	for _, arg := range s.Command {
		urls = append(urls, match.MentionedURLs(match.WithDefaults(arg))...)
	}
	for _, setting := range s.Settings {
		urls = append(urls, match.MentionedURLs(match.WithDefaults(setting.Value))...)
	}
	// What was taken for a password and redacted may have been a port, as in https://host:443\@decoy.
	for _, url := range urls {
		if before, _, found := strings.Cut(url, ":<"); found {
			urls = append(urls, before+":$PORT/$PATH")
		}
	}
	for _, url := range urls {
		got, ok := match.ParseAddress(url)
		if !ok {
			continue
		}
		for _, entry := range x.Find(liststore.URLKey(got.Host)) {
			if denied, _ := match.ParseAddress(entry.Name); entry.Deny && got.PossiblyWithin(denied) {
				return entry, "", true
			}
		}
	}
	return liststore.Entry{}, "", false
}

func (x *matcher) deniesSettings(s Subject) (liststore.Entry, string, bool) {
	for _, setting := range s.Settings {
		keys := []string{dotted(setting.Key)}
		// A profile, agent or mode repeats the top-level keys.
		if len(setting.Key) > 2 && slices.Contains([]string{"profiles", "agent", "mode"}, setting.Key[0]) {
			keys = append(keys, dotted(setting.Key[2:]))
		}
		for _, key := range keys {
			for _, entry := range x.settingEntries(setting.Agent, key) {
				if entry.Deny && (entry.Value == nil || mayEqual(setting.Value, *entry.Value)) {
					return entry, "", true
				}
			}
		}
	}
	return liststore.Entry{}, "", false
}

// mayEqual reports whether a setting's value is the denied one, or is filled in later and so could be.
func mayEqual(value, denied string) bool {
	return strings.EqualFold(strings.TrimSpace(value), denied) || strings.HasSuffix(value, "}") &&
		(strings.HasPrefix(value, "${") || strings.HasPrefix(value, "{env:") || strings.HasPrefix(value, "{file:"))
}

// settingEntries returns the entries for a key and for each key above it.
func (x *matcher) settingEntries(agent, key string) []liststore.Entry {
	var entries []liststore.Entry
	for end := len(key); end > 0; end = strings.LastIndexByte(key[:end], '.') {
		entries = append(entries, x.Find(liststore.SettingKey(agent, key[:end]))...)
	}
	return entries
}

// allows returns the allow entries that surely match, or else says what is not listed.
func (x *matcher) allows(s Subject) (entries []liststore.Entry, gap string) {
	var byDigest []liststore.Entry
	for _, digest := range s.digests() {
		byDigest = append(byDigest, slices.DeleteFunc(x.Find(liststore.DigestKey(digest)), func(e liststore.Entry) bool { return e.Deny })...)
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
		matching := slices.DeleteFunc(x.Find(liststore.URLKey(got.Host)), func(e liststore.Entry) bool {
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

// allowsSettings needs an entry for every value, and pre-approves only if each of them does.
func (x *matcher) allowsSettings(settings []Setting) []liststore.Entry {
	var chosen []liststore.Entry
	for _, setting := range settings {
		matching := slices.DeleteFunc(x.Find(liststore.SettingKey(setting.Agent, dotted(setting.Key))), func(e liststore.Entry) bool {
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
func (x *matcher) obstacle(entry liststore.Entry, s Subject, now time.Time) string {
	switch {
	case x.Mode == liststore.Audit:
		return "the list only audits"
	case x.Expired(now):
		return "the list has expired"
	case slices.ContainsFunc(s.Launches, func(l Launch) bool { return !l.Exact() }):
		return "it does not name an exact version"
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
