// Package receipt stores what a user approved.
//
// Below the state folder:
//
//	receipts/KEY/receipt.json   one workspace's list of states; KEY is a hash of its path
//	receipts/KEY/ID.json        a state; ID is the SHA-256 of this file
//	receipts/KEY/HASH.entries   a state without its plain files; several states may share one
//	receipts/KEY/texts.json     the text of the states' files, without secrets, for diffs; "path" is PATH NUL SUM
//	receipts/KEY/ID.text        the same for one state, as earlier releases wrote it
//	folders/KEY.json            approved items of a folder above some workspace
//	digests/DIGEST              where a digest was last approved, as a hint for copies
//
// A state is written before the list that names it, and each file is replaced atomically. So a crash
// leaves the old receipt or the new one, and reading needs no lock.
package receipt

import (
	"maps"
	"slices"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/trust/internal/adapter"
)

const (
	// format is the version of every file here.
	format = 1
	// Lapse is how long a state stays valid once a later one has superseded it.
	Lapse = 30 * 24 * time.Hour
	// maxStates bounds the states of one receipt. The oldest superseded ones go first.
	maxStates = 32
)

// Receipt lists the approved states of one workspace and its linked worktrees.
type Receipt struct {
	Format int    `json:"format"`
	Root   string `json:"root"`
	// Identity tells this checkout from another that is later put at Root.
	Identity    string      `json:"identity"`
	AcceptProse bool        `json:"acceptProse,omitempty"`
	Confinement Confinement `json:"confinement,omitzero"`
	// States are newest first.
	States []Summary `json:"states"`
}

// Summary describes a state without its items.
type Summary struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	// Checkout is the worktree that it was approved in, and Start the start folder within that.
	Checkout   string    `json:"checkout"`
	Start      string    `json:"start"`
	Agents     []string  `json:"agents"`
	Approved   time.Time `json:"approved"`
	Superseded time.Time `json:"superseded,omitzero"`
	// These hold the IDs of the items that were approved in these ways, or not at all.
	CommandOnly []string `json:"commandOnly,omitempty"`
	Unpinned    []string `json:"unpinned,omitempty"`
	Declined    []string `json:"declined,omitempty"`
	// Carried means that some agents' parts were taken over from an earlier approval.
	Carried bool `json:"carried,omitempty"`
	// Entries is the SHA-256 of the file with the state's entries. Earlier releases wrote none.
	Entries string `json:"entries,omitempty"`
	// FirstID is the ID under which the state's texts are stored, if the state has been rewritten since.
	FirstID string `json:"firstId,omitempty"`
}

// Lapsed reports whether the state no longer counts.
func (s Summary) Lapsed(now time.Time) bool {
	return !s.Superseded.IsZero() && inputs.Reached(now, s.Superseded.Add(Lapse))
}

// State is one approval: what each agent would load, and the user's own config at the time.
type State struct {
	Format int `json:"format"`
	// Records holds each distinct record once, as most are read by several agents.
	Records []Record          `json:"records"`
	Agents  map[string]Loaded `json:"agents"`
	// Pins maps requests to the IDs of their pins.
	Pins map[string]string `json:"pins,omitempty"`
}

// Loaded is one agent's part of a state.
type Loaded struct {
	// Records are positions in State.Records, weakest layer first.
	Records []int          `json:"records"`
	User    []adapter.Item `json:"user,omitempty"`
}

// Standing is how an item came to be in a state.
type Standing string

// The standings. Any other value grants nothing.
const (
	Approved Standing = "approved"
	Tighter  Standing = "tighter"
	Same     Standing = "same"
	// Declined with no Digest is a removal that was declined.
	Declined Standing = "declined"
)

// Record is an item in a state.
type Record struct {
	adapter.Item
	Standing    Standing `json:"standing"`
	CommandOnly bool     `json:"commandOnly,omitempty"`
	Unpinned    bool     `json:"unpinned,omitempty"`
	// Withdrawn marks a record that was approved, and is Declined since `trust revoke --item`.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Holds reports whether the record is part of the reference that later changes are judged against.
func (r Record) Holds() bool {
	return r.Standing == Approved || r.Standing == Tighter || r.Standing == Same
}

// Of returns one agent's records.
func (s *State) Of(name string) []Record {
	records := make([]Record, 0, len(s.Agents[name].Records))
	for _, i := range s.Agents[name].Records {
		records = append(records, s.Records[i])
	}
	return records
}

// Builder makes a state.
type Builder struct {
	state    State
	position map[recordKey]int
}

type recordKey struct {
	id, digest, table     string
	kind                  adapter.Kind
	reach                 adapter.Reach
	doubt                 adapter.Doubt
	standing              Standing
	guard, byMerge        bool
	commandOnly, unpinned bool
	withdrawn             bool
}

// Set stores one agent's records and the user's own items.
func (b *Builder) Set(name string, records []Record, user []adapter.Item) {
	if b.position == nil {
		b.position, b.state.Format, b.state.Agents = map[recordKey]int{}, format, map[string]Loaded{}
	}
	loaded := Loaded{User: user}
	for _, r := range records {
		key := recordKey{r.ID, r.Digest, r.Table, r.Kind, r.Reach, r.Doubt, r.Standing, r.Guard, r.ByMerge, r.CommandOnly, r.Unpinned, r.Withdrawn}
		if _, ok := b.position[key]; !ok {
			b.position[key], b.state.Records = len(b.state.Records), append(b.state.Records, r)
		}
		loaded.Records = append(loaded.Records, b.position[key])
	}
	b.state.Agents[name] = loaded
}

// SetPins stores the IDs of pins by request. An empty ID removes a pin.
func (b *Builder) SetPins(pins map[string]string) {
	if b.state.Pins == nil {
		b.state.Pins = map[string]string{}
	}
	maps.Copy(b.state.Pins, pins)
	maps.DeleteFunc(b.state.Pins, func(_, id string) bool { return id == "" })
}

// State returns what has been set.
func (b *Builder) State() *State { return &b.state }

// push puts a new state first. It supersedes those of its own checkout and start folder, so that work in
// one worktree does not start the clock on another.
func (r *Receipt) push(newest Summary, checkoutExists func(string) bool) {
	states := []Summary{newest}
	for _, state := range r.States {
		samePlace := state.Checkout == newest.Checkout && state.Start == newest.Start
		if state.Lapsed(newest.Approved) || samePlace && state.Digest == newest.Digest {
			continue
		}
		if state.Superseded.IsZero() && (samePlace || !checkoutExists(state.Checkout)) {
			state.Superseded = newest.Approved
		}
		states = append(states, state)
	}
	for i := len(states) - 1; i > 0 && len(states) > maxStates; i-- {
		if !states[i].Superseded.IsZero() {
			states = slices.Delete(states, i, i+1)
		}
	}
	r.States = states
}

// Folder holds the approved items of a folder above a workspace.
type Folder struct {
	Format   int       `json:"format"`
	Dir      string    `json:"dir"`
	Approved time.Time `json:"approved"`
	// Items holds what was approved under each ID. Agents that read a file differently each add an entry.
	Items map[string][]string `json:"items"`
	Pins  map[string]string   `json:"pins,omitempty"`
}
