package trust

import (
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// describeReach gives a report's item the verdict of all the agents that read it. It needs the item's Pin.
func (j *judgement) describeReach(item *Item, findings []*finding) {
	add := func(reason string) {
		if item.Reach = ReachOpen; !slices.Contains(item.OpenBecause, reason) {
			item.OpenBecause = append(item.OpenBecause, reason)
		}
	}
	for _, f := range findings {
		if f.change == StatusRemoved && f.item.Reach == adapter.Open {
			add("it was open when it was approved")
		}
		for _, reason := range f.item.OpenBecause {
			add(reason)
		}
		for _, launch := range f.item.Launches {
			if item.Pin == "none" && !launch.Exact() && f.item.Reach == adapter.Covered {
				add("it runs a package that is not pinned")
			}
		}
		if f.item.Reach == adapter.Covered && item.Reach == "" {
			item.Reach = ReachCovered
		} else if f.item.Reach == "" && f.item.Kind == adapter.Code {
			add("what it lets run is not followed")
		}
		if why := j.whyAgain(f); why != "" && !slices.Contains(item.Notes, why) {
			item.Notes = slices.Insert(item.Notes, 0, why)
		}
	}
	item.OnlyFilesChanged = item.Status == StatusChanged &&
		!slices.ContainsFunc(findings, func(f *finding) bool { return f.pending() && !f.onlyFilesChanged() })
}

// onlyFilesChanged reports whether the finding is an open command that was approved as open, with other files. A
// package launch is left out, since its files also say where the package comes from.
func (f *finding) onlyFilesChanged() bool {
	now := f.item
	return f.change == StatusChanged && f.before != nil && f.before.Standing == receipt.Approved && !now.Unverifiable &&
		now.Reach == adapter.Open && f.before.Reach == adapter.Open && len(now.Launches) == 0 &&
		now.CommandDigest != "" && now.CommandDigest == f.before.CommandDigest && now.Digest != f.before.Digest
}

// whyAgain explains a review of something that has not changed since it was approved.
func (j *judgement) whyAgain(f *finding) string {
	isFromRelease := func(r receipt.Record) bool { return r.Kind == adapter.Code && r.Reach == "" && r.Holds() }
	switch {
	case !f.pending() || f.change == StatusRemoved:
	case f.before == nil:
		if f.item.Printed != nil && j.summary != nil && slices.ContainsFunc(j.state.Records, isFromRelease) {
			return "the hook was approved, but trust now covers more: the files that it prints"
		}
	case f.item.TurnedOpen(f.before.Item):
		return "was covered when you approved it, and is now open"
	case f.before.Reach == "" && f.item.Released().Digest == f.before.Digest && len(f.item.Released().Missed) > 0:
		return "has not changed since you approved it, but trust now covers more of its files: " + brief(slices.Clone(f.item.Released().Missed))
	}
	return ""
}
