package trust

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// judgement is a workspace held against one reference.
type judgement struct {
	*workspace
	// receipt is nil when this checkout has none. State is the reference, and summary describes it if it is stored.
	receipt *receipt.Receipt
	summary *receipt.Summary
	state   *receipt.State
	// expected is true when Options.Expect stood in for a receipt, and unexpected when the digest was another.
	expected, unexpected bool
	// findings are in the order of agents.
	findings [][]*finding
	notices  []string
	// approvedPins maps requests to the IDs of the pins in the reference.
	approvedPins map[string]string

	byIDOnce  sync.Once
	byID      map[string][]*finding
	textsOnce sync.Once
	texts     map[string]string
	startOnce sync.Once
	start     *runStart
}

// decide finds one state that accounts for everything, or else the one that comes closest.
func (w *workspace) decide() (*judgement, error) {
	if w.options.Expect == w.digest {
		return w.against(&judgement{state: w.asExpected(), expected: true})
	}
	stored, err := w.loadReceipt()
	if err != nil {
		return nil, err
	}
	var candidates []*judgement
	start := w.options.Since.runStart(w)
	if start != nil && start.Expected {
		candidates = append(candidates, &judgement{state: start.State, expected: true})
	}
	for _, summary := range w.usableStates(stored) {
		// A receipt from before the run is no reason to accept what --expect did not.
		if w.options.Expect == "" || start == nil || summary.Approved.After(start.At) {
			candidates = append(candidates, &judgement{receipt: stored, summary: &summary})
		}
	}
	if len(candidates) == 0 {
		candidates = append(candidates, &judgement{})
	}
	var best *judgement
	for _, candidate := range candidates {
		if _, err := w.against(candidate); err != nil {
			return nil, err
		}
		if best == nil || candidate.pendingCount() < best.pendingCount() {
			best = candidate
		}
		if best.pendingCount() == 0 {
			break
		}
	}
	best.unexpected = w.options.Expect != "" && (start == nil || !start.Expected)
	if best.pendingCount() == 0 && best.summary != nil && !best.summary.Superseded.IsZero() {
		best.notices = append(best.notices, fmt.Sprintf("this matches an older approval, from %s, which lapses on %s",
			day(best.summary.Approved), day(best.summary.Superseded.Add(receipt.Lapse))))
	}
	return best, nil
}

func day(t time.Time) string {
	inputs.Getenv("TZ") // Local reads it.
	return t.Local().Format(time.DateOnly)
}

// loadReceipt returns this checkout's receipt. One left by another checkout at the same path is not its own.
func (w *workspace) loadReceipt() (*receipt.Receipt, error) {
	stored, err := w.store.Load(w.Main)
	if stored == nil || err != nil {
		return nil, err
	}
	identity, err := w.Identity()
	if err != nil {
		return nil, fault.New(fault.Workspace, "%w", err)
	}
	if stored.Identity != identity {
		return nil, nil
	}
	return stored, nil
}

// usableStates returns the states that may be the reference, likeliest first.
func (w *workspace) usableStates(stored *receipt.Receipt) []receipt.Summary {
	if stored == nil {
		return nil
	}
	states := slices.DeleteFunc(slices.Clone(stored.States), func(s receipt.Summary) bool { return s.Lapsed(w.at) })
	narrow := func(keep func(receipt.Summary) bool) {
		if slices.ContainsFunc(states, keep) {
			states = slices.DeleteFunc(states, func(s receipt.Summary) bool { return !keep(s) })
		}
	}
	// A state from a subfolder, or one that left an agent out, lacks restrictions that were approved here.
	start := w.Name(w.Start)
	narrow(func(s receipt.Summary) bool { return s.Start == "." || strings.HasPrefix(start+"/", s.Start+"/") })
	for _, a := range w.agents {
		narrow(func(s receipt.Summary) bool { return slices.Contains(s.Agents, a.Name) })
	}
	isCurrent := func(s receipt.Summary) bool { return s.Superseded.IsZero() && s.Checkout == w.Root && s.Start == start }
	if i := slices.IndexFunc(states, isCurrent); i > 0 {
		states = slices.Concat(states[i:i+1], states[:i], states[i+1:])
	}
	return states
}

// asApproved is a state that approves all that is there now.
func (w *workspace) asApproved() *receipt.State {
	var builder receipt.Builder
	for _, a := range w.agents {
		records := make([]receipt.Record, len(a.items))
		for i, item := range a.items {
			if records[i] = (receipt.Record{Item: item, Standing: receipt.Approved}); item.Kind == adapter.Inert {
				records[i].Standing = receipt.Same
			}
		}
		builder.Set(a.Name, records, nil)
	}
	builder.State().Pins = w.lockedIDs()
	return builder.State()
}

