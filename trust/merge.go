package trust

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// These bound the extra merges spent on finding which of several changes is the looser one, and on files
// that the agent may skip. Past the first, all the changes are blamed.
const (
	maxTrials       = 24
	maxDroppedFiles = 8
)

// merger judges one agent's items by their effect on its merged config.
type merger struct {
	adapter         *adapter.Adapter
	user, reference []adapter.Item
	findings        []*finding
	budget          *policy.Budget
	byID            map[string]*finding
	// trials holds how each change compares when it is made alone.
	trials map[*finding][]difference
}

// judge leaves at least one finding pending if the merge is looser than the reference in any way.
func (m *merger) judge() {
	m.byID, m.trials = map[string]*finding{}, map[*finding][]difference{}
	for _, f := range m.findings {
		m.byID[f.item.ID] = f
	}
	current := m.with(func(*finding) bool { return true })
	if sameItems(current, m.reference) {
		return
	}
	listed := map[string]bool{}
	for _, d := range m.compare(current) {
		for _, id := range d.sources {
			listed[id] = true
			if f := m.byID[id]; f != nil && d.Effect == policy.Tighter && f.change != "" && !f.pending() {
				f.effect = Tighter
			}
		}
		if d.Effect == policy.Looser {
			m.assign(d, true)
		}
	}
	for _, f := range m.findings {
		if f.change != "" && f.item.ByMerge && !listed[f.item.ID] {
			f.blame(difference{})
		}
	}
	// A change must not be free only because a pending one hides it: the user may decline that one.
	for m.has(true) && m.has(false) {
		blamed := false
		for _, d := range m.compare(m.with(func(f *finding) bool { return !f.pending() })) {
			blamed = d.Effect == policy.Looser && m.blameFree(d) || blamed
		}
		if !blamed {
			return
		}
	}
}

// has reports whether some change to the merge is pending, or with false, is not.
func (m *merger) has(pending bool) bool {
	return slices.ContainsFunc(m.findings, func(f *finding) bool {
		return f.change != "" && f.merges() && f.pending() == pending && (f.item.ByMerge || !pending)
	})
}

// with returns the reference's items after the chosen changes.
func (m *merger) with(chosen func(*finding) bool) []adapter.Item {
	var items []adapter.Item
	for _, f := range m.findings {
		switch applied := f.change == "" || chosen(f); {
		case applied && f.change != StatusRemoved && f.item.Table != "":
			items = append(items, f.item)
		case !applied && f.before != nil && f.before.Table != "":
			items = append(items, f.before.Item)
		}
	}
	return items
}

func (m *merger) sourcesOf(d difference, keep func(*finding) bool) []*finding {
	var found []*finding
	for _, id := range d.sources {
		if f := m.byID[id]; f != nil && keep(f) {
			found = append(found, f)
		}
	}
	return found
}

// assign blames a looser setting on the changes that feed it. With narrow, it spares those that are harmless alone.
func (m *merger) assign(d difference, narrow bool) {
	changes := m.sourcesOf(d, func(f *finding) bool { return f.change != "" })
	if narrow && len(changes) > 1 && len(m.trials)+len(changes) <= maxTrials {
		found := false
		for _, f := range changes {
			if i := slices.IndexFunc(m.alone(f), func(alone difference) bool { return alone.name == d.name && alone.Effect == policy.Looser }); i >= 0 {
				found = true
				f.blame(m.trials[f][i])
			} else if !f.pending() && slices.ContainsFunc(m.trials[f], func(alone difference) bool { return alone.Effect == policy.Tighter }) {
				f.effect = Tighter
			}
		}
		if found {
			return
		}
	}
	// With no change among its sources, the layers must have changed places.
	suspects := changes
	if len(suspects) == 0 {
		suspects = m.sourcesOf(d, func(*finding) bool { return true })
	}
	if len(suspects) == 0 {
		suspects = slices.DeleteFunc(slices.Clone(m.findings), func(f *finding) bool { return !f.merges() })
	}
	for _, f := range suspects {
		f.blame(d)
	}
}

func (m *merger) alone(change *finding) []difference {
	if _, tried := m.trials[change]; !tried {
		m.trials[change] = m.compare(m.with(func(f *finding) bool { return f == change }))
	}
	return m.trials[change]
}

func (m *merger) blameFree(d difference) bool {
	free := m.sourcesOf(d, func(f *finding) bool { return f.change != "" && !f.pending() })
	for _, f := range free {
		f.blame(d)
	}
	return len(free) > 0
}

