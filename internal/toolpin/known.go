package toolpin

import "slices"

// List names one of the lists that a server gives: its tools or its instructions, from one version of its code,
// to one kind of client.
type List struct {
	Instructions bool `json:"instructions,omitempty"`
	// Pin is the ID of the approved pin that runs, and Client a digest of the client's capabilities.
	Pin    string `json:"pin"`
	Client string `json:"client"`
}

// Known is all that is recorded about a server. The zero value is a server that has never run.
type Known struct {
	// Approved holds the definitions, oldest first. Earlier ones stay, so that an older branch asks nothing.
	Approved []Tool `json:"approved,omitempty"`
	// Lists have been seen once. The zero List stands for the tools of a record that names no pin.
	Lists []List `json:"lists,omitempty"`
	// Offered holds, for each pin, the names that it has offered to any client, whether they passed or not.
	Offered map[string][]string `json:"offered,omitempty"`
}

// Offer takes in one page of a list, and reports whether that changed the record. Continued says that the page
// belongs to a list that was not [Known.Seen] when its first page came.
//
// The first time that a list is seen, it approves the definitions whose names its pin has not offered before. So
// the approval of a new version covers that version's tools, and a client with other capabilities may get further
// tools. No pin can change a definition that it has offered.
func (k *Known) Offer(list List, tools []Tool, continued bool) (changed bool) {
	isFirst := continued || !k.Seen(list)
	if i := slices.Index(k.Lists, List{}); i >= 0 && !list.Instructions {
		k.Lists = slices.Delete(k.Lists, i, i+1)
		k.noteOffered(list.Pin, keys(k.Approved))
	}
	for _, tool := range tools {
		if isFirst && !slices.Contains(k.Offered[list.Pin], tool.key()) {
			k.approve(tool)
		}
	}
	isNew := !slices.Contains(k.Lists, list)
	if isNew {
		k.Lists = append(k.Lists, list)
	}
	return k.noteOffered(list.Pin, keys(tools)) || isNew
}

// Seen reports whether a list has had its first use.
func (k *Known) Seen(list List) bool {
	return slices.Contains(k.Lists, list) || !list.Instructions && slices.Contains(k.Lists, List{})
}

// Merge adds all that another record holds.
func (k *Known) Merge(other Known) {
	for _, tool := range other.Approved {
		k.approve(tool)
	}
	for _, list := range other.Lists {
		if !slices.Contains(k.Lists, list) {
			k.Lists = append(k.Lists, list)
		}
	}
	for pin, names := range other.Offered {
		k.noteOffered(pin, names)
	}
	if slices.ContainsFunc(k.Lists, func(list List) bool { return list.Pin != "" && !list.Instructions }) {
		k.Lists = slices.DeleteFunc(k.Lists, func(list List) bool { return list == List{} })
	}
}

// Adopt is Merge for a record that the agent could write. It takes only what a first use of one of these pins
// would have approved.
func (k *Known) Adopt(other Known, pins []string) {
	for _, list := range other.Lists {
		if slices.Contains(pins, list.Pin) && !slices.Contains(k.Lists, list) {
			k.Offer(list, slices.DeleteFunc(slices.Clone(other.Approved), func(tool Tool) bool {
				return tool.Instructions != list.Instructions || !slices.Contains(other.Offered[list.Pin], tool.key())
			}), false)
		}
	}
	for _, pin := range pins {
		k.noteOffered(pin, other.Offered[pin])
	}
}

func (k *Known) approve(tool Tool) {
	if !slices.ContainsFunc(k.Approved, func(known Tool) bool { return known.Digest == tool.Digest }) {
		k.Approved = append(k.Approved, tool)
	}
}

func (k *Known) noteOffered(pin string, names []string) (changed bool) {
	if len(names) == 0 {
		return false
	}
	if k.Offered == nil {
		k.Offered = map[string][]string{}
	}
	before := len(k.Offered[pin])
	k.Offered[pin] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(k.Offered[pin], names))))
	return len(k.Offered[pin]) > before
}

// key keeps a tool from taking the place of the instructions by its name.
func (t Tool) key() string {
	if t.Instructions {
		return "instructions"
	}
	return "tool " + t.Name
}

func keys(tools []Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.key()
	}
	return names
}
