package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
	"github.com/trustgate/trustgate/verify/advisory"
)

// AuditOptions steer [Audit].
type AuditOptions struct {
	// Fetcher refreshes the index first. Nil uses it as it is.
	Fetcher advisory.Fetcher
	// Source is a folder or URL that is laid out like OSV's bucket. Empty means the user's advisories setting, or else
	// the source that was used last, or else OSV.
	Source string
}

// AuditReport is what the advisories say about the user's packages. Its strings are not escaped.
type AuditReport struct {
	Schema int `json:"schema"`
	// Malware is true when a finding denies.
	Malware bool `json:"malware"`
	// Data has an entry for each ecosystem with records, and NotChecked names the launches that have none.
	Data       []advisory.Coverage `json:"data"`
	NotChecked []string            `json:"notChecked"`
	// Unpinned names the launches whose dependencies are unknown.
	Unpinned []string `json:"unpinned"`
	// Packages counts the distinct packages that were looked up.
	Packages int `json:"packages"`
	// Findings are worst first.
	Findings []AuditFinding `json:"findings"`
	// Problems say why the data could not be refreshed, or a workspace not be read. The rest holds despite them.
	Problems []string `json:"problems"`
}

// AuditFinding is an advisory for a package in one workspace.
type AuditFinding struct {
	advisory.Match
	// Root is the workspace. User is true if that is the one of [UserScope].
	Root string `json:"root"`
	User bool   `json:"user,omitempty"`
	// Launch is the request that brings the package in, and Items are the IDs of the items that make it.
	Launch string   `json:"launch"`
	Items  []string `json:"items"`
	// Dormant means that the pin is approved, and that nothing there launches it now.
	Dormant bool `json:"dormant,omitempty"`

	// contentDigests also name the package, and placeDigests the item or workspace that has it.
	contentDigests, placeDigests []string
}

// Blocks reports whether the finding denies something that would otherwise run.
func (f AuditFinding) Blocks() bool { return f.Denies() && !f.Dormant }

// Audit refreshes the advisory index, and matches every package of every pin: in the workspaces that have a receipt,
// in the one that holds dir, and among the user's own extensions.
// If the refresh fails, it matches against the last good index, and says so in Problems.
func Audit(ctx context.Context, dir string, options AuditOptions) (*AuditReport, error) {
	dirs, store, err := openStore(userdir.Dirs{})
	if err != nil {
		return nil, err
	}
	var refreshErr error
	if options.Fetcher != nil {
		source, err := advisorySource(dirs, store, dir, options.Source)
		if err != nil {
			return nil, err
		}
		refreshErr = options.Fetcher.RefreshAdvisories(ctx, source)
	}
	index, err := advisory.Load(advisory.Options{Internal: dirs})
	if err != nil {
		return nil, errors.Join(refreshErr, err)
	}
	a := &audit{dirs: dirs, store: store, index: index, packages: map[string]bool{}, findings: map[[4]string]*AuditFinding{}}
	a.AuditReport = AuditReport{Schema: 1, Data: []advisory.Coverage{}, NotChecked: []string{}, Unpinned: []string{},
		Findings: []AuditFinding{}, Problems: []string{}}
	a.problem(refreshErr)
	for _, ecosystem := range []lockfile.Ecosystem{lockfile.NPM, lockfile.PyPI, lockfile.Go} {
		if data, covered := index.Covers(ecosystem); covered {
			a.Data = append(a.Data, data)
		}
	}
	a.survey(ctx, dir)
	return a.finish(), ctx.Err()
}

// advisorySource refuses a folder that an approved repository controls, since a source can withdraw records.
func advisorySource(dirs userdir.Dirs, store receipt.Store, dir, source string) (_ string, err error) {
	if source == "" {
		place, _ := snapshot.Locate(dir)
		source, err = advisory.Source(place.Root, advisory.Options{Internal: dirs})
	} else {
		source, err = advisory.CheckSource(source)
	}
	if err != nil || !filepath.IsAbs(source) {
		return source, err
	}
	if place, err := snapshot.Locate(source); err == nil && store.Has(place.Main) && !dirs.OwnsWorkspace(place.Root) {
		return "", fault.New(fault.Usage,
			"the advisory source %s lies in the workspace %s, which could then withdraw records; move it out", source, place.Root)
	}
	return source, nil
}

type audit struct {
	AuditReport
	dirs     userdir.Dirs
	store    receipt.Store
	index    *advisory.Index
	packages map[string]bool
	findings map[[4]string]*AuditFinding
}

