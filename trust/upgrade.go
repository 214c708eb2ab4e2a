package trust

import (
	"maps"
	"slices"

	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/other"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// Some agents are covered by "other" and have a name of their own too. An approval for "other" holds for them, also one
// from a release that made one item of all the settings in their config files.

// isAmong reports whether an approval of the named agents has a part for a.
func (a *loaded) isAmong(names []string) bool {
	return slices.Contains(names, a.Name) || slices.Contains(names, a.Manifest.Internal.CoveredBy)
}

// replaces reports whether an approval of this workspace's agents takes the place of the named agent's earlier one.
func (w *workspace) replaces(name string) bool {
	m := agents.Named(agents.Builtin(), name)
	return slices.ContainsFunc(w.agents, func(a *loaded) bool {
		return a.Name == name || m != nil && a.Name == m.Internal.CoveredBy
	})
}

// upgradingStore is the store of receipts as one workspace reads it.
type upgradingStore struct {
	receipt.Store
	w *workspace
}

// State reads a stored state, in the terms of today's agents and items.
func (s upgradingStore) State(root string, summary receipt.Summary) (*receipt.State, error) {
	stored, err := s.Store.State(root, summary)
	if err != nil {
		return nil, err
	}
	return s.w.upgrade(stored)
}

func (w *workspace) upgrade(stored *receipt.State) (_ *receipt.State, err error) {
	state := *stored
	state.Agents, state.Records = maps.Clone(stored.Agents), slices.Clip(stored.Records)
	for _, a := range w.agents {
		part, found := stored.Agents[a.Name]
		if !found {
			if part, found = stored.Agents[a.Manifest.Internal.CoveredBy]; found {
				part.Records = a.ownRecords(stored, part.Records)
			}
		}
		if found {
			if state.Agents[a.Name], err = w.splitWholeFiles(a, &state, a.upgradeCovers(&state, part)); err != nil {
				return nil, err
			}
		}
	}
	return &state, nil
}

// ownRecords returns those of another agent's records that are about a's items or files.
func (a *loaded) ownRecords(state *receipt.State, positions []int) []int {
	ids := make(map[string]bool, len(a.items))
	for _, item := range a.items {
		ids[item.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(positions), func(i int) bool {
		return !ids[state.Records[i].ID] && !other.Reads(a.Manifest, state.Records[i].Item)
	})
}

// splitWholeFiles replaces the approval of a whole file that has not changed with one of each item in it.
func (w *workspace) splitWholeFiles(a *loaded, state *receipt.State, part receipt.Loaded) (_ receipt.Loaded, err error) {
	if len(w.WholeFiles) == 0 {
		return part, nil
	}
	split := receipt.Loaded{User: part.User}
	for _, i := range part.Records {
		record := state.Records[i]
		whole, found := w.WholeFiles[record.ID]
		if !found || record.Standing != receipt.Approved || record.Digest != whole.Digest && record.Digest != whole.AsWritten {
			split.Records = append(split.Records, i)
			continue
		}
		for _, item := range a.items {
			if !item.InWholeFile || item.Path != record.Path {
				continue
			}
			standing := receipt.Approved
			if item.Kind == adapter.Inert {
				standing = receipt.Same
			}
			split.Records = append(split.Records, len(state.Records))
			state.Records = append(state.Records, receipt.Record{Item: item, Standing: standing, Unpinned: record.Unpinned})
			// That approval held whatever the user's own config said.
			if item.ByMerge {
				if split.User, err = w.userItems(a); err != nil {
					return split, err
				}
			}
		}
	}
	return split, nil
}

// wholeFileLines returns the lines of the workspace's digest that stand for the items with InWholeFile.
func (w *workspace) wholeFileLines(asWritten bool) (lines []string) {
	for path, whole := range w.WholeFiles {
		if asWritten {
			lines = append(lines, whole.AsWritten+" "+path)
		} else if whole.Digest != "" {
			lines = append(lines, whole.Digest+" "+path)
		}
	}
	return lines
}
