package receipt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"sync"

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

// Decoded keeps the parts of states that have been decoded, by their text. Most are the same in every state.
type Decoded struct{ records, agents sync.Map }

func decodeOnce[T any](known *sync.Map, text json.RawMessage, into *T) error {
	if value, found := known.Load(string(text)); found {
		*into = value.(T)
		return nil
	}
	err := json.Unmarshal(text, into)
	if err == nil {
		known.Store(string(text), *into)
	}
	return err
}

// Entries reads the entries of a state, which the caller must not change. It returns nil if they are not stored apart,
// or cannot be read.
func (s Store) Entries(root string, summary Summary, known *Decoded) *State {
	if summary.Entries == "" {
		return nil
	}
	var stored struct {
		State
		Records []json.RawMessage `json:"records"`
		Agents  json.RawMessage   `json:"agents"`
	}
	data, err := read(filepath.Join(s.Location(root), filepath.Base(summary.Entries)+".entries"), &stored, &stored.Format)
	state := &stored.State
	state.Records = make([]Record, len(stored.Records))
	for i, text := range stored.Records {
		err = cmp.Or(err, decodeOnce(&known.records, text, &state.Records[i]))
	}
	if err != nil || decodeOnce(&known.agents, stored.Agents, &state.Agents) != nil || state.check(data, summary.Entries) != nil {
		return nil
	}
	return state
}

// Covered returns those of the wanted file hashes that a state's records cover, without parsing it. If it cannot be
// read it returns them all, so that the caller goes on to State and its error.
func (s Store) Covered(root string, summary Summary, wanted map[string]bool) map[string]bool {
	data, err := statefile.ReadUnrecorded(filepath.Join(s.Location(root), summary.ID+".json"), maxFileBytes) //nolint:forbidigo // no allow rests on it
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
