package advisory

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/internal/match"
	"github.com/trustgate/trustgate/verify/internal/osv"
)

// Options say whose index is meant. The zero value means that of the user that the environment names.
type Options struct {
	// Internal is for this module's own commands. Other programs leave it out.
	Internal userdir.Dirs
}

func (o Options) dirs() (userdir.Dirs, error) {
	dirs, err := o.Internal.OrCurrent()
	if err != nil {
		return dirs, fault.New(fault.Settings, "%w", err)
	}
	return dirs, nil
}

// Folder is the folder in which a change can alter what the index says. It may not exist yet.
func Folder(options Options) string {
	dirs, _ := options.dirs()
	return osv.Folder(dirs)
}

// Index is the advisory data as it was at [Load]. A nil Index has no data.
type Index struct {
	dirs userdir.Dirs
	head *osv.Head
}

// Load returns the user's index, or nil if the user has never fetched one.
func Load(options Options) (*Index, error) {
	dirs, err := options.dirs()
	if err != nil {
		return nil, err
	}
	head, err := osv.ReadHead(dirs)
	if head == nil {
		return nil, err
	}
	return &Index{dirs, head}, nil
}

// Coverage describes the data for one ecosystem.
type Coverage struct {
	Ecosystem lockfile.Ecosystem `json:"ecosystem"`
	Source    string             `json:"source,omitempty"`
	// Updated is when the data was last compared with its source, and Newest the latest change in it.
	Updated time.Time `json:"updated,omitzero"`
	Newest  time.Time `json:"newest,omitzero"`
	// Records counts those in force, and Malware the malware among them.
	Records int `json:"records"`
	Malware int `json:"malware"`
}

// Covers describes the data for an ecosystem, and reports false if there is none: its packages are then not checked.
func (x *Index) Covers(ecosystem lockfile.Ecosystem) (Coverage, bool) {
	var feed osv.Feed
	if x != nil {
		feed = x.head.Feeds[string(ecosystem)]
	}
	return Coverage{ecosystem, feed.Source, feed.Updated, feed.Newest, feed.Records, feed.Malware}, !feed.Updated.IsZero()
}

