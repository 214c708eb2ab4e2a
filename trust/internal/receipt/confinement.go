package receipt

import (
	"maps"
	"slices"
)

// Confinement says which of a workspace's items run confined. It belongs to the receipt and not to a state, so
// going back to an older state sheds nothing.
type Confinement struct {
	// Default is for an item with no entry, which only an older state can hold. It is set once anything is confined.
	Default bool `json:"default,omitempty"`
	// Items are keyed by "server NAME", or by the ID of any other item.
	Items map[string]Confined `json:"items,omitempty"`
}

// Confined is the user's choice for one server or hook.
type Confined struct {
	// Unconfined means that it runs with the user's rights.
	Unconfined bool `json:"unconfined,omitempty"`
	// IDs are the items that were said to be confined. An agent that cannot confine one of them must not start.
	IDs []string `json:"ids,omitempty"`
	// A path in the workspace is relative to its root, with forward slashes, so that it holds in each worktree.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
	Env   []string `json:"env,omitempty"`
}

// Of returns the choice that holds for a key.
func (c Confinement) Of(key string) Confined {
	if entry, ok := c.Items[key]; ok {
		return entry
	}
	return Confined{Unconfined: !c.Default}
}

// Clone returns a copy whose entries can be replaced.
func (c Confinement) Clone() Confinement {
	items := map[string]Confined{}
	maps.Copy(items, c.Items)
	return Confinement{c.Default, items}
}

// Confine marks an item as confined. Its grants stay.
func (c *Confinement) Confine(key, id string) {
	entry := c.Items[key]
	if entry.Unconfined = false; !slices.Contains(entry.IDs, id) {
		entry.IDs = append(slices.Clip(entry.IDs), id)
	}
	c.Default, c.Items[key] = true, entry
}