func (a *audit) problem(err error) {
	if err != nil {
		a.Problems = append(a.Problems, safetext.Redact(err.Error()))
	}
}

func (a *audit) survey(ctx context.Context, here string) {
	receipts, folders, failures := a.store.All()
	a.problem(errors.Join(failures...))
	// launched holds the IDs of the pins in use, by checkout and, under "", in any.
	launched, checked := map[[2]string]bool{}, map[string]error{}
	check := func(dir string) error {
		if _, done := checked[dir]; !done {
			checked[dir] = a.workspace(ctx, dir, launched)
		}
		return checked[dir]
	}
	type approval struct {
		checkout   string
		pins       map[string]string
		unreadable bool
	}
	var approvals []approval
	for _, stored := range slices.DeleteFunc(receipts, isGone) {
		for _, summary := range stored.States {
			if !summary.Superseded.IsZero() {
				continue
			}
			dir := filepath.Join(summary.Checkout, filepath.FromSlash(summary.Start))
			err := check(dir)
			unreadable := err != nil && (dir == userRoot(a.dirs) || !isMissing(dir))
			if unreadable {
				a.problem(fmt.Errorf("%s: %w", dir, err))
			}
			state, err := a.store.State(stored.Root, summary)
			if a.problem(err); err == nil {
				approvals = append(approvals, approval{summary.Checkout, state.Pins, unreadable})
			}
		}
	}
	if _, done := checked[userRoot(a.dirs)]; !done {
		a.problem(check(userRoot(a.dirs)))
	}
	// The home folder, or one above it, is only where the user happens to stand.
	if place, err := snapshot.Locate(here); err != nil {
		a.problem(err)
	} else if _, done := checked[place.Start]; !done && !a.dirs.OwnsWorkspace(place.Root) && a.dirs.CheckOutside(place.Root) == nil {
		a.problem(check(place.Start))
	}
	for _, folder := range folders {
		pins := maps.Clone(folder.Pins)
		maps.DeleteFunc(pins, func(_, id string) bool { return launched[[2]string{"", id}] })
		approvals = append(approvals, approval{checkout: folder.Dir, pins: pins})
	}
	for _, approved := range approvals {
		for _, id := range approved.pins {
			if id != "" && !launched[[2]string{approved.checkout, id}] {
				launched[[2]string{approved.checkout, id}] = true
				a.problem(a.storedPin(approved.checkout, id, !approved.unreadable))
			}
		}
	}
}

// workspace matches what a start folder would launch now.
func (a *audit) workspace(ctx context.Context, dir string, launched map[[2]string]bool) error {
	report, err := Check(ctx, dir, Options{})
	if err != nil {
		return err
	}
	advisor, err := report.judged.newAdvisor()
	if err != nil {
		return err
	}
	itemDigests := map[string][]string{}
	for _, item := range report.Items {
		itemDigests[item.ID] = []string{report.Digest, item.Digest}
	}
	for f := range advisor.all {
		if !f.launchesPackages() {
			continue
		}
		for use, id := range advisor.uses(f) {
			matches, err := advisor.match(use, id)
			if err == nil {
				use.Pin, err = advisor.pinByID(use.Launch.Key(), id)
			}
			if err != nil {
				return err
			}
			launched[[2]string{report.Root, id}], launched[[2]string{"", id}] = true, true
			for _, found := range a.add(use, use.Launch.String(), matches) {
				found.Items = append(found.Items, f.item.ID)
				found.placeDigests = append(found.placeDigests, itemDigests[f.item.ID]...)
			}
		}
	}
	return nil
}

// storedPin matches an approved pin that no check has met.
func (a *audit) storedPin(root, id string, dormant bool) error {
	pin, err := a.store.Pin(id)
	if err != nil {
		return err
	}
	use := advisory.Use{Pin: pin, Root: root}
	matches, err := a.index.Match(use)
	for _, found := range a.add(use, pin.Name+"@"+pin.Version, matches) {
		found.Dormant = dormant && len(found.Items) == 0
	}
	return err
}

