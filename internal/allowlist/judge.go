package allowlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/lockfile"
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
		finding := list.Index.judge(s, now)
		if list.Ahead != nil && finding.Outcome != Denied {
			if later := list.Ahead.Index.judge(s, now); later.Outcome == Denied || finding.Outcome == Preapproved {
				finding = later
			}
		}
		verdict = append(verdict, finding)
	}
	return verdict
}

func (x *Index) judge(s Subject, now time.Time) Finding {
	refuse := func(entry, detail, reason string) Finding {
		finding := Finding{List: x.Name, Outcome: Denied, Entry: entry, Detail: detail, Reason: reason, Contact: x.Contact}
		if x.Mode == Audit {
			finding.Outcome = Audited
		}
		return finding
	}
	if entry, detail, found := x.denies(s); found {
		return refuse(entry.String(), detail, entry.Reason)
	}
	entries, gap := x.allows(s)
	if len(entries) == 0 {
		if x.Mode != Advise && slices.Contains(x.Covers, s.Role) {
			return refuse("", "not listed: "+gap, "")
		}
		return Finding{List: x.Name, Outcome: Unlisted}
	}
	finding := Finding{List: x.Name, Outcome: Listed, Entry: entries[0].String()}
	if s.asked {
		finding.Detail = entries[0].conditions()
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
func (e Entry) conditions() string {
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
func (x *Index) denies(s Subject) (entry Entry, detail string, found bool) {
	if x.Denies == 0 {
		return Entry{}, "", false
	}
	for _, search := range []func(Subject) (Entry, string, bool){x.deniesPackages, x.deniesURLs, x.deniesSettings} {
		if entry, detail, found := search(s); found {
			return entry, detail, true
		}
	}
	entry, found = x.deniesDigest(append(s.digests(), s.FileDigests...))
	return entry, "", found
}

func (x *Index) deniesDigest(digests []string) (Entry, bool) {
	for _, digest := range digests {
		for _, entry := range x.find(DigestKey(digest)) {
			if entry.Deny {
				return entry, true
			}
		}
	}
	return Entry{}, false
}

func (x *Index) deniesPackages(s Subject) (Entry, string, bool) {
	guess := s.Unparsed != ""
	for _, launch := range s.Launches {
		guess = guess || launch.Name == "" || launch.Unpinnable != ""
		if entry, detail, found := x.deniesPackage(launch.Package(), launch.Publisher, maybe); found {
			if launch.Indirect {
				detail = strings.Replace(detail, howToResolve, " (name an exact version where it is launched)", 1)
			}
			return entry, detail, true
		}
		for _, member := range append(launch.Companions(), x.deniedDependencies(launch.Pin)...) {
			if entry, detail, found := x.deniesPackage(member, nil, maybe); found {
				return entry, launch.String() + " depends on " + detail, true
			}
		}
	}
	if guess {
		for _, p := range s.guessedPackages() {
			if entry, detail, found := x.deniesPackage(p, nil, maybe); found {
				return entry, "it names " + detail, true
			}
		}
	}
	// The version of an installed copy is never resolved, so only a deny of the whole package applies.
	for _, p := range s.installedPackages() {
		if entry, detail, found := x.deniesPackage(p, nil, yes); found {
			return entry, "it runs the installed " + detail, true
		}
	}
	return Entry{}, "", false
}

// deniedDependencies searches a pin's tree once, however many agents launch it.
func (x *Index) deniedDependencies(pin *lockfile.Pin) []Package {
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
		member := Package{packageType(pin.PackageEcosystem()), m.Name, m.Version, m.Digests}
		if _, _, found := x.deniesPackage(member, nil, maybe); found {
			denied = append(denied, member)
		}
	}
	x.searched[pin] = denied
	return denied
}

// deniesPackage takes as a match a yes, and a maybe if that is enough.
func (x *Index) deniesPackage(p Package, publisher func() lockfile.Publisher, enough answer) (Entry, string, bool) {
	if p.Name == "" {
		return Entry{}, "", false
	}
	for _, name := range p.coveringNames() {
		for _, entry := range x.find(PackageKey(p.Type, name)) {
			if !entry.Deny || entry.coversPublisher(publisher) == no {
				continue
			}
			switch covers := entry.coversVersion(p); {
			case covers == yes:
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

func (e Entry) coversPublisher(verified func() lockfile.Publisher) answer {
	if e.Identity == "" {
		return yes
	}
	if verified == nil {
		return maybe
	}
	publisher := verified()
	if publisher.Identity == "" {
		return maybe
	}
	return certain(PublishedBy(publisher, e.Identity, e.Issuer))
}

func (x *Index) deniesURLs(s Subject) (Entry, string, bool) {
	urls := mentionedURLs(s.Unparsed)
	if s.URL != "" {
		if _, readable := parseAddress(s.URL); !readable {
			for _, entry := range x.scan(urlPrefix) {
				if entry.Deny {
					return entry, "its URL has no plain host, so it could reach a denied one", true
				}
			}
		}
		urls = append(urls, s.URL, withDefaults(s.URL))
	}
	for _, arg := range s.Command {
		urls = append(urls, mentionedURLs(withDefaults(arg))...)
	}
	for _, setting := range s.Settings {
		urls = append(urls, mentionedURLs(withDefaults(setting.Value))...)
	}
	// What was taken for a password and redacted may have been a port, as in https://host:443\@decoy.
	for _, url := range urls {
		if before, _, found := strings.Cut(url, ":<"); found {
			urls = append(urls, before+":$PORT/$PATH")
		}
	}
	for _, url := range urls {
		got, ok := parseAddress(url)
		if !ok {
			continue
		}
		for _, entry := range x.find(urlPrefix + got.host) {
			if denied, _ := parseAddress(entry.Name); entry.Deny && got.possiblyWithin(denied) {
				return entry, "", true
			}
		}
	}
	return Entry{}, "", false
}

func (x *Index) deniesSettings(s Subject) (Entry, string, bool) {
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
	return Entry{}, "", false
}

// mayEqual reports whether a setting's value is the denied one, or is filled in later and so could be.
func mayEqual(value, denied string) bool {
	return strings.EqualFold(strings.TrimSpace(value), denied) || strings.HasSuffix(value, "}") &&
		(strings.HasPrefix(value, "${") || strings.HasPrefix(value, "{env:") || strings.HasPrefix(value, "{file:"))
}

// settingEntries returns the entries for a key and for each key above it.
func (x *Index) settingEntries(agent, key string) []Entry {
	var entries []Entry
	for end := len(key); end > 0; end = strings.LastIndexByte(key[:end], '.') {
		entries = append(entries, x.find(SettingKey(agent, key[:end]))...)
	}
	return entries
}

// allows returns the allow entries that surely match, or else says what is not listed.
func (x *Index) allows(s Subject) (entries []Entry, gap string) {
	var byDigest []Entry
	for _, digest := range s.digests() {
		byDigest = append(byDigest, slices.DeleteFunc(x.find(DigestKey(digest)), func(e Entry) bool { return e.Deny })...)
	}
	if s.Role == "" && len(s.Command) == 0 && len(s.Launches) == 0 {
		return append(byDigest, x.allowsSettings(s.Settings)...), ""
	}
	if impurity := s.Impurity(); impurity != "" {
		return byDigest, impurity + ", so only its digest " + s.Digest + " can list it"
	}
	for _, launch := range s.Launches {
		for i, p := range append([]Package{launch.Package()}, launch.Companions()...) {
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
		got, _ := parseAddress(s.URL)
		matching := slices.DeleteFunc(x.find(urlPrefix+got.host), func(e Entry) bool {
			allowed, _ := parseAddress(e.Name)
			return e.Deny || !got.surelyWithin(allowed)
		})
		if len(matching) == 0 {
			return byDigest, "no entry covers its URL"
		}
		entries = append(entries, matching...)
	}
	return append(entries, byDigest...), ""
}

func (x *Index) allowsPackage(p Package, publisher func() lockfile.Publisher, asked bool) (entries []Entry, gap string) {
	gap = "no entry names " + p.String()
	for _, name := range p.coveringNames() {
		key := PackageKey(p.Type, name)
		for _, entry := range x.find(key) {
			// Two npm or Go names that differ in case are two packages.
			if entry.Deny || p.Type != Docker && cmp.Or(entry.Name, key[len(p.Type)+1:]) != name {
				continue
			}
			switch version, signer := entry.coversVersion(p), entry.coversPublisher(publisher); {
			case version == maybe && p.Version == "" && len(p.Digests) == 0:
				gap = fmt.Sprintf("%s needs a version, and that of %s is unresolved%s", entry, p, howToResolve)
			case version != yes:
				gap = fmt.Sprintf("%s is outside %s", p, entry)
			case signer == maybe && !asked:
				gap = fmt.Sprintf("%s needs the publisher %s, and none is verified for %s on this machine (run `trust review` or `trust verify --provenance`)",
					entry, entry.Identity, p)
			case signer == no:
				gap = fmt.Sprintf("%s needs the publisher %s, and %s was published by %s", entry, entry.Identity, p, publisher().Identity)
			default:
				entries = append(entries, entry)
			}
		}
	}
	return entries, gap
}

// allowsSettings needs an entry for every value, and pre-approves only if each of them does.
func (x *Index) allowsSettings(settings []Setting) []Entry {
	var chosen []Entry
	for _, setting := range settings {
		matching := slices.DeleteFunc(x.find(SettingKey(setting.Agent, dotted(setting.Key))), func(e Entry) bool {
			return e.Deny || e.Name != setting.Agent+":"+dotted(setting.Key) || e.Value == nil || *e.Value != setting.Value
		})
		if len(matching) == 0 {
			return nil
		}
		entry := matching[max(slices.IndexFunc(matching, func(e Entry) bool { return e.Preapprove }), 0)]
		if len(chosen) == 0 || !entry.Preapprove {
			chosen = []Entry{entry}
		}
	}
	return chosen
}

// obstacle says why an entry that matches does not pre-approve the subject.
func (x *Index) obstacle(entry Entry, s Subject, now time.Time) string {
	switch {
	case x.Mode == Audit:
		return "the list only audits"
	case x.Expired(now):
		return "the list has expired"
	case slices.ContainsFunc(s.Launches, func(l Launch) bool { return !l.Exact() }):
		return "it does not name an exact version"
	case s.Obstacle != "":
		return s.Obstacle
	case strings.HasPrefix(entry.Key, digestPrefix):
		return ""
	case s.Extra != "":
		return s.Extra
	case strings.HasPrefix(entry.Key, settingPrefix):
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
