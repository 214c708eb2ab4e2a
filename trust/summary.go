package trust

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/adapter"
)

// report gathers the findings of all agents into one item for each ID.
func (j *judgement) report() *Report {
	r := &Report{Schema: 1, Decision: Allow, Root: j.Root, Start: j.Name(j.Start), Digest: j.digest, Agents: j.agentNames(),
		Next: []string{}, Files: []File{}, Items: []Item{}, Notices: slices.Clone(j.notices), judged: j}
	if r.User = j.IsUserScope(); j.summary != nil {
		r.Approved = j.summary.Approved
	}
	type group struct {
		findings []*finding
		agents   []string
	}
	groups := map[string]*group{}
	for i, findings := range j.findings {
		for _, f := range findings {
			if groups[f.item.ID] == nil {
				groups[f.item.ID] = &group{}
			}
			g := groups[f.item.ID]
			g.findings, g.agents = append(g.findings, f), append(g.agents, j.agents[i].Name)
		}
	}
	blocked := map[string]bool{}
	for _, g := range groups {
		item := itemOf(g.findings, g.agents)
		j.describePin(&item, g.findings, g.agents)
		j.describeReach(&item, g.findings)
		j.describeConfinement(&item, g.findings)
		r.Items = append(r.Items, item)
		if !item.Pending() {
			continue
		}
		if blocked[item.Path] = true; item.Status == StatusDenied {
			r.Decision = Deny
		} else if r.Decision == Allow {
			r.Decision = Review
		}
		for _, path := range item.Files {
			blocked[path] = true
		}
	}
	slices.SortFunc(r.Items, compareItems)
	if j.internal.Unwrapped {
		r.Notices = append(r.Notices, r.unwrappedNotices()...)
	}
	if from := j.approvedElsewhere(); from != "" {
		r.Notices = append(r.Notices, "the approval was for an agent started in "+from+", and what loads here differs; start it there, or review this folder")
	}
	if r.Decision == Review && j.summary != nil && !slices.ContainsFunc(r.Agents, func(name string) bool { return slices.Contains(j.summary.Agents, name) }) {
		r.Notices = append(r.Notices, "the approval was only for "+brief(slices.Clone(j.summary.Agents))+"; a plain `trust review` covers every agent at once")
	}
	if j.unexpected {
		r.Notices = append(r.Notices, fmt.Sprintf("the digest is %s, not the expected %s", j.digest, j.options.Expect))
		if missed := j.released.missed; len(missed) > 0 {
			r.Notices = append(r.Notices, "nothing has changed since that digest was made, but trust now covers more files: "+brief(slices.Clone(missed)))
		}
		if r.Decision == Allow {
			r.Decision = Review
		}
	}
	for _, file := range j.Files() {
		name := j.Name(file.Path)
		loadable := !blocked[name] && !blocked[j.Name(file.Real)] && !j.unexpected && !j.Exhausted()
		r.Files = append(r.Files, File{Path: name, SHA256: file.SHA256, Loadable: loadable})
	}
	if r.Decision != Allow {
		r.Next, r.Origin = j.nextCommand(), safetext.Redact(j.Origin())
	}
	if r.Decision == Review && j.receipt == nil {
		r.SameAs = j.store.ApprovedAt(j.digest, j.at)
	}
	return r
}

// approvedElsewhere names the start folder of the approval, if that is another one and something of it is lost here.
func (j *judgement) approvedElsewhere() string {
	if j.summary == nil || j.summary.Start == j.Name(j.Start) {
		return ""
	}
	for f := range j.all {
		if f.pending() && f.change == StatusRemoved {
			return filepath.Join(j.Root, filepath.FromSlash(j.summary.Start))
		}
	}
	return ""
}

func (j *judgement) nextCommand() []string {
	next := []string{"trust", "review", j.Start}
	if j.IsUserScope() {
		next[2] = "--user"
	}
	for _, name := range j.options.Agents {
		next = append(next, "--agent", name)
	}
	for _, a := range j.agents {
		if a.Manifest.Internal.Given {
			next = append(next, "--manifest", a.Manifest.File)
		}
	}
	if j.options.UserConfig != "" {
		next = append(next, "--user-config", j.options.UserConfig)
	}
	return next
}