// compare judges the merge of items against that of the reference, whichever doubtful files the agent loads.
func (m *merger) compare(items []adapter.Item) []difference {
	return m.differences(items, func(keep filter) ([]adapter.Settings, func([]policy.Value) policy.Verdict) {
		return []adapter.Settings{m.merge(m.user, keep(m.reference)), m.merge(m.user, keep(items))},
			func(v []policy.Value) policy.Verdict { return policy.Compare(v[0], v[1], m.budget) }
	})
}

// replay checks that the approved items still mean what was approved, now that the user's own config has changed.
func (m *merger) replay(userThen []adapter.Item) {
	items := m.with(func(f *finding) bool { return !f.pending() })
	for _, d := range m.differences(items, func(keep filter) ([]adapter.Settings, func([]policy.Value) policy.Verdict) {
		return []adapter.Settings{m.merge(userThen, nil), m.merge(userThen, keep(m.reference)), m.merge(m.user, nil), m.merge(m.user, keep(items))},
			func(v []policy.Value) policy.Verdict { return policy.Regress(v[0], v[1], v[2], v[3], m.budget) }
	}) {
		if d.Effect != policy.Looser {
			continue
		}
		suspects := m.sourcesOf(d, func(f *finding) bool { return f.status == StatusApproved || f.before != nil && f.pending() })
		if len(suspects) == 0 {
			m.assign(d, false)
			suspects = m.sourcesOf(d, (*finding).pending)
		}
		for _, f := range suspects {
			f.blame(d)
			if note := "your own config has changed since you approved this"; !slices.Contains(f.item.Notes, note) {
				f.item.Notes = append(slices.Clip(f.item.Notes), note)
			}
		}
	}
}

func (m *merger) merge(user, project []adapter.Item) adapter.Settings {
	if m.adapter.Merge == nil {
		return nil
	}
	return m.adapter.Merge(user, project)
}

type filter func([]adapter.Item) []adapter.Item

// differences returns a verdict on each setting in each world, those of the default profile first.
// The last of a world's merges is the one that is judged.
func (m *merger) differences(items []adapter.Item, world func(filter) ([]adapter.Settings, func([]policy.Value) policy.Verdict)) []difference {
	var found []difference
	for _, keep := range worlds(slices.Concat(m.reference, items)) {
		merges, judge := world(keep)
		names := map[string]adapter.Setting{}
		for _, merged := range merges {
			for name, setting := range merged {
				setting.Sources = slices.Concat(names[name].Sources, setting.Sources)
				names[name] = setting
			}
		}
		order := slices.SortedFunc(maps.Keys(names), func(a, b string) int {
			return cmp.Or(cmp.Compare(names[a].Profile, names[b].Profile), cmp.Compare(a, b))
		})
		for _, name := range order {
			setting := names[name]
			slices.Sort(setting.Sources)
			d := difference{name: name, profile: setting.Profile, sources: slices.Compact(setting.Sources)}
			if _, exists := merges[len(merges)-1][name]; !exists && setting.Like != "" {
				d.Effect = policy.Tighter
			} else {
				d.Verdict = judge(valuesOf(merges, name, setting.Like))
			}
			found = append(found, d)
		}
	}
	return found
}

func valuesOf(merges []adapter.Settings, name, like string) []policy.Value {
	values := make([]policy.Value, len(merges))
	for i, merged := range merges {
		setting, ok := merged[name]
		if !ok && like != "" {
			setting = merged[like]
		}
		values[i] = setting.Value
	}
	return values
}

// worlds returns a filter for each set of files that the agent may really load.
func worlds(items []adapter.Item) []filter {
	var doubts adapter.Doubt
	var dropped []string
	for _, item := range items {
		doubts |= item.Doubt
		if item.Doubt&adapter.Dropped != 0 && !slices.Contains(dropped, item.Path) && len(dropped) < maxDroppedFiles {
			dropped = append(dropped, item.Path)
		}
	}
	without := func(skipped func(adapter.Item) bool) filter {
		return func(items []adapter.Item) []adapter.Item { return slices.DeleteFunc(slices.Clone(items), skipped) }
	}
	var filters []filter
	for skipped := range doubts + 1 {
		if skipped&^doubts == 0 {
			filters = append(filters, without(func(item adapter.Item) bool { return item.Doubt&skipped != 0 }))
		}
	}
	// Files are skipped one by one, so one that loads may not count on another to hide what it loosens.
	if len(dropped) > 1 {
		for _, path := range dropped {
			filters = append(filters, without(func(item adapter.Item) bool { return item.Doubt&adapter.Dropped != 0 && item.Path != path }))
		}
	}
	return filters
}
