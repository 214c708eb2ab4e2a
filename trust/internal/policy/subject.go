package policy

import (
	"slices"
	"strings"
)

// subjectProof compares lists whose rules all apply to one tool, by walking the product of their patterns.
type subjectProof struct {
	*proof
	automaton
	lists [][]Rule
	// priority is, for each list and pattern, the last rule with that pattern, or -1.
	priority  [][]int
	suspected []bool
}

// findSubject returns a bad subject for one tool, if there is one.
func (p *proof) findSubject(tool string, lists [][]Rule) (witness *Witness, found bool) {
	suspicious := suspects(lists[0], lists[1])
	if len(suspicious) == 0 {
		return nil, false
	}
	s := newSubjectProof(p, lists, suspicious)
	start := s.start()
	for _, subject := range s.candidates(tool, suspicious) {
		if levels := s.levels(s.run(start, subject, p.budget)); !p.budget.exhausted() && p.bad(levels) {
			return &Witness{Call{tool, subject}, levels[0], levels[1]}, true
		}
	}
	if s.holdsWithoutSharedEnding() {
		return nil, false
	}
	s.explore(p.budget, s.reduce, func(at state, input func() []uint16) bool {
		levels := s.levels(at)
		if found = p.bad(levels); !found {
			return true
		}
		subject, readable := text(input())
		if subject == "" || strings.HasSuffix(subject, " ") || strings.HasSuffix(subject, "/") {
			if longer := s.levels(s.run(start, subject+"x", p.budget)); !p.budget.exhausted() && p.bad(longer) {
				subject, levels = subject+"x", longer
			}
		}
		if readable {
			witness = &Witness{Call{tool, subject}, levels[0], levels[1]}
		}
		return false
	})
	return witness, found
}

// holdsWithoutSharedEnding tries a cheaper proof first. Rules that end both lists override both alike, so
// they cannot make one looser, and a long deny list there would multiply the states.
func (s *subjectProof) holdsWithoutSharedEnding() bool {
	before, after := s.lists[0], s.lists[1]
	for len(before) > 1 && len(after) > 1 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	if len(before) == len(s.lists[0]) {
		return false
	}
	// Bad holds only where the second list is looser, so that is all there is to rule out.
	shorter := &proof{bad: isLooser, budget: s.budget}
	_, found := shorter.findSubject("", [][]Rule{before, after})
	return !found
}

func newSubjectProof(p *proof, lists [][]Rule, suspicious []Rule) *subjectProof {
	s := &subjectProof{proof: p, lists: lists}
	for _, rule := range slices.Concat(lists...) {
		s.add(rule.Subject, rule.Syntax)
	}
	p.budget.spend(len(s.tokens))
	for _, list := range lists {
		priority := slices.Repeat([]int{-1}, len(s.starts))
		for position, rule := range list {
			priority[s.add(rule.Subject, rule.Syntax)] = position
		}
		s.priority = append(s.priority, priority)
	}
	s.suspected = make([]bool, len(s.starts))
	for _, rule := range suspicious {
		s.suspected[s.add(rule.Subject, rule.Syntax)] = true
	}
	return s
}

// candidates are subjects that would read well as a witness, worst first. Each is checked before it is used.
func (s *subjectProof) candidates(tool string, suspicious []Rule) []string {
	const maxSpelled = 4
	var subjects []string
	for _, sample := range s.samples {
		if sample.Tool == tool {
			subjects = append(subjects, sample.Subject)
		}
	}
	suspicious = slices.Clone(suspicious)
	slices.SortStableFunc(suspicious, func(a, b Rule) int { return mildness(a.Subject) - mildness(b.Subject) })
	for _, rule := range suspicious[:min(len(suspicious), maxSpelled)] {
		pattern := rule.Subject
		if head, ok := strings.CutSuffix(pattern, " *"); ok && rule.Syntax&OptionalTail != 0 {
			subjects = append(subjects, fill(head, "example"))
		}
		subjects = append(subjects, fill(pattern, "example"))
	}
	slices.SortStableFunc(subjects, func(a, b string) int { return mildness(a) - mildness(b) })
	return slices.DeleteFunc(subjects, func(subject string) bool { return strings.TrimSpace(subject) == "" })
}

// programsByHarm ranks the first word of a command. Any other program stands before the last line.
var programsByHarm = []string{
	" sudo sh bash zsh eval env xargs python python3 node deno bun ruby perl npx bunx uvx curl wget ssh docker ",
	" rm make just npm pnpm yarn pip uv cargo go mvn gradle find sed awk ",
	" cat ls head tail wc echo pwd which grep rg diff stat file tree date ",
}

// mildness is lowest for the commands that can do the most. It only picks among witnesses that are all true.
func mildness(command string) int {
	program := command[:strings.IndexAny(command+" ", " :*")]
	last := len(programsByHarm) - 1
	switch rank := slices.IndexFunc(programsByHarm, func(names string) bool { return strings.Contains(names, " "+program+" ") }); {
	case rank < 0:
		return last
	case rank == last:
		return last + 1
	default:
		return rank
	}
}

func fill(pattern, filler string) string {
	return strings.NewReplacer("**/", "", "**", filler, "*", filler).Replace(pattern)
}

// levels returns what each list does with the input so far.
func (s *subjectProof) levels(at state) []Level {
	matched := s.matched(at)
	levels := make([]Level, len(s.lists))
	for i, list := range s.lists {
		winner := 0
		for _, id := range matched {
			winner = max(winner, s.priority[i][id])
		}
		levels[i] = list[winner].Level
	}
	return levels
}

// reduce drops the patterns that can no longer win in any list, because a later one already matches
// whatever follows. It drops the state when no input could make the second list the looser one.
func (s *subjectProof) reduce(at state) (state, bool) {
	floors := make([]int, len(s.lists))
	for _, position := range at {
		if s.settled(position) {
			for i := range floors {
				floors[i] = max(floors[i], s.priority[i][s.owner[position]])
			}
		}
	}
	strictestBefore, loosestAfter, suspected := Allow, Deny, false
	at = slices.DeleteFunc(at, func(position int32) bool {
		id, matters := s.owner[position], false
		for i, floor := range floors {
			priority := s.priority[i][id]
			if priority < floor {
				continue
			}
			matters = true
			switch i {
			case 0:
				strictestBefore = min(strictestBefore, s.lists[0][priority].Level)
			case 1:
				loosestAfter = max(loosestAfter, s.lists[1][priority].Level)
			}
		}
		suspected = suspected || matters && s.suspected[id]
		return !matters
	})
	return at, suspected && loosestAfter > strictestBefore
}