// add counts one launch, and returns the findings for its matches.
func (a *audit) add(use advisory.Use, launch string, matches []advisory.Match) (findings []*AuditFinding) {
	launch = safetext.Redact(launch)
	var tree []lockfile.Package
	switch _, covered := a.index.Covers(use.Ecosystem()); {
	case !covered:
		a.NotChecked = append(a.NotChecked, launch)
	case use.Pin == nil:
		a.Unpinned = append(a.Unpinned, launch)
	default:
		tree = use.Pin.Packages
	}
	for _, p := range tree {
		a.packages[string(use.Ecosystem())+" "+p.Name+" "+p.Version] = true
	}
	for _, m := range matches {
		key := [4]string{use.Root, launch, m.ID + " " + m.Package, m.Digest}
		if a.findings[key] == nil {
			a.findings[key] = &AuditFinding{Match: m, Root: use.Root, User: use.Root == userRoot(a.dirs), Launch: launch, Items: []string{}}
		}
		found := a.findings[key]
		for _, p := range tree {
			if p.Name == m.Name && p.Version == m.Version {
				found.contentDigests = slices.Concat(found.contentDigests, p.Digests)
			}
		}
		findings = append(findings, found)
	}
	return findings
}

func (a *audit) finish() *AuditReport {
	distinct := func(texts []string) []string {
		slices.Sort(texts)
		return slices.Compact(texts)
	}
	for _, found := range a.findings {
		found.Items = distinct(found.Items)
		a.Findings, a.Malware = append(a.Findings, *found), a.Malware || found.Blocks()
	}
	rank := func(f AuditFinding) int { return slices.Index([]bool{f.Blocks(), f.Malware, true}, true) }
	slices.SortFunc(a.Findings, func(x, y AuditFinding) int {
		return cmp.Or(rank(x)-rank(y), cmp.Compare(x.Package, y.Package), cmp.Compare(x.ID, y.ID), cmp.Compare(x.Digest, y.Digest),
			cmp.Compare(x.Root, y.Root), cmp.Compare(x.Launch, y.Launch))
	})
	a.Packages = len(a.packages)
	a.NotChecked, a.Unpinned, a.Problems = distinct(a.NotChecked), distinct(a.Unpinned), distinct(a.Problems)
	return &a.AuditReport
}

// Waive sets a malware record aside as a false report, for one digest, and logs that. It never overrides an allowlist.
//
// The digest is a finding's, as [Audit] or a blocked launch gives it, and then holds wherever that very content is. The
// digest of an item or a workspace stands for what it has now, and holds only there, as does that of a launch
// with no pin. Dir is as for Audit.
func Waive(ctx context.Context, dir, id, digest string) ([]advisory.Waiver, error) {
	if err := isolation.Refuse(); err != nil {
		return nil, err
	}
	report, err := Audit(ctx, dir, AuditOptions{})
	if err != nil {
		return nil, err
	}
	var waivers []advisory.Waiver
	add := func(waiver advisory.Waiver, root string, byPlace bool) {
		if byPlace || !waiver.BindsContent() {
			waiver.Root = root
		}
		if !slices.Contains(waivers, waiver) {
			waivers = append(waivers, waiver)
		}
	}
	for _, f := range report.Findings {
		// The user's own extensions run in every workspace.
		if f.User {
			f.Root = ""
		}
		switch {
		case f.ID != id || !f.Malware:
		case f.Digest == digest || slices.Contains(f.contentDigests, digest):
			add(advisory.Waiver{ID: id, Digest: f.Digest, Package: f.Package}, f.Root, false)
		case slices.Contains(f.placeDigests, digest):
			add(advisory.Waiver{ID: id, Digest: f.Digest, Package: f.Package}, f.Root, true)
		}
	}
	// A launch that somebody typed is in no workspace's config.
	if len(waivers) == 0 {
		for entry, err := range Log(LogOptions{Events: []string{"block"}}) {
			if err == nil && entry.Reason == id && entry.Digest == digest {
				add(advisory.Waiver{ID: id, Digest: digest, Package: entry.Package}, entry.Root, false)
			}
		}
	}
	if len(waivers) == 0 {
		return nil, fault.New(fault.Usage, "%s reports no malware with the digest %s; `trust audit` prints what can be waived",
			id, digest)
	}
	// The same item or request may be harmless in one workspace and not in the next.
	here, _ := snapshot.Locate(dir)
	if slices.ContainsFunc(waivers, func(w advisory.Waiver) bool { return w.Root != waivers[0].Root }) {
		meant := here.Root
		if !slices.ContainsFunc(waivers, func(w advisory.Waiver) bool { return w.Root == meant }) {
			meant = ""
		}
		if waivers = slices.DeleteFunc(waivers, func(w advisory.Waiver) bool { return w.Root != meant }); len(waivers) == 0 {
			return nil, fault.New(fault.Usage, "several workspaces have %s; run this in the one that you mean", digest)
		}
	}
	for _, waiver := range waivers {
		if err := advisory.Waive(waiver, advisory.Options{}); err != nil {
			return nil, err
		}
	}
	return waivers, nil
}
