package trust

import (
	"maps"
	"slices"
	"sync"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// A receipt holds up to 32 states, and judging one costs nearly as much as the whole check. So each older state is
// first given a quick look, which may take a useless state for useful. It passes over a useful one only if a file of
// code or text has bytes that the state never had, and yet does the same, as a skill with a narrower grant does.

// worthReading returns the older approvals that may settle something pending, the most promising first, and reports
// whether together they may settle it all.
func (j *judgement) worthReading(older []*judgement) (useful []*judgement, maySettleAll bool) {
	look := &quickLook{latest: j, sums: map[string]bool{}, covered: map[*judgement]map[string]bool{},
		older: older, pending: map[entriesKey]map[string]bool{}}
	defer look.readAhead.Wait()
	maySettleAll = true
	for f := range j.all {
		if f.status == StatusDeclined || f.status == StatusDenied || f.pending() && f.item.Unverifiable && f.item.CommandDigest == "" {
			maySettleAll = false
		} else if f.pending() {
			look.sums[f.newSum()] = true
		}
	}
	settles := map[*judgement]int{}
	for i, findings := range j.findings {
		for _, f := range findings {
			// Short of an allow, older approvals only take code and text off the list.
			if !f.pending() || !maySettleAll && !isContent(f.item) {
				continue
			}
			// What is derived from an item may go once that item is settled.
			found, sum := f.derived, f.newSum()
			for _, approval := range older {
				if look.maySettle(approval, i, f, sum) {
					found, settles[approval] = true, settles[approval]+1
				}
			}
			maySettleAll = maySettleAll && found
		}
	}
	promise := func(approval *judgement) int {
		if approval.summary != nil && approval.summary.Digest == j.digest {
			return 2*settles[approval] + 1
		}
		return 2 * settles[approval]
	}
	useful = slices.DeleteFunc(slices.Clone(older), func(approval *judgement) bool { return settles[approval] == 0 })
	slices.SortStableFunc(useful, func(a, b *judgement) int { return promise(b) - promise(a) })
	return useful, maySettleAll
}

// quickLook keeps what has been learnt of the older states.
type quickLook struct {
	latest *judgement
	older  []*judgement
	// sums are the new file hashes of all that is pending, and covered those of them that each approval has.
	sums    map[string]bool
	covered map[*judgement]map[string]bool
	// entries are keyed by Summary.Entries, which many states share.
	entries       map[string]func() *receipt.State
	readAhead     sync.WaitGroup
	latestEntries *receipt.State
	// items holds each agent's entries as they are now.
	items   map[int][]adapter.Item
	pending map[entriesKey]map[string]bool
}

// entriesKey holds all that the verdict on one agent's entries depends on.
type entriesKey struct {
	entries, start string
	carried        bool
	agent          int
	// merged is false for a verdict on code and text alone, which no merge can settle.
	merged bool
}

// maySettle is false if an approval leaves a finding of one agent pending, or lacks its new file. Sum is its newSum.
func (l *quickLook) maySettle(approval *judgement, agent int, f *finding, sum string) bool {
	summary := approval.summary
	switch {
	case summary == nil:
		return true
	case f.derived:
		entries := l.entriesOf(approval)
		return f.offeredPin != "" && (entries == nil || slices.Contains(slices.Collect(maps.Values(entries.Pins)), f.offeredPin))
	// An approval of a command alone, or of a plugin's core, holds whatever its other files become.
	case sum != "" && isContent(f.item) && f.item.Core == "" && (len(summary.CommandOnly) == 0 || f.item.CommandDigest == ""):
		if l.covered[approval] == nil {
			l.covered[approval] = l.latest.store.Covered(approval.receipt.Root, *summary, l.sums)
		}
		return l.covered[approval][sum]
	case !receipt.IsEntry(f.item):
		return true
	}
	key := entriesKey{summary.Entries, summary.Start, summary.Carried, agent, !isContent(f.item) || f.item.Installed || f.change == StatusRemoved}
	if l.pending[key] == nil {
		l.pending[key] = l.pendingEntries(approval, key)
	}
	return !l.pending[key][f.item.ID]
}

func (l *quickLook) entriesOf(approval *judgement) *receipt.State {
	if l.entries == nil {
		l.entries = map[string]func() *receipt.State{}
		var reads []func() *receipt.State
		decoded := &receipt.Decoded{}
		for _, other := range l.older {
			if s := other.summary; s != nil && l.entries[s.Entries] == nil {
				l.entries[s.Entries] = sync.OnceValue(func() *receipt.State { return l.latest.store.Entries(other.receipt.Root, *s, decoded) })
				reads = append(reads, l.entries[s.Entries])
			}
		}
		// Whoever asks for one asks for them all, so another core can start on the rest.
		l.readAhead.Go(func() {
			for _, read := range reads {
				read()
			}
		})
	}
	return l.entries[approval.summary.Entries]()
}

// pendingEntries judges one agent's entries alone, and returns the IDs of those that an approval leaves pending.
// After any failure it returns none, so that the whole state is read.
func (l *quickLook) pendingEntries(approval *judgement, key entriesKey) map[string]bool {
	pending, entries := map[string]bool{}, l.entriesOf(approval)
	if entries == nil {
		return pending
	}
	if l.latestEntries == nil {
		l.latestEntries, l.items = l.latest.state.Entries(), map[int][]adapter.Item{}
	}
	a, w := *l.latest.agents[key.agent], *l.latest.workspace
	if l.items[key.agent] == nil {
		l.items[key.agent] = slices.DeleteFunc(slices.Clone(a.items), func(item adapter.Item) bool { return !receipt.IsEntry(item) })
	}
	a.items, w.agents = l.items[key.agent], []*loaded{&a}
	state, err := w.upgrade(entries)
	if err != nil {
		return pending
	}
	older := &judgement{workspace: &w, receipt: approval.receipt, summary: approval.summary, state: state}
	latest := &judgement{workspace: &w, state: l.latestEntries, choices: l.latest.choices}
	if !key.merged {
		if ref, err := older.referenceFor(&a, latest); err == nil {
			for _, f := range match(a.items, ref.records) {
				pending[f.item.ID] = f.change != ""
			}
		}
	} else if w.compare(older, latest) == nil {
		for f := range older.all {
			pending[f.item.ID] = pending[f.item.ID] || f.pending()
		}
	}
	return pending
}

// newSum returns the hash of a file that the item has now and did not have before, or "" if there is none.
func (f *finding) newSum() string {
	before := map[string]bool{reach.Absent: true}
	if f.before != nil {
		for _, cover := range f.before.Covers {
			before[cover.Sum] = true
		}
	}
	for _, cover := range f.item.Covers {
		if f.change != StatusRemoved && !before[cover.Sum] {
			return cover.Sum
		}
	}
	return ""
}
