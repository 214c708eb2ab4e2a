package policy

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// MaxSteps bounds all the proofs of one decision. A step is one live position in one state of an automaton.
const MaxSteps = 6_000_000

// Budget counts the steps spent. Once it is used up, nothing more is proved.
type Budget struct{ spent int }

func (b *Budget) spend(steps int) bool {
	b.spent += steps + 1
	return !b.exhausted()
}

func (b *Budget) exhausted() bool { return b.spent > MaxSteps }

// explore visits every state that some input leads to, shortest input first, until visit returns false.
// Each state goes through reduce first, which may drop positions that no longer matter, or return false to
// drop the state.
func (a *automaton) explore(budget *Budget, reduce func(state) (state, bool), visit func(s state, input func() []uint16) bool) {
	// A state costs this many steps beyond its positions, which keeps the budget a bound on memory too.
	const stateCost = 12
	type node struct {
		state  state
		parent int
		unit   token
	}
	var nodes []node
	seen := map[string]bool{}
	var key []byte
	push := func(parent int, unit token, s state) {
		if !budget.spend(len(s)) {
			return
		}
		s, alive := reduce(s)
		if !alive {
			return
		}
		key = key[:0]
		for _, position := range s {
			key = binary.AppendUvarint(key, uint64(position))
		}
		if !seen[string(key)] && budget.spend(stateCost) {
			seen[string(key)], nodes = true, append(nodes, node{s, parent, unit})
		}
	}
	push(-1, 0, a.start())
	for i := 0; i < len(nodes) && !budget.exhausted(); i++ {
		input := func() []uint16 {
			var units []uint16
			for at := i; at > 0; at = nodes[at].parent {
				units = append(units, uint16(nodes[at].unit))
			}
			slices.Reverse(units)
			return units
		}
		if !visit(nodes[i].state, input) {
			return
		}
		a.successors(nodes[i].state, func(unit token, next state) { push(i, unit, next) })
		nodes[i].state = nil
	}
}

// text returns units as a string, and false if they hold half of a surrogate pair.
func text(units []uint16) (string, bool) {
	runes := utf16.Decode(units)
	return string(runes), slices.Equal(utf16.Encode(runes), units)
}
