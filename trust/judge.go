package trust

import (
	"slices"

	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// finding is the verdict on one item for one agent.
type finding struct {
	// item is as it is now or, if it was removed, as it was.
	item adapter.Item
	// before is the reference's record with the same ID, if it has one.
	before *receipt.Record
	// change is new, changed or removed, or empty if the item is as in the reference.
	change Status
	status Status
	effect Effect
	// reason and witness say why the merge is looser.
	reason  string
	witness *Witness
	// preapproved means that its approval is an allowlist's, and not the user's.
	preapproved bool
	// listed is what the allowlists say about it.
	listed allowlist.Verdict
	// malware is the advisory that denies it, if one does.
	malware *advisory.Match
	// derived marks a finding that no adapter made: a pin that is on offer, a bad trust.lock or a withheld tool.
	derived    bool
	offeredPin string
	// offeredTo is the finding whose launch the pin is offered for.
	offeredTo *finding
	withheld  *toolpin.Change
}

func (f *finding) pending() bool { return Item{Status: f.status}.Pending() }

// judge compares one agent's items with a reference.
func (w *workspace) judge(a *loaded, ref reference) ([]*finding, error) {
	findings := match(a.items, ref.records)
	for _, f := range findings {
		f.judgeAlone()
	}
	if !slices.ContainsFunc(findings, (*finding).merges) {
		return findings, nil
	}
	user, err := w.userItems(a)
	if err != nil {
		return nil, err
	}
	m := &merger{adapter: a.Adapter, user: user, findings: findings, budget: &w.budget}
	for _, record := range ref.records {
		if record.Holds() && record.Table != "" {
			m.reference = append(m.reference, record.Item)
		}
	}
	m.reference = append(m.reference, ref.given...)
	m.judge()
	if ref.approved && !sameItems(ref.user, user) {
		m.replay(ref.user)
	}
	return m.findings, nil
}

// match pairs items with records. Each removed item keeps its place among the others, since order decides merges.
func match(items []adapter.Item, records []receipt.Record) []*finding {
	present := make(map[string]bool, len(items))
	for _, item := range items {
		present[item.ID] = true
	}
	held := make(map[string]*receipt.Record, len(records))
	removedAfter, previous := map[string][]*finding{}, ""
	for i := range records {
		switch record := &records[i]; {
		case !record.Holds():
		case present[record.ID]:
			held[record.ID], previous = record, record.ID
		default:
			removedAfter[previous] = append(removedAfter[previous], &finding{item: record.Item, before: record, change: StatusRemoved})
		}
	}
	findings := slices.Grow(removedAfter[""], len(items))
	for _, item := range items {
		f := &finding{item: item, before: held[item.ID]}
		if f.before == nil {
			f.change = StatusNew
		} else if !unchanged(item, f.before) {
			f.change = StatusChanged
		}
		findings = append(append(findings, f), removedAfter[item.ID]...)
	}
	return findings
}

func unchanged(item adapter.Item, record *receipt.Record) bool {
	if record.CommandOnly && item.CommandDigest != "" && item.CommandDigest == record.CommandDigest {
		return true
	}
	// A restriction that the agent may no longer load has changed, although it reads the same.
	mayBeLost := (item.ByMerge || item.Guard) && item.Doubt&^record.Doubt != 0
	// What was free for the merge's sake was never approved as anything else.
	actsNow := record.Standing != receipt.Approved && !item.ByMerge && !item.Installed && item.Kind != adapter.Inert
	return item.Digest == record.Digest && !item.Unverifiable && !item.TurnedOpen(record.Item) &&
		!mayBeLost && !actsNow && (!item.ByMerge || item.Doubt == record.Doubt)
}

// judgeAlone settles all that needs no merge. What it finds free, the merge may still find looser.
func (f *finding) judgeAlone() {
	wasGuard := f.before != nil && f.before.Guard
	switch {
	case f.change == "" && f.before.Standing == receipt.Approved:
		f.status, f.effect = StatusApproved, Same
	case f.change == "":
		f.status, f.effect = StatusFree, Effect(f.before.Standing)
	case f.change == StatusRemoved && !wasGuard && f.item.Kind != adapter.Inert && !f.item.ByMerge:
		f.status, f.effect = StatusFree, Tighter
	case f.item.Unverifiable || wasGuard && (f.before.Kind != adapter.Unknown || f.item.Kind != adapter.Inert):
		// The merge never saw a value that we did not understand, so it cannot prove the next one no looser.
		f.loosens()
	case f.item.Kind == adapter.Inert || f.item.ByMerge:
		f.status, f.effect = StatusFree, Same
	default:
		f.loosens()
	}
}

func (f *finding) loosens() {
	if f.status, f.effect = f.change, Looser; f.change == "" {
		f.status = StatusChanged
	}
}

// blame makes a finding answer for a looser setting. The first explanation stands.
func (f *finding) blame(d difference) {
	f.loosens()
	switch witness := d.Witness; {
	case f.witness != nil:
	case witness != nil:
		f.witness = &Witness{witness.Tool, witness.Subject, witness.Before.String(), witness.After.String(), d.profile}
	case f.reason == "":
		f.reason = d.Reason
	}
}

// merges reports whether the item takes part in the merge, now or in the reference.
func (f *finding) merges() bool { return f.item.Table != "" || f.before != nil && f.before.Table != "" }

func sameItems(a, b []adapter.Item) bool {
	return slices.EqualFunc(a, b, func(a, b adapter.Item) bool { return a.ID == b.ID && a.Digest == b.Digest && a.Doubt == b.Doubt })
}

// difference is the verdict on one merged setting.
type difference struct {
	policy.Verdict
	name, profile string
	sources       []string
}
