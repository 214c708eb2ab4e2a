package allowlist

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
	"github.com/trustgate/trustgate/verify/internal/publishers"
)

// denial is a deny entry that may match a subject.
type denial struct {
	entry liststore.Entry
	// detail says what matched, and packageURL is set if that is a package.
	detail, packageURL string
	// certain is set for a package that surely is the denied one.
	certain bool
}

// because puts words before the detail. A nil denial stays nil.
func (d *denial) because(words string) *denial {
	if d != nil {
		d.detail = words + " " + d.detail
	}
	return d
}

// denies finds a deny entry that may match, or nil. What cannot be told apart from a denied thing is denied.
func (x *matcher) denies(s Subject) *denial {
	if x.Denies == 0 {
		return nil
	}
	for _, search := range []func(Subject) *denial{x.deniesPackages, x.deniesURLs, x.deniesSettings} {
		if d := search(s); d != nil {
			return d
		}
	}
	return x.deniesDigest(append(s.digests(), s.FileDigests...))
}

func (x *matcher) deniesDigest(digests []string) *denial {
	for _, digest := range digests {
		for _, entry := range x.find(liststore.DigestKey(digest)) {
			if entry.Deny {
				return &denial{entry: entry}
			}
		}
	}
	return nil
}

// unchecked names a launch whose dependencies are unknown, if the list could deny one of them.
func (x *matcher) unchecked(s Subject) string {
	for _, launch := range s.Launches {
		if launch.Pin != nil || launch.OwnCopy || launch.Indirect || x.Mode == liststore.Audit {
			continue
		}
		for _, ecosystem := range []lockfile.Ecosystem{launch.Ecosystem, launch.Installer, launch.Tool().Ecosystem} {
			if ecosystem != "" && len(x.inForce(x.TreeDenies(packageType(ecosystem)))) > 0 {
				return launch.String()
			}
		}
	}
	return ""
}

func (x *matcher) deniesPackages(s Subject) *denial {
	guess := s.Unparsed != ""
	for _, launch := range s.Launches {
		guess = guess || launch.Name == "" || launch.Unpinnable != ""
		if d := x.deniesPackage(launch.release(), launch.Publisher, match.Maybe); d != nil {
			if launch.Indirect {
				d.detail = strings.Replace(d.detail, howToResolve, " (name an exact version where it is launched)", 1)
			}
			return d
		}
		for _, member := range append(launch.companions(), x.deniedDependencies(launch.Pin)...) {
			if d := x.deniesPackage(member, nil, match.Maybe); d != nil {
				return d.because(launch.String() + " depends on")
			}
		}
	}
	if guess {
		for _, p := range s.guessedPackages() {
			if d := x.deniesPackage(p, nil, match.Maybe); d != nil {
				return d.because("it names")
			}
		}
	}
	// The version of an installed copy is never resolved, so only a deny of the whole package applies.
	for _, p := range s.installedPackages() {
		if d := x.deniesPackage(p, nil, match.Yes); d != nil {
			return d.because("it runs the installed")
		}
	}
	return nil
}

// deniedDependencies searches a pin's tree once, however many agents launch it.
func (x *matcher) deniedDependencies(pin *lockfile.Pin) []match.Package {
	search := treeSearch{pin, x.withoutExceptions}
	denied, searched := x.searched[search]
	if !searched {
		denied = slices.DeleteFunc(dependencies(pin), func(p match.Package) bool { return x.deniesPackage(p, nil, match.Maybe) == nil })
		x.searched[search] = denied
	}
	return denied
}

// deniesPackage takes as a match a yes, and a maybe if that is enough.
func (x *matcher) deniesPackage(p match.Package, publisher func() lockfile.Publisher, enough match.Answer) *denial {
	if p.Name == "" {
		return nil
	}
	found := func(entry liststore.Entry, doubt string) *denial {
		return &denial{entry, p.String() + doubt, packageURL(p), doubt == "" && entry.Identity == ""}
	}
	for _, name := range p.CoveringNames() {
		for _, entry := range x.find(liststore.PackageKey(p.Type, name)) {
			if !entry.Deny || coversPublisher(entry, publisher) == match.No {
				continue
			}
			switch covers := entry.CoversVersion(p); {
			case covers == match.Yes:
				return found(entry, "")
			case covers == enough && p.Version == "" && len(p.Digests) == 0:
				return found(entry, ", whose version is unresolved"+howToResolve)
			case covers == enough:
				return found(entry, ", whose version cannot be told apart from the denied ones")
			}
		}
	}
	if d := x.deniesDigest(p.Digests); d != nil {
		return found(d.entry, "")
	}
	return nil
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

func (x *matcher) deniesURLs(s Subject) *denial {
	urls := match.MentionedURLs(s.Unparsed)
	if s.URL != "" {
		if _, readable := match.ParseAddress(s.URL); !readable {
			for _, entry := range x.inForce(x.Scan(liststore.URLPrefix)) {
				if entry.Deny {
					return &denial{entry: entry, detail: "its URL has no plain host, so it could reach a denied one"}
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
		for _, entry := range x.find(liststore.URLKey(got.Host)) {
			if denied, _ := match.ParseAddress(entry.Name); entry.Deny && got.PossiblyWithin(denied) {
				return &denial{entry: entry}
			}
		}
	}
	return nil
}

func (x *matcher) deniesSettings(s Subject) *denial {
	for _, setting := range s.Settings {
		keys := []string{dotted(setting.Key)}
		// A profile, agent or mode repeats the top-level keys.
		if len(setting.Key) > 2 && slices.Contains([]string{"profiles", "agent", "mode"}, setting.Key[0]) {
			keys = append(keys, dotted(setting.Key[2:]))
		}
		for _, key := range keys {
			for _, entry := range x.settingEntries(setting.Agent, key) {
				if entry.Deny && (entry.Value == nil || mayEqual(setting.Value, *entry.Value)) {
					return &denial{entry: entry}
				}
			}
		}
	}
	return nil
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
		entries = append(entries, x.find(liststore.SettingKey(agent, key[:end]))...)
	}
	return entries
}
