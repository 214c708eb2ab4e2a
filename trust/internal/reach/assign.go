package reach

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

func (f *Follower) assign(node *syntax.Assign, at scope) {
	if node.Array != nil {
		for _, element := range node.Array.Elems {
			follow := func() { f.argument(f.expand(element.Value, at), at) }
			if follow(); element.Value != nil {
				f.withOtherValues(element.Value.Parts, follow)
			}
		}
	}
	if node.Name == nil || node.Value == nil {
		return
	}
	f.feed(node.Name.Value, node.Value)
	value := f.expand(node.Value, at)
	var others []string
	f.withOtherValues(node.Value.Parts, func() { others = append(others, f.expand(node.Value, at)) })
	// A fallback for the agent's own variable does not replace it.
	if _, isAgents := f.projectVariable(node.Name.Value); !isAgents || !strings.Contains(value, unknown) {
		f.set(node.Name.Value, value, at.branch)
		for _, other := range others {
			f.addOther(node.Name.Value, other)
		}
	}
	f.variable(node.Name.Value, value, at)
}

// set gives a variable its likeliest value. With keep, the value before stays possible.
func (f *Follower) set(name, value string, keep bool) {
	before, wasSet := f.vars[name]
	if f.vars[name] = value; !keep {
		delete(f.others, name)
	} else if wasSet {
		f.addOther(name, before)
	}
}

const maxOthers = 8

// addOther keeps a further value. Past the limit, one that is unknown stands for the rest, which gets a note.
func (f *Follower) addOther(name, value string) {
	if len(f.others[name]) >= maxOthers {
		value = unknown
	}
	if value != "" && value != f.vars[name] && !slices.Contains(f.others[name], value) {
		f.others[name] = append(f.others[name], value)
	}
}

// withOtherValues calls visit for each further value of each variable among the parts, one at a time.
func (f *Follower) withOtherValues(parts []syntax.WordPart, visit func()) {
	names := variablesIn(parts, true)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		for _, other := range slices.Clone(f.others[name]) {
			if likeliest := f.vars[name]; f.spend(snapshot.CostReference, 1+len(parts)/4) {
				f.vars[name] = other
				visit()
				f.vars[name] = likeliest
			}
		}
	}
}

// feed records the variables in a word as feeders of another.
func (f *Follower) feed(name string, word *syntax.Word) {
	f.feeders[name] = append(f.feeders[name], variablesIn(word.Parts, true)...)
}

// variablesIn returns the variables in a word. With fallbacks, those in ${A:-$B} count too.
func variablesIn(parts []syntax.WordPart, fallbacks bool) (names []string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			names = append(names, variablesIn(part.Parts, fallbacks)...)
		case *syntax.ParamExp:
			if part.Param != nil {
				names = append(names, part.Param.Value)
			}
			if fallbacks && part.Exp != nil && part.Exp.Word != nil {
				names = append(names, variablesIn(part.Exp.Word.Parts, false)...)
			}
		}
	}
	return names
}
