package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trustgate/trustgate/internal/safetext"
)

// Level is what happens to a call.
type Level uint8

// The levels, strictest first.
const (
	Deny Level = iota
	Ask
	// Mode is a call that no rule names, which the agent's permission mode decides.
	Mode
	Allow
)

func (l Level) String() string { return [...]string{"deny", "ask", "default", "allow"}[l] }

// Rule gives a level to the calls whose tool and subject match its two patterns.
type Rule struct {
	Tool, Subject string
	// Syntax applies to Subject. Tool takes the list's ToolSyntax.
	Syntax Syntax
	Level  Level
	// When names a further condition that we cannot evaluate, such as a regular expression.
	// Rules with the same text hold together, and the proof covers both outcomes.
	When string
}

// Rules is an ordered list in which the last matching rule wins.
// For a list in which the first or the strictest wins, reorder it.
type Rules struct {
	List       []Rule
	Default    Level
	ToolSyntax Syntax
	// Samples are everyday calls. One of them is the witness if it can be, the earliest first.
	Samples []Call
}

// Call is a tool and what it is used on.
type Call struct{ Tool, Subject string }

// Witness is a call that shows a list to be looser.
type Witness struct {
	Call
	Before, After Level
}

// maxConditions bounds the conditions that one proof considers, each of which doubles its work.
const maxConditions = 8

func (r Rules) unset() Value { return Rules{Default: r.Default, ToolSyntax: r.ToolSyntax} }

func isLooser(levels []Level) bool { return levels[1] > levels[0] }

func (r Rules) compare(value Value, budget *Budget) Verdict {
	before := value.(Rules)
	if verdict := search([]Rules{before, r}, isLooser, budget); verdict.Effect == Looser {
		return verdict
	}
	// Telling tighter from same is only for show, so it may not use up the budget of real proofs.
	spare := &Budget{spent: MaxSteps - min(MaxSteps/50, MaxSteps-budget.spent)}
	spentBefore := spare.spent
	reverse := search([]Rules{r, before}, isLooser, spare)
	budget.spend((spare.spent - spentBefore) / 4)
	if reverse.Effect == Looser {
		return Verdict{Effect: Tighter}
	}
	return Verdict{Effect: Same}
}

func (r Rules) regress(then, approved, now Value, budget *Budget) Verdict {
	lists := []Rules{now.(Rules), r, then.(Rules), approved.(Rules)}
	if slices.Equal(lists[0].List, lists[2].List) && slices.Equal(lists[1].List, lists[3].List) &&
		lists[0].Default == lists[2].Default && lists[1].Default == lists[3].Default {
		return Verdict{Effect: Same}
	}
	return search(lists, func(levels []Level) bool {
		now, replayed, then, approved := levels[0], levels[1], levels[2], levels[3]
		return replayed > now && (now < then || replayed > approved)
	}, budget)
}

// search looks for a call whose levels under the lists are bad, and returns Same if there is none.
// Bad may only hold where the second list is looser than the first.
func search(lists []Rules, bad func([]Level) bool, budget *Budget) Verdict {
	p := &proof{bad: bad, budget: budget, samples: lists[1].Samples, toolSyntax: lists[1].ToolSyntax}
	var conditions []string
	for _, list := range lists {
		rules := append([]Rule{{Tool: "*", Subject: "*", Level: list.Default}}, list.List...)
		p.lists = append(p.lists, rules)
		for i := range rules {
			rules[i] = rules[i].widened()
			rule := rules[i]
			if rule.When != "" && len(conditions) <= maxConditions && !slices.Contains(conditions, rule.When) {
				conditions = append(conditions, rule.When)
			}
		}
	}
	if len(suspects(p.lists[0], p.lists[1])) == 0 {
		return Verdict{Effect: Same}
	}
	all := p.lists
	for holding := 0; holding < 1<<len(conditions); holding++ {
		if holding > 0 && len(conditions) > maxConditions {
			return Verdict{Reason: fmt.Sprintf("has more than %d conditions that cannot be compared", maxConditions)}
		}
		p.lists = make([][]Rule, len(all))
		for i, list := range all {
			p.lists[i] = slices.DeleteFunc(slices.Clone(list), func(rule Rule) bool {
				at := slices.Index(conditions, rule.When)
				return rule.When != "" && (at < 0 || holding&(1<<at) == 0)
			})
		}
		witness, found := p.find()
		switch {
		case found && witness != nil && !dependsOnCondition(all, witness.Call, p.toolSyntax):
			return Verdict{Witness: witness}
		case found && witness != nil:
			return Verdict{Reason: fmt.Sprintf("%s can go from %s to %s, depending on conditions in the rules", witness.Tool, witness.Before, witness.After)}
		case found:
			return Verdict{Reason: "lets through a call that was stopped"}
		case budget.exhausted():
			return Verdict{Reason: fmt.Sprintf("could not be proved tighter within the limit of %d steps", MaxSteps)}
		}
	}
	return Verdict{Effect: Same}
}

