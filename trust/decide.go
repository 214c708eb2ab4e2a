package trust

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// judgement is a workspace held against what was approved.
type judgement struct {
	*workspace
	// receipt is nil when this checkout has none. State is the latest approval, and summary describes it if it
	// is stored.
	receipt *receipt.Receipt
	summary *receipt.Summary
	state   *receipt.State
	// older holds, by the agent's position, an older approval that accounts for its permissions and guards.
	older   map[int]*receipt.Summary
	choices settings.Choices
	// expected is true when Options.Expect stood in for a receipt, and unexpected when the digest was another.
	expected, unexpected bool
	// findings are in the order of agents.
	findings [][]*finding
	notices  []string
	// approvedPins maps requests to the IDs of the pins in the reference.
	approvedPins map[string]string

	confinementOnce  sync.Once
	confined         receipt.Confinement
	commandFactsOnce sync.Once
	commandFacts     *commandFacts

	byIDOnce  sync.Once
	byID      map[string][]*finding
	textsOnce sync.Once
	texts     coverTexts
	startOnce sync.Once
	start     *runStart
}

// decide judges the workspace against its latest approval, and lets older ones settle what they can.
func (w *workspace) decide() (*judgement, error) {
	if w.options.Expect == w.digest {
		return w.against(&judgement{state: w.asExpected(), expected: true})
	}
	approvals, err := w.approvals()
	if err != nil {
		return nil, err
	}
	j, err := w.combine(approvals[0], approvals[1:])
	if err != nil {
		return nil, err
	}
	start := w.options.Since.runStart(w)
	j.unexpected = w.options.Expect != "" && (start == nil || !start.Expected)
	return j, nil
}

// approvals returns an empty judgement for each approval that counts, the latest first. There is always one.
func (w *workspace) approvals() ([]*judgement, error) {
	stored, err := w.loadReceipt()
	if err != nil {
		return nil, err
	}
	chosen, err := settings.Load(w.Env.Dirs)
	if err != nil {
		return nil, err
	}
	var approvals []*judgement
	start := w.options.Since.runStart(w)
	for _, summary := range w.usableStates(stored) {
		// A receipt from before the run is no reason to accept what --expect did not.
		if w.options.Expect == "" || start == nil || summary.Approved.After(start.At) {
			approvals = append(approvals, &judgement{receipt: stored, summary: &summary})
		}
	}
	if start != nil && start.Expected {
		approvals = append(approvals, &judgement{state: start.State, expected: true})
	}
	if len(approvals) == 0 {
		approvals = append(approvals, &judgement{})
	}
	approvals[0].choices = chosen.For(w.Env.Dirs, w.Root)
	return approvals, nil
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

// usableStates returns the states that count here. The latest approval of this very place comes first.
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
		narrow(func(s receipt.Summary) bool { return a.isAmong(s.Agents) })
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

// against fills in a judgement against one approval.
func (w *workspace) against(j *judgement) (*judgement, error) {
	if err := w.compare(j, nil); err != nil {
		return nil, err
	}
	return j, j.finish()
}

// compare judges each agent's items against j's state. Latest is the latest approval, if j's is an older one.
func (w *workspace) compare(j, latest *judgement) (err error) {
	j.workspace, w.budget = w, policy.Budget{}
	if j.summary != nil && j.state == nil {
		if j.state, err = w.store.State(j.receipt.Root, *j.summary); err != nil {
			return err
		}
	}
	j.findings = make([][]*finding, len(w.agents))
	for i, a := range w.agents {
		ref, err := j.referenceFor(a, latest)
		if err != nil {
			return err
		}
		if j.findings[i], err = w.judge(a, ref); err != nil {
			return err
		}
		if err := j.keepWithdrawnRestrictions(i, ref); err != nil {
			return err
		}
		if err := j.excuse(a, j.findings[i], ref); err != nil {
			return err
		}
	}
	return nil
}

// finish applies all that does not depend on which approval an item was found in.
func (j *judgement) finish() error {
	if err := j.judgePins(); err != nil {
		return err
	}
	if j.choices.Prose.Accepts() || j.receipt != nil && j.receipt.AcceptProse {
		j.acceptProse("accepted without review, as you chose")
	}
	if start := j.options.Since.runStart(j.workspace); start != nil {
		if err := j.holdToStart(start); err != nil {
			return err
		}
	}
	if err := j.applyLists(); err != nil {
		return err
	}
	return j.applyAdvisories()
}

// excuse settles the pending findings that an answer outside the reference's own records accounts for.
func (j *judgement) excuse(a *loaded, findings []*finding, ref reference) error {
	declined := map[[2]string]bool{}
	note := func(records []receipt.Record) {
		for _, record := range records {
			if record.Standing == receipt.Declined {
				declined[[2]string{record.ID, record.Digest}] = true
			}
		}
	}
	note(ref.records)
	if ref.covered {
		// A no still holds when we learn that one more agent loads the item.
		note(j.state.Records)
	}
	// Plain text that was read for one agent need not be read again for the next.
	read := sync.OnceValue(func() map[[2]string]bool {
		texts := map[[2]string]bool{}
		for _, record := range j.state.Records {
			if record.Standing == receipt.Approved && record.Kind == adapter.Instructions {
				texts[[2]string{record.ID, record.Digest}] = true
			}
		}
		return texts
	})
	folders := map[string]*receipt.Folder{}
	for _, f := range findings {
		switch dir := f.item.Above; {
		case !f.pending() || f.item.Unverifiable:
		case declined[[2]string{f.item.ID, f.declinedDigest()}]:
			f.status = StatusDeclined
		case f.item.Installed && ref.covered:
			f.status, f.effect = StatusFree, Same
		case f.item.Prose && !f.merges() && !j.weakens(f) && j.summary != nil && read()[[2]string{f.item.ID, f.item.Digest}]:
			f.status, f.effect = StatusApproved, Same
		case dir != "" && f.change != "" && f.change != StatusRemoved:
			if folders[dir] == nil {
				folder, err := j.store.Folder(dir)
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