// against fills in a judgement, whose reference is already chosen.
func (w *workspace) against(j *judgement) (_ *judgement, err error) {
	j.workspace, w.budget = w, policy.Budget{}
	if j.summary != nil {
		if j.state, err = w.store.State(j.receipt.Root, *j.summary); err != nil {
			return nil, err
		}
	}
	for _, a := range w.agents {
		var ref reference
		covered := false
		if j.state != nil {
			_, covered = j.state.Agents[a.Name]
			ref = reference{j.state.Of(a.Name), j.state.Agents[a.Name].User, covered && j.summary != nil}
		}
		findings, err := w.judge(a, ref)
		if err != nil {
			return nil, err
		}
		if err := w.excuse(a, findings, ref, covered); err != nil {
			return nil, err
		}
		j.findings = append(j.findings, findings)
	}
	if err := j.judgePins(); err != nil {
		return nil, err
	}
	if j.receipt != nil && j.receipt.AcceptProse {
		j.acceptProse("accepted without review, as you chose")
	}
	if start := w.options.Since.runStart(w); start != nil {
		if err := j.holdToStart(start); err != nil {
			return nil, err
		}
	}
	return j, j.applyLists()
}

// excuse settles the pending findings that an answer outside the reference's own records accounts for.
func (w *workspace) excuse(a *loaded, findings []*finding, ref reference, covered bool) error {
	declined := map[[2]string]bool{}
	for _, record := range ref.records {
		if record.Standing == receipt.Declined {
			declined[[2]string{record.ID, record.Digest}] = true
		}
	}
	folders := map[string]*receipt.Folder{}
	for _, f := range findings {
		switch dir := f.item.Above; {
		case !f.pending() || f.item.Unverifiable:
		case declined[[2]string{f.item.ID, f.declinedDigest()}]:
			f.status = StatusDeclined
		case f.item.Installed && covered:
			f.status, f.effect = StatusFree, Same
		case dir != "" && f.change != "" && f.change != StatusRemoved:
			if folders[dir] == nil {
				folder, err := w.store.Folder(dir)
				if err != nil {
					return err
				}
				folders[dir] = folder
			}
			if slices.Contains(folders[dir].Items[f.item.ID], folderApproval(a, f.item)) {
				f.status = StatusApproved
			}
		}
	}
	return nil
}

func (f *finding) declinedDigest() string {
	if f.change == StatusRemoved {
		return ""
	}
	return f.item.Digest
}

// folderApproval is what a folder's approval of an item binds. With no state to replay, an item that the
// merge judges is approved only over the user's config as it was.
func folderApproval(a *loaded, item adapter.Item) string {
	if item.ByMerge {
		return item.Digest + " for " + a.Name + " over " + digestOf([]*loaded{{items: a.user}})
	}
	return item.Digest
}

// acceptProse lets new and edited instruction text through, with a notice.
func (j *judgement) acceptProse(why string) {
	code := map[string]bool{}
	for f := range j.all {
		if f.item.Kind == adapter.Code && f.change != StatusRemoved {
			for _, cover := range f.item.Covers {
				code[cover.Path] = true
			}
		}
	}
	// An edit does not bring in text that the user turned down.
	declined := map[string]bool{}
	if j.state != nil {
		for _, record := range j.state.Records {
			declined[record.ID] = declined[record.ID] || record.Standing == receipt.Declined
		}
	}
	var paths []string
	for f := range j.all {
		if (f.status == StatusNew || f.status == StatusChanged) && f.item.Prose && !code[f.item.Path] && !declined[f.item.ID] {
			f.status, paths = StatusApproved, append(paths, f.item.Path)
		}
	}
	if len(paths) > 0 {
		j.notices = append(j.notices, fmt.Sprintf("instruction text changed in %s: %s", brief(paths), why))
	}
}

// brief names a few distinct paths and counts the rest.
func brief(paths []string) string {
	const shown = 3
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
	}
	return strings.Join(paths, ", ")
}

// all yields the findings of every agent.
func (j *judgement) all(yield func(*finding) bool) {
	for _, findings := range j.findings {
		for _, f := range findings {
			if !yield(f) {
				return
			}
		}
	}
}

func (j *judgement) pendingCount() int {
	count := 0
	for f := range j.all {
		if f.pending() {
			count++
		}
	}
	return count
}
