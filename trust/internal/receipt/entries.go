package receipt

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
)

// Most of a large state is plain files, such as skills, and most states of a receipt differ only in those. What is here
// tells cheaply whether an older state is worth reading. It approves nothing, so a wrong answer can only cost a review.

// IsEntry reports whether an item is more than a file of code or text: a setting, a guard, a command or a plugin.
func IsEntry(item adapter.Item) bool {
	isFile := item.Kind == adapter.Code || item.Kind == adapter.Instructions
	return !isFile || item.Value != nil || item.Table != "" || item.Guard || item.Core != ""
}

// Entries returns the state with only the records that are entries.
func (s *State) Entries() *State {
	entries := &State{Format: s.Format, Agents: map[string]Loaded{}, Pins: s.Pins}
	moved := map[int]int{}
	for i, record := range s.Records {
		if IsEntry(record.Item) {
			moved[i], entries.Records = len(entries.Records), append(entries.Records, record)
		}
	}
	for name, loaded := range s.Agents {
		part := Loaded{User: loaded.User}
		for _, i := range loaded.Records {
			if to, ok := moved[i]; ok {
				part.Records = append(part.Records, to)
			}
		}
		entries.Agents[name] = part
	}
	return entries
}

// Entries reads the entries of a state. It returns nil if they are not stored apart, or cannot be read.
func (s Store) Entries(root string, summary Summary) *State {
	if summary.Entries == "" {
		return nil
	}
	state, _ := readState(filepath.Join(s.Location(root), filepath.Base(summary.Entries)+".entries"), summary.Entries)
	return state
}

// Covered returns those of the wanted file hashes that a state's records cover, without parsing it. If it cannot be
// read it returns them all, so that the caller goes on to State and its error.
func (s Store) Covered(root string, summary Summary, wanted map[string]bool) map[string]bool {
	file, info, err := statefile.Open(filepath.Join(s.Location(root), summary.ID+".json")) //nolint:forbidigo // no allow rests on it
	if err != nil {
		return wanted
	}
	defer file.Close()
	data, err := statefile.ReadOpened(file, info, maxFileBytes)
	if err != nil {
		return wanted
	}
	found := map[string]bool{}
	for part := range bytes.SplitSeq(data, []byte(`sum":"`)) {
		if sum, _, _ := bytes.Cut(part, []byte(`"`)); wanted[string(sum)] {
			found[string(sum)] = true
		}
	}
	return found
}

// uses reports whether a file in the receipt's folder is still needed.
func (r *Receipt) uses(name string) bool {
	return name == "receipt.json" || name == textsName || slices.ContainsFunc(r.States, func(s Summary) bool {
		return name == s.ID+".json" || name == s.Entries+".entries" || name == s.textsKey()+".text"
	})
}
