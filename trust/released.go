package trust

import (
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// The first release covered other files than we do: fewer where it missed code, and more where a file was only named.
// Its digests still stand for an item unless it missed something. This file holds that rule.

// releasedState is what a workspace keeps of that comparison.
type releasedState struct {
	byID map[string][]*adapter.Item
	// missed are the files for whose sake Options.Expect, a digest of the first release's, no longer matches.
	missed []string
}

// upgradeCovers puts one agent's records from the first release in today's terms, where they hold all that is covered.
func (a *loaded) upgradeCovers(state *receipt.State, part receipt.Loaded) receipt.Loaded {
	positions := make(map[string]int, len(part.Records))
	for at, i := range part.Records {
		positions[state.Records[i].ID] = at
	}
	part.Records = slices.Clone(part.Records)
	for _, item := range a.items {
		at, found := positions[item.ID]
		switch {
		case found && state.Records[part.Records[at]].Digest != item.Digest && item.ApprovedByRelease(state.Records[part.Records[at]].Item):
			record := state.Records[part.Records[at]]
			record.Digest, record.Covers = item.Digest, item.Covers
			part.Records[at], state.Records = len(state.Records), append(state.Records, record)
		case !found && item.Printed != nil && slices.ContainsFunc(state.Records, func(r receipt.Record) bool {
			return r.Standing == receipt.Approved && r.Kind == adapter.Code && r.Reach == "" && coversPrinted(r.Covers, item)
		}):
			part.Records = append(part.Records, len(state.Records))
			state.Records = append(state.Records, receipt.Record{Item: item, Standing: receipt.Approved})
		}
	}
	return part
}

// coversPrinted reports whether a hook's covers hold a printed file as it is now.
func coversPrinted(covers []reach.Cover, printed adapter.Item) bool {
	return slices.ContainsFunc(covers, func(cover reach.Cover) bool {
		return cover.Path == printed.Path && cover.Sum == reach.Sum(printed.Printed)
	})
}

// asReleased returns the agents with the digests that the first release gave their items, and the files that it missed.
func (w *workspace) asReleased() (agents []*loaded, missed []string) {
	for _, a := range w.agents {
		released := &loaded{Adapter: a.Adapter}
		var covers []reach.Cover
		for _, item := range a.items {
			if then := item.Released(); item.Printed == nil {
				if item.Digest, missed = then.Digest, append(missed, then.Missed...); item.Role == adapter.RoleHook {
					covers = append(covers, then.Covers...)
				}
				released.items = append(released.items, item)
			}
		}
		for _, item := range a.items {
			if item.Printed != nil && !coversPrinted(covers, item) {
				missed = append(missed, item.Path)
			}
		}
		agents = append(agents, released)
	}
	return agents, missed
}

// acceptReleasedDigest lets Options.Expect be the digest that an earlier release printed for this very workspace,
// unless that left out files which are covered now. It may also have taken in the version that an agent writes
// into its settings.
func (w *workspace) acceptReleasedDigest() {
	if w.options.Expect == "" || w.options.Expect == w.digest {
		return
	}
	agents, missed := w.asReleased()
	released := &workspace{Workspace: w.Workspace, store: w.store, agents: agents}
	released.digest = digestOf(agents, w.wholeFileLines(true)...)
	if released.readLock(); released.digest != w.options.Expect {
		return
	}
	if w.released.missed = missed; len(missed) == 0 {
		w.options.Expect = w.digest
	}
}

// addReleasedDigests gives a subject the digests by which a list from the time of the first release may name its item.
// A deny matches them always, and an allow unless that release missed a file.
func (w *workspace) addReleasedDigests(subject *allowlist.Subject, item adapter.Item) {
	if len(w.lists) == 0 || item.Prose {
		return
	}
	if w.released.byID == nil {
		w.released.byID = map[string][]*adapter.Item{}
		for _, a := range w.agents {
			for i := range a.items {
				w.released.byID[a.items[i].ID] = append(w.released.byID[a.items[i].ID], &a.items[i])
			}
		}
	}
	then := item.Released()
	shared, missed := []string{then.Digest}, len(then.Missed) > 0
	for _, other := range w.released.byID[item.ID] {
		shared, missed = append(shared, other.Released().Digest), missed || len(other.Released().Missed) > 0
	}
	digests := []string{then.Digest, sharedDigest(shared)}
	if !missed {
		subject.EarlierDigests, digests = digests, nil
	}
	for _, cover := range then.Covers {
		if cover.File != nil && cover.File.SHA256 != "" {
			digests = append(digests, "sha256:"+cover.File.SHA256)
		}
	}
	subject.FileDigests = append(subject.FileDigests, digests...)
}
