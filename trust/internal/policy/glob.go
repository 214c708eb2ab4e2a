package policy

import (
	"slices"
	"strings"
	"unicode/utf16"
)

// Syntax says what is special in a pattern besides *, which matches any run of characters.
// Patterns are anchored and case-sensitive: to ignore case, write them all in lower case.
type Syntax uint8

// The options, which combine with |.
const (
	// Question makes ? match one UTF-16 unit, as in a JavaScript regular expression.
	Question Syntax = 1 << iota
	// OptionalTail makes a pattern that ends in " *" also match without that ending.
	OptionalTail
	// Segments keeps * and ? from matching a slash. Then ** matches anything, and **/ also nothing.
	Segments
)

// A token is a UTF-16 unit to match, or one of these.
type token int32

const (
	anyOne token = -1 - iota
	anyOneInSegment
	anyRun
	anyRunInSegment
	// skipFolders matches nothing, and may skip the anyRun and slash that follow it.
	skipFolders
	// optionalTail matches nothing, and may skip the space and anyRun that follow it.
	optionalTail
	end
)

func compile(pattern string, syntax Syntax) []token {
	tail := syntax&OptionalTail != 0 && strings.HasSuffix(pattern, " *")
	if tail {
		pattern = strings.TrimSuffix(pattern, " *")
	}
	units := utf16.Encode([]rune(pattern))
	tokens := make([]token, 0, len(units)+4)
	segments := syntax&Segments != 0
	for i := 0; i < len(units); i++ {
		switch {
		case units[i] == '*':
			first := i
			for i+1 < len(units) && units[i+1] == '*' {
				i++
			}
			switch {
			case segments && i == first:
				tokens = append(tokens, anyRunInSegment)
			case segments && i+1 < len(units) && units[i+1] == '/':
				tokens = append(tokens, skipFolders, anyRun)
			default:
				tokens = append(tokens, anyRun)
			}
		case units[i] == '?' && syntax&Question != 0 && segments:
			tokens = append(tokens, anyOneInSegment)
		case units[i] == '?' && syntax&Question != 0:
			tokens = append(tokens, anyOne)
		default:
			tokens = append(tokens, token(units[i]))
		}
	}
	if tail {
		tokens = append(tokens, optionalTail, ' ', anyRun)
	}
	return append(tokens, end)
}

// automaton runs many patterns at once. A state is the sorted set of token positions that are live.
type automaton struct {
	tokens []token
	// owner is the pattern of each position, and starts the first position of each pattern.
	owner, starts []int32
	ids           map[patternKey]int32
}

type patternKey struct {
	text   string
	syntax Syntax
}

type state []int32

// add returns a pattern's number, which equal patterns share.
func (a *automaton) add(pattern string, syntax Syntax) int32 {
	key := patternKey{pattern, syntax}
	if id, ok := a.ids[key]; ok {
		return id
	}
	if a.ids == nil {
		a.ids = map[patternKey]int32{}
	}
	id := int32(len(a.starts))
	a.ids[key], a.starts = id, append(a.starts, int32(len(a.tokens)))
	for _, t := range compile(pattern, syntax) {
		a.tokens, a.owner = append(a.tokens, t), append(a.owner, id)
	}
	return id
}

func (a *automaton) start() state {
	var s state
	for _, position := range a.starts {
		s = a.enter(s, position)
	}
	return normal(s)
}

// enter adds a position, and all that can be reached from it without input.
func (a *automaton) enter(s state, position int32) state {
	for {
		switch a.tokens[position] {
		case anyRun, anyRunInSegment:
			s = append(s, position)
		case skipFolders, optionalTail:
			s = a.enter(s, position+3)
		default:
			return append(s, position)
		}
		position++
	}
}

// step returns the state after one more unit of input.
func (a *automaton) step(s state, unit token) state {
	var next state
	for _, position := range s {
		switch t := a.tokens[position]; {
		case t == anyRun || t == anyRunInSegment && unit != '/':
			next = a.enter(next, position)
		case t == unit || t == anyOne || t == anyOneInSegment && unit != '/':
			next = a.enter(next, position+1)
		}
	}
	return normal(next)
}

func normal(s state) state {
	slices.Sort(s)
	return slices.Compact(s)
}

// matched returns the patterns that match the input so far.
func (a *automaton) matched(s state) []int32 {
	var patterns []int32
	for _, position := range s {
		if a.tokens[position] == end {
			patterns = append(patterns, a.owner[position])
		}
	}
	return patterns
}

// settled reports whether the pattern at this position matches whatever follows.
func (a *automaton) settled(position int32) bool {
	return a.tokens[position] == anyRun && a.tokens[position+1] == end
}

// run returns the state after text.
func (a *automaton) run(s state, text string, budget *Budget) state {
	for _, unit := range utf16.Encode([]rune(text)) {
		if !budget.spend(len(s)) {
			return nil
		}
		s = a.step(s, token(unit))
	}
	return s
}

// successors calls visit with one unit for each way in which s can go on: every unit that a live pattern
// names, a slash, and one that stands for all the rest.
func (a *automaton) successors(s state, visit func(unit token, next state)) {
	var wild state
	named := map[token]state{}
	for _, position := range s {
		switch t := a.tokens[position]; {
		case t >= 0:
			named[t] = append(named[t], position)
		case t != end:
			wild = append(wild, position)
			if t == anyOneInSegment || t == anyRunInSegment {
				named['/'] = append(named['/'], state{}...)
			}
		}
	}
	other := token('x')
	for _, taken := named[other]; taken; _, taken = named[other] {
		// Past z come ideographs, which have no letter case for an agent to fold.
		if other++; other == 'z'+1 {
			other = 0x4e00
		}
	}
	visit(other, a.step(wild, other))
	units := make([]token, 0, len(named))
	for unit := range named {
		units = append(units, unit)
	}
	slices.Sort(units)
	for _, unit := range units {
		visit(unit, a.step(append(named[unit], wild...), unit))
	}
}

// Matches reports whether a pattern matches the whole of a short text.
func Matches(pattern string, syntax Syntax, text string) bool {
	if pattern == "*" && syntax&Segments == 0 || !strings.ContainsAny(pattern, "*?") {
		return pattern == "*" || pattern == text
	}
	var a automaton
	a.add(pattern, syntax)
	return len(a.matched(a.run(a.start(), text, &Budget{}))) > 0
}
