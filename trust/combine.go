package trust

import (
	"fmt"
	"maps"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// Approvals combine by two rules, for each agent:
//
//   - One approval must account for all its permissions, guards, redirects and unknown keys.
//   - Code and text may come from any approval, if permissions and guards are no looser now than they were in it.
//
// If that does not settle everything, the result is the change from the latest approval. Older ones then only take
// code and text off the list, so a review cannot hide a guard that was lost.

// combine judges the workspace against the latest approval and the older ones.
func (w *workspace) combine(latest *judgement, older []*judgement) (*judgement, error) {
	if len(older) == 0 {
		return w.against(latest)
	}
	if err := w.compare(latest, nil); err != nil {
		return nil, err
	}
	alone, err := latest.with(nil, false)
	if err != nil || alone.pendingCount() == 0 {
		return alone, err
	}
	useful, maySettleAll := alone.worthReading(older)
	if len(useful) == 0 {
		return alone, nil
	}
	if maySettleAll {
		// One state nearly always does it, as after a change of branch. But it may not be the last to have pinned a package.
		tries := [][]*judgement{useful[:1], older}
		if latest.lacksAPin() {
			tries = tries[1:]
		}
		for _, approvals := range tries {
			if j, err := latest.with(approvals, true); err != nil || j.pendingCount() == 0 {
				return j, err
			}
		}
	}
	return latest.with(slices.DeleteFunc(older, func(approval *judgement) bool { return !slices.Contains(useful, approval) }), false)
}

// with finishes a copy of the latest approval's judgement, with what the older ones hold. With anyBase, an older
// approval may also account for an agent's permissions and guards.
func (j *judgement) with(older []*judgement, anyBase bool) (*judgement, error) {
	for _, approval := range older {
		if approval.findings == nil {
			if err := j.compare(approval, j); err != nil {
				return nil, err
			}
		}
	}
	out := &judgement{workspace: j.workspace, receipt: j.receipt, summary: j.summary, state: j.state, choices: j.choices,
		expected: j.expected, older: map[int]*receipt.Summary{}}
	approvals := append([]*judgement{j}, older...)
	pins, used := map[string]string{}, map[*judgement]bool{}
	if j.state != nil {
		maps.Copy(pins, j.state.Pins)
	}
	for i := range j.agents {
		base := j
		if anyBase {
			base = slices.MinFunc(approvals, func(a, b *judgement) int { return a.unaccounted(i) - b.unaccounted(i) })
		}
		if base != j {
			out.older[i], used[base] = base.summary, true
		}
		var holders []*judgement
		held := map[string]heldItem{}
		for _, approval := range slices.Backward(approvals) {
			if len(older) > 0 && !slices.ContainsFunc(approval.findings[i], j.weakens) {
				holders = append(holders, approval)
				approval.addHeld(i, held)
			}
		}
		findings := make([]*finding, len(base.findings[i]))
		for at, f := range base.findings[i] {
			from := base
			if h, ok := held[f.item.ID]; ok && (f.status == StatusNew || f.status == StatusChanged) && !j.weakens(f) {
				f, from, used[h.in] = h.finding, h.in, true
			}
			j.takePins(pins, f, from, holders)
			own := *f
			findings[at] = &own
		}
		out.findings = append(out.findings, findings)
	}
	if j.state != nil {
		state := *j.state
		state.Pins, out.state = pins, &state
	}
	if err := out.finish(); err != nil {
		return nil, err
	}
	for _, approval := range slices.Backward(older) {
		if s := approval.summary; used[approval] && s != nil && !s.Superseded.IsZero() && out.pendingCount() == 0 {
			out.notices = append(out.notices, fmt.Sprintf("this rests on an older approval, from %s, which lapses on %s",
				day(s.Approved), day(s.Superseded.Add(receipt.Lapse))))
			break
		}
	}
	return out, nil
}

// heldItem is code or text that an approval holds as it is now.
type heldItem struct {
	*finding
	in *judgement
}

func (j *judgement) addHeld(agent int, held map[string]heldItem) {
	for _, f := range j.findings[agent] {
		if f.status == StatusApproved && isContent(f.item) {
			held[f.item.ID] = heldItem{f, j}
		}
	}
}

// takePins adds the pins of a finding that an older approval settles. The latest approval's pin stays, unless
// trust.lock names one that a holder approved.
func (j *judgement) takePins(pins map[string]string, f *finding, from *judgement, holders []*judgement) {
	for _, launch := range f.item.Launches {
		key := launch.Key()
		if from != j && !f.pending() && pins[key] == "" {
			pins[key] = from.state.Pins[key]
		}
		locked := j.pins.locked[key].ID
		if locked != "" && slices.ContainsFunc(holders, func(h *judgement) bool { return h.state.Pins[key] == locked }) {
			pins[key] = locked
		}
	}
}

// lacksAPin reports whether something launches a package for which j's state has no pin.
func (j *judgement) lacksAPin() bool {
	for _, launch := range j.launches {
		if j.state.Pins[launch.Key()] == "" {
			return true
		}
	}
	return false
}

// isContent reports whether an item is code or text that stands on its own, and not a setting.
func isContent(item adapter.Item) bool {
	return (item.Kind == adapter.Code || item.Kind == adapter.Instructions) && !item.ByMerge
}

// unaccounted counts an agent's pending findings that no other approval could settle.
func (j *judgement) unaccounted(agent int) (count int) {
	for _, f := range j.findings[agent] {
		if f.pending() && (!isContent(f.item) || j.weakens(f)) {
			count++
		}
	}
	return count
}

// weakens reports whether a finding may leave permissions or guards looser than in its approval.
func (w *workspace) weakens(f *finding) bool {
	switch {
	case !f.pending():
		return false
	case f.item.SavedAnswers && f.change != StatusRemoved && w.isUsersOwn(f.item.Path):
		return false // The user's own answers belong to no branch. They still need review themselves.
	case f.change == StatusRemoved:
		return true
	case f.before != nil && f.before.Guard:
		// One hook may take another's place, as any code may, where it could not have stopped anything.
		return !isContent(f.item) || !f.item.OnlyObserves()
	}
	return !isContent(f.item) && f.item.Kind != adapter.Redirect
}