// urgency orders statuses, worst first.
func urgency(status Status) int {
	return slices.Index([]Status{StatusDenied, StatusChanged, StatusNew, StatusRemoved, StatusDeclined, StatusApproved, StatusFree}, status)
}

func compareItems(a, b Item) int {
	rank := func(it Item) int {
		switch {
		case it.Status == StatusDenied:
			return 0
		case it.Pending():
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(adapter.Kind(a.Kind).Severity(), adapter.Kind(b.Kind).Severity()),
		cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line), cmp.Compare(a.ID, b.ID))
}

// worst returns the finding that speaks for an item that several agents read.
func worst(findings []*finding) *finding {
	explained := func(f *finding) int {
		if f.witness != nil {
			return 0
		}
		return 1
	}
	return slices.MinFunc(findings, func(a, b *finding) int {
		return cmp.Or(cmp.Compare(urgency(a.status), urgency(b.status)),
			cmp.Compare(a.item.Kind.Severity(), b.item.Kind.Severity()), cmp.Compare(explained(a), explained(b)))
	})
}

// pendingAgents returns the agents for which an item needs review, if it is approved for some other.
func pendingAgents(findings []*finding, agents []string) (pending []string) {
	if !slices.ContainsFunc(findings, func(f *finding) bool { return f.status == StatusApproved }) {
		return nil
	}
	for i, f := range findings {
		if f.pending() {
			pending = append(pending, agents[i])
		}
	}
	return slices.Compact(pending)
}

func itemOf(findings []*finding, agents []string) Item {
	f := worst(findings)
	item := Item{ID: f.item.ID, Agents: slices.Compact(slices.Clone(agents)), Kind: Kind(f.item.Kind), Effect: f.effect, Status: f.status, Path: f.item.Path,
		Line: f.item.Line, Files: []string{}, Title: f.item.Title, Summary: f.summary(), Command: f.item.Command}
	item.Type, item.Name = typeOf(f.item)
	item.Matcher = f.item.Matcher
	var digests []string
	for _, other := range findings {
		item.Danger = cmp.Or(item.Danger, other.danger())
		digests = append(digests, other.item.Digest)
		if other.item.Kind.Severity() < adapter.Kind(item.Kind).Severity() {
			item.Kind = Kind(other.item.Kind)
		}
		if other.effect == Looser || other.effect == Tighter && item.Effect == Same {
			item.Effect = other.effect
		}
		for _, cover := range other.item.Covers {
			if cover.Path != item.Path {
				item.Files = append(item.Files, cover.Path)
			}
		}
		for _, note := range other.item.Notes {
			if !slices.Contains(item.Notes, note) {
				item.Notes = append(item.Notes, note)
			}
		}
		if other.malware != nil {
			item.Malware = other.malware.ID
		}
		item.Findings = appendFindings(item.Findings, mentions(other.listed))
		item.Unverifiable = item.Unverifiable || other.item.Unverifiable && other.pending()
	}
	if pending := pendingAgents(findings, agents); item.Pending() && pending != nil {
		item.Notes = append(item.Notes, "is approved for another agent already, but not for "+strings.Join(pending, ", "))
	}
	slices.Sort(item.Files)
	item.Files, item.Digest = slices.Compact(item.Files), sharedDigest(digests)
	if f.witness != nil {
		witness := *f.witness
		witness.Subject, item.Witness = safetext.Redact(witness.Subject), &witness
	}
	return item
}

// sharedDigest is the digest of an item that several agents read, each perhaps in its own way.
func sharedDigest(digests []string) string {
	if len(digests) == 1 {
		return digests[0]
	}
	if digests = slices.Compact(slices.Sorted(slices.Values(digests))); len(digests) > 1 {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(digests, " "))))
	}
	return digests[0]
}

func (f *finding) summary() string {
	reason := safetext.Redact(f.reason)
	switch {
	case f.change == StatusRemoved && reason != "":
		return "is no longer loaded, which " + reason
	case f.change == StatusRemoved && f.item.Guard:
		return "is no longer loaded, and may have been a guard"
	case f.change == StatusRemoved:
		return "is no longer loaded"
	case reason != "" && f.item.ByMerge:
		return reason
	case reason != "":
		return f.item.Summary + "; " + reason
	}
	return f.item.Summary
}
