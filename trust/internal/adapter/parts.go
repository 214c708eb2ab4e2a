package adapter

import (
	"slices"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

// A plugin is one item whose digest takes in all its files, which is what --expect and allowlists name. Its skills,
// commands and agents are items too, as they would be in a workspace. The plugin's Core is then only what no other
// item judges, so an edit to a skill is an edit to that skill and not to the plugin.

// AddWhole adds an item, and makes each of the items from position first onwards a part of it, if it covers their
// files. Core returns what a cover adds to the item's Core, or "" for nothing. With no core, every cover counts.
func (s *Scan) AddWhole(file File, whole Item, first int, core func(reach.Cover) string) {
	if core != nil {
		covers := slices.Clone(whole.Covers)
		for i, cover := range covers {
			covers[i].Sum = core(cover)
		}
		covers = slices.DeleteFunc(covers, func(cover reach.Cover) bool { return cover.Sum == "" })
		meaning := parse.NewList(slices.Concat(whole.Key, file.Links)...).AppendJSON(nil, true)
		whole.Core = digest(withCovers(whole.Value.AppendJSON(meaning, true), "", covers))
	}
	last := len(s.items)
	if s.Add(file, whole); len(s.items) == last {
		return
	}
	covered := map[string]bool{}
	for _, cover := range whole.Covers {
		covered[cover.Path] = cover.File != nil
	}
	for i := first; i < last; i++ {
		part := &s.items[i]
		isOutside := func(cover reach.Cover) bool { return !covered[cover.Path] && cover.Sum != reach.Absent }
		if covered[part.Path] && !slices.ContainsFunc(part.Covers, isOutside) && len(part.Launches) == 0 {
			part.PartOf = s.items[last].ID
		}
	}
}

// PluginKey is the Key of the item that stands for all the files of a plugin in the repository.
const PluginKey = "(plugin)"

// IsPluginWith reports whether the item is such a plugin, and holds the file of another item. It needs only what a
// receipt stores.
func (it Item) IsPluginWith(part Item) bool {
	return slices.Equal(it.Key, []string{PluginKey}) &&
		slices.ContainsFunc(it.Covers, func(cover reach.Cover) bool { return cover.Path == part.Path })
}

// HeldBy reports whether the record of the item that this one is a part of holds this part's files as they are now.
func (it Item) HeldBy(whole Item) bool {
	holds := func(path, sum string) bool {
		return slices.ContainsFunc(whole.Covers, func(cover reach.Cover) bool { return cover.Path == path && cover.Sum == sum })
	}
	return it.PartOf == whole.ID && holds(it.Path, reach.Sum(it.Origin.File)) &&
		!slices.ContainsFunc(it.Covers, func(cover reach.Cover) bool {
			return cover.Sum != reach.Absent && (cover.File == nil || !holds(cover.Path, reach.Sum(cover.File)))
		})
}