// Age words the age of the data, as in "data 3 days old", or is "not checked".
func (c Coverage) Age(now time.Time) string {
	const day = 24 * time.Hour
	switch age := now.Sub(c.Updated); {
	case c.Updated.IsZero():
		return "not checked"
	case age < 2*time.Minute:
		return "data under 2 minutes old"
	case age < 2*time.Hour:
		return fmt.Sprintf("data %d minutes old", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("data %d hours old", age/time.Hour)
	default:
		return fmt.Sprintf("data %d days old", age/day)
	}
}

// Use is one launch of a package.
type Use struct {
	Launch lockfile.Launch
	// Pin gives the version and the dependencies. Without one, only what the launch names is matched.
	Pin *lockfile.Pin
	// Root is the workspace. Only a waiver needs it.
	Root string
}

// Ecosystem is that of the packages that are matched. For a git repository, those are its dependencies.
func (u Use) Ecosystem() lockfile.Ecosystem {
	switch {
	case u.Pin != nil:
		return u.Pin.PackageEcosystem()
	case u.Launch.Installer != "":
		return u.Launch.Installer
	case u.Launch.Ecosystem == "":
		return u.Launch.Tool().Ecosystem
	}
	return u.Launch.Ecosystem
}

// Match is an advisory for one package of a launch. Its text comes from the source, and is not escaped.
type Match struct {
	ID       string `json:"id"`
	Malware  bool   `json:"malware"`
	Summary  string `json:"summary,omitempty"`
	Severity string `json:"severity,omitempty"`
	// Package is the package URL of what is affected. Name and Version are its parts.
	Package string `json:"package"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Dependency is true unless it is the package that is launched.
	Dependency bool `json:"dependency,omitempty"`
	// Unresolved means that the launch has no version yet, and that only some releases are malware.
	Unresolved bool `json:"unresolved,omitempty"`
	// Digest is what a waiver binds: the package's content or, with no pin, the request.
	Digest string `json:"digest"`
	Waived bool   `json:"waived,omitempty"`
}

// Denies reports whether the launch must not run.
func (m Match) Denies() bool { return m.Malware && !m.Waived && !m.Unresolved }

func (m Match) String() string {
	text := strings.TrimSpace(m.Name + " " + m.Version)
	if m.Dependency {
		text = "the dependency " + text
	}
	switch {
	case m.Waived:
		return text + " is reported as malware in " + m.ID + ", which you waived"
	case m.Unresolved:
		return "some releases of " + text + " are malware (" + m.ID + "), and its version is not fixed"
	case m.Malware:
		return text + " is malware (" + m.ID + ")"
	}
	if text += " has advisory " + m.ID; m.Severity != "" {
		text += " (" + m.Severity + ")"
	}
	return strings.TrimSuffix(text+": "+m.Summary, ": ")
}

// Cleared reports whether an earlier Match found no malware in the pin with this ID. That spares reading its tree.
func (x *Index) Cleared(pinID string) bool {
	if x == nil || pinID == "" {
		return false
	}
	_, err := inputs.TypeOf(x.head.ClearedPath(pinID))
	return err == nil
}

// Match returns the advisories for every package of a launch, those that deny first.
func (x *Index) Match(use Use) (matches []Match, err error) {
	if x == nil {
		return nil, nil
	}
	reader, err := x.head.Open()
	if errors.Is(err, fs.ErrNotExist) {
		if next, _ := Load(Options{x.dirs}); next != nil && next.head.ID != x.head.ID {
			return next.Match(use)
		}
	}
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for _, p := range use.packages() {
		entries, err := reader.Find(p.Package)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if m, found := p.match(entry, use); found && !slices.Contains(matches, m) {
				matches = append(matches, m)
			}
		}
	}
	if slices.ContainsFunc(matches, func(m Match) bool { return m.Malware }) {
		err = x.applyWaivers(matches, use)
	} else if use.Pin != nil {
		_ = os.WriteFile(x.head.ClearedPath(use.Pin.ID()), nil, 0o600) // it only saves time
	}
	rank := func(m Match) int { return slices.Index([]bool{m.Denies(), m.Malware, true}, true) }
	slices.SortStableFunc(matches, func(a, b Match) int { return rank(a) - rank(b) })
	return matches, err
}

// member is one package of a launch.
type member struct {
	match.Package
	dependency bool
}

// packages leaves out a git repository and an image, whose names say nothing about a registry's packages.
func (u Use) packages() (members []member) {
	if u.Pin != nil {
		root, _ := u.Pin.Root()
		for _, p := range u.Pin.Packages {
			// A Go module with no digest of its own is never downloaded.
			if p.GoMod == "" || len(p.Digests) > 0 {
				named := match.Package{Type: string(u.Ecosystem()), Name: p.Name, Version: p.Version, Digests: p.Digests}
				members = append(members, member{named, p.Name != root.Name || p.Version != root.Version})
			}
		}
		return members
	}
	for i, url := range (allowlist.Subject{Launches: []allowlist.Launch{{Launch: u.Launch}}}).Packages() {
		p, err := match.ParsePackageURL(url)
		if err != nil || p.Type == match.Git || p.Type == match.Docker {
			continue
		}
		// A Go launch names a package somewhere in its module.
		for _, p.Name = range p.CoveringNames() {
			if !strings.HasSuffix(p.Name, "/*") {
				members = append(members, member{p, i > 0})
			}
		}
	}
	return members
}

func (p member) match(entry osv.Entry, use Use) (Match, bool) {
	m := Match{ID: entry.ID, Malware: entry.Malware, Summary: entry.Summary, Severity: entry.Severity,
		Package: p.String(), Name: p.Name, Version: p.Version, Dependency: p.dependency}
	takesNewest := !p.dependency && !use.Launch.OwnCopy && (use.Launch.Spec == "" || use.Launch.Spec == "latest")
	switch {
	case p.Version != "":
		// What cannot be told apart from malware counts as malware.
		if covers := entry.Covers(p.Type, p.Version); covers == match.No || covers == match.Maybe && !entry.Malware {
			return m, false
		}
	case entry.CoversAll(), takesNewest && !use.Launch.PrefersOwnCopy && entry.CoversNewest(p.Type):
	case entry.Malware:
		m.Unresolved = true
	default:
		return m, false
	}
	switch {
	case use.Pin == nil:
		m.Digest = fmt.Sprintf("%s%.16x", requestDigest, sha256.Sum256([]byte(p.String()+" "+use.Launch.String())))
	case len(p.Digests) == 0:
		m.Digest = "sha256:" + use.Pin.ID()
	case len(p.Digests) == 1:
		m.Digest = p.Digests[0]
	default:
		// A Python release has several files, and can gain more.
		m.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(p.Digests)), " "))))
	}
	return m, true
}