// widened makes a rule safe to reason about when part of it was replaced by a secret's fingerprint. That part
// may have been any text, so the rule becomes a wider one that may or may not apply.
func (r Rule) widened() Rule {
	if tool, subject := safetext.ReplaceFingerprints(r.Tool, "**"), safetext.ReplaceFingerprints(r.Subject, "**"); tool != r.Tool || subject != r.Subject {
		r.Tool, r.Subject, r.When = tool, subject, r.When+"\x00"+r.Tool+"\x00"+r.Subject
	}
	return r
}

func dependsOnCondition(lists [][]Rule, call Call, toolSyntax Syntax) bool {
	return slices.ContainsFunc(slices.Concat(lists...), func(rule Rule) bool {
		return rule.When != "" && Matches(rule.Tool, toolSyntax, call.Tool) && Matches(rule.Subject, rule.Syntax, call.Subject)
	})
}

// suspects returns the rules of which one must match any call that after treats more loosely than before.
//
// Take a subsequence that both lists share. If a call's two winning rules are both in it, they are the same
// rule. So one winner is outside it: an added rule, which loosens nothing if it denies, or a removed rule,
// whose loss loosens nothing if it allowed.
func suspects(before, after []Rule) []Rule {
	places := make(map[Rule][]int, len(before))
	for i, rule := range before {
		places[rule] = append(places[rule], i)
	}
	var added, removed []Rule
	next := 0
	for _, rule := range after {
		if at, _ := slices.BinarySearch(places[rule], next); at < len(places[rule]) {
			removed, next = append(removed, before[next:places[rule][at]]...), places[rule][at]+1
		} else if rule.Level != Deny {
			added = append(added, rule)
		}
	}
	removed = append(removed, before[next:]...)
	return append(added, slices.DeleteFunc(removed, func(rule Rule) bool { return rule.Level == Allow })...)
}

// proof is one exact search over all tools and subjects. Each list begins with a rule that matches everything.
type proof struct {
	lists      [][]Rule
	bad        func([]Level) bool
	samples    []Call
	toolSyntax Syntax
	budget     *Budget
}

// toolClass stands for all the tool names that match the same patterns.
type toolClass struct {
	name     string
	readable bool
	patterns []int32
	// order puts the tools that people know first.
	order int
}

// find returns a bad call, if there is one. The witness is nil if that call cannot be written as text.
func (p *proof) find() (witness *Witness, found bool) {
	var tools automaton
	byPattern := make([]map[int32][]int, len(p.lists))
	for i, list := range p.lists {
		byPattern[i] = map[int32][]int{}
		for position, rule := range list {
			id := tools.add(rule.Tool, p.toolSyntax)
			byPattern[i][id] = append(byPattern[i][id], position)
		}
	}
	try := func(class toolClass) bool {
		lists := make([][]Rule, len(p.lists))
		for i, list := range p.lists {
			var positions []int
			for _, id := range class.patterns {
				positions = append(positions, byPattern[i][id]...)
			}
			slices.Sort(positions)
			for _, position := range positions {
				rule := list[position]
				rule.Tool, rule.When = "", ""
				lists[i] = append(lists[i], rule)
			}
			p.budget.spend(len(positions))
		}
		if witness, found = p.findSubject(class.name, lists); !class.readable {
			witness = nil
		}
		return found
	}
	tried := map[string]bool{}
	isNew := func(patterns []int32) bool {
		key := fmt.Sprint(patterns)
		defer func() { tried[key] = true }()
		return !tried[key]
	}
	start := tools.start()
	for _, sample := range p.samples {
		patterns := tools.matched(tools.run(start, sample.Tool, p.budget))
		if !p.budget.exhausted() && isNew(patterns) && try(toolClass{name: sample.Tool, readable: true, patterns: patterns}) {
			return witness, true
		}
	}
	for _, class := range p.toolClasses(&tools, isNew) {
		if p.budget.exhausted() || try(class) {
			break
		}
	}
	return witness, found
}

// toolClasses returns a name for each new set of patterns that a tool under a suspect rule can match.
func (p *proof) toolClasses(tools *automaton, isNew func([]int32) bool) []toolClass {
	suspected := map[int32]bool{}
	for _, rule := range suspects(p.lists[0], p.lists[1]) {
		suspected[tools.add(rule.Tool, p.toolSyntax)] = true
	}
	var classes []toolClass
	tools.explore(p.budget, func(s state) (state, bool) {
		return s, slices.ContainsFunc(s, func(position int32) bool { return suspected[tools.owner[position]] })
	}, func(s state, input func() []uint16) bool {
		if patterns := tools.matched(s); slices.ContainsFunc(patterns, func(id int32) bool { return suspected[id] }) && isNew(patterns) {
			name, readable := text(input())
			// A name that some rule spells out reads better than one made up to fit a wildcard.
			class := toolClass{name, readable, patterns, 1}
			if _, spelled := tools.ids[patternKey{name, p.toolSyntax}]; spelled {
				class.order = 0
			} else if longer := tools.matched(tools.run(s, "tool", p.budget)); slices.Equal(longer, patterns) {
				class.name += "tool"
			}
			classes = append(classes, class)
		}
		return true
	})
	slices.SortStableFunc(classes, func(a, b toolClass) int { return cmp.Compare(a.order, b.order) })
	return classes
}
