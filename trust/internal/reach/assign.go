package reach

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

func (w *walker) assign(node *syntax.Assign, at scope) {
	if node.Name != nil && (node.Append || node.Array != nil || node.Index != nil) {
		w.proof.assigned(node.Name.Value, unknown, nil)
		w.proveVariable(node.Name.Value, unknown, at)
	} else if node.Name != nil && node.Value == nil && !node.Naked {
		w.proof.assigned(node.Name.Value, "", nil)
		w.proveVariable(node.Name.Value, "", at)
	} else if node.Name != nil && node.Naked && at.exported && node.Name.Value != "PATH" {
		w.proveVariable(node.Name.Value, unknown, at)
	}
	if node.Array != nil {
		for _, element := range node.Array.Elems {
			follow := func() { w.named(w.expand(element.Value, at), at) }
			if follow(); element.Value != nil {
				w.withOtherValues(element.Value.Parts, follow)
			}
		}
	}
	if node.Name == nil || node.Value == nil {
		return
	}
	w.feed(node.Name.Value, node.Value)
	value, from := w.trace(node.Value, at)
	if start, isAgents := w.projectVariable(node.Name.Value); isAgents && wordlist.In(node.Name.Value, agentVariables) {
		w.proof.assigned(node.Name.Value, start, nil)
	} else if before, isSet := w.vars[node.Name.Value]; isSet {
		w.proof.assigned(node.Name.Value, before, nil)
	}
	w.proof.assigned(node.Name.Value, value, from)
	// Only the PATH that was inherited may stand in a new one for a part that is not known.
	if node.Name.Value == "PATH" && hasUnknown(value) && !slices.Contains(from, "PATH") {
		w.proveVariable("PATH", unknown, at)
	}
	var others []string
	w.withOtherValues(node.Value.Parts, func() { others = append(others, w.expand(node.Value, at)) })
	// A fallback for the agent's own variable does not replace it.
	if _, isAgents := w.projectVariable(node.Name.Value); !isAgents || !strings.Contains(value, unknown) {
		w.set(node.Name.Value, value, at.branch)
		for _, other := range others {
			w.addOther(node.Name.Value, other)
		}
	}
	w.variable(node.Name.Value, value, at)
}

// set gives a variable its likeliest value. With keep, the value before stays possible.
func (w *walker) set(name, value string, keep bool) {
	before, wasSet := w.vars[name]
	if w.vars[name] = value; !keep {
		delete(w.others, name)
	} else if wasSet {
		w.addOther(name, before)
	}
}

const maxOthers = 8

// addOther keeps a further value. Past the limit, one that is unknown stands for the rest.
func (w *walker) addOther(name, value string) {
	if len(w.others[name]) >= maxOthers {
		value = unknown
	}
	if value != "" && value != w.vars[name] && !slices.Contains(w.others[name], value) {
		w.others[name] = append(w.others[name], value)
	}
}

// withOtherValues calls visit for each further value of each variable among the parts, one at a time.
func (w *walker) withOtherValues(parts []syntax.WordPart, visit func()) {
	names := variablesIn(parts, true)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		for _, other := range slices.Clone(w.others[name]) {
			if likeliest := w.vars[name]; w.spend(snapshot.CostReference, 1+len(parts)/4) {
				w.vars[name] = other
				visit()
				w.vars[name] = likeliest
			}
		}
	}
}

// feed records the variables in a word as feeders of another.
func (w *walker) feed(name string, word *syntax.Word) {
	w.feeders[name] = append(w.feeders[name], variablesIn(word.Parts, true)...)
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

// declaration checks the words of export, declare and the like that are no plain assignments.
func (w *walker) declaration(node *syntax.DeclClause, at scope) (exported bool) {
	exported = node.Variant.Value == "export"
	for _, arg := range node.Args {
		if arg.Name != nil {
			continue
		}
		option := arg.Value.Lit()
		if exported = exported || strings.Contains(option, "x"); option == "" || strings.Trim(option, "-+aAgrxipfF") != "" || option[0] > '-' {
			w.computed(at, "sets variables whose names it works out")
		}
	}
	if node.Variant.Value == "nameref" {
		w.computed(at, "sets variables whose names it works out")
	}
	return exported
}

// loop gives a loop's variable each of its values.
func (w *walker) loop(node *syntax.WordIter, at scope) {
	w.set(node.Name.Value, unknown, false)
	w.proof.assigned(node.Name.Value, unknown, nil)
	w.proveVariable(node.Name.Value, unknown, at)
	for i, item := range node.Items {
		value := w.expand(item, at)
		// A glob may pick sources as data. As a kept value it is followed wherever the loop uses it.
		if !strings.Contains(value, "*") || len(node.Items) > maxOthers {
			w.named(value, at)
		}
		w.set(node.Name.Value, value, i > 0)
	}
}
