package policy

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// evaluator decides calls with regular expressions. It shares no code with the automaton.
type evaluator map[patternKey]*regexp.Regexp

func (e evaluator) matches(pattern string, syntax Syntax, text string) bool {
	key := patternKey{pattern, syntax}
	if e[key] == nil {
		tail := ""
		if head, ok := strings.CutSuffix(pattern, " *"); ok && syntax&OptionalTail != 0 {
			pattern, tail = head, "( .*)?"
		}
		source := regexp.MustCompile(`\*\*+/|\*+|\?|[^*?]`).ReplaceAllStringFunc(pattern, func(part string) string {
			segments := syntax&Segments != 0
			switch {
			case part == "*" && segments:
				return "[^/]*"
			case part[0] == '*' && strings.HasSuffix(part, "/") && segments:
				return "(.*/)?"
			case part[0] == '*':
				return ".*" + strings.TrimLeft(part, "*")
			case part == "?" && syntax&Question != 0 && segments:
				return "[^/]"
			case part == "?" && syntax&Question != 0:
				return "."
			}
			return regexp.QuoteMeta(part)
		})
		e[key] = regexp.MustCompile("(?s)^" + source + tail + "$")
	}
	return e[key].MatchString(text)
}

func (e evaluator) level(rules Rules, call Call) Level {
	for _, rule := range slices.Backward(rules.List) {
		if e.matches(rule.Tool, rules.ToolSyntax, call.Tool) && e.matches(rule.Subject, rule.Syntax, call.Subject) {
			return rule.Level
		}
	}
	return rules.Default
}

// allTexts returns every string of at most n letters.
func allTexts(letters string, n int) []string {
	texts := []string{""}
	for i := 0; len(texts[i]) < n; i++ {
		for _, letter := range letters {
			texts = append(texts, texts[i]+string(letter))
		}
	}
	return texts
}

func randomRule(random *rand.Rand) Rule {
	pattern := func(letters string, longest int) string {
		var text strings.Builder
		for range random.IntN(longest + 1) {
			text.WriteByte(letters[random.IntN(len(letters))])
		}
		return text.String()
	}
	rule := Rule{Tool: []string{"*", "*", "t", "t", "u", "t*", "?", "*u"}[random.IntN(8)], Subject: pattern("ab /**?", 4),
		Syntax: Syntax(random.IntN(8)), Level: Level(random.IntN(4))}
	if random.IntN(4) == 0 {
		rule.Subject = pattern("ab", 1) + " *"
	}
	return rule
}

func randomRules(random *rand.Rand) Rules {
	rules := Rules{Default: Level(random.IntN(4)), ToolSyntax: Question}
	for range random.IntN(6) {
		rules.List = append(rules.List, randomRule(random))
	}
	return rules
}

// mutate makes the small edits that real config gets, which are the hard ones to judge.
func mutate(random *rand.Rand, rules Rules) Rules {
	rules.List = slices.Clone(rules.List)
	for range 1 + random.IntN(2) {
		n := len(rules.List)
		switch choice := random.IntN(4); {
		case n == 0 || choice == 0:
			rules.List = slices.Insert(rules.List, random.IntN(n+1), randomRule(random))
		case choice == 1:
			at := random.IntN(n)
			rules.List = slices.Delete(rules.List, at, at+1)
		case choice == 2:
			rules.List[random.IntN(n)].Level = Level(random.IntN(4))
		default:
			i, j := random.IntN(n), random.IntN(n)
			rules.List[i], rules.List[j] = rules.List[j], rules.List[i]
		}
	}
	return rules
}

var (
	someTools    = allTexts("tuv", 2)
	someSubjects = allTexts("abc /", 4)
)

// subjectsOf remembers which of someSubjects each pattern matches.
var subjectsOf = map[patternKey][]int{}

// table returns the level of every short call, for each tool and then each subject.
func (e evaluator) table(rules Rules, holding string) []Level {
	levels := slices.Repeat([]Level{rules.Default}, len(someTools)*len(someSubjects))
	for _, rule := range rules.List {
		key := patternKey{rule.Subject, rule.Syntax}
		matched, known := subjectsOf[key]
		for i := 0; !known && i < len(someSubjects); i++ {
			if e.matches(rule.Subject, rule.Syntax, someSubjects[i]) {
				matched = append(matched, i)
			}
		}
		subjectsOf[key] = matched
		for t, tool := range someTools {
			if strings.Contains(holding, rule.When) && e.matches(rule.Tool, rules.ToolSyntax, tool) {
				for _, i := range matched {
					levels[t*len(someSubjects)+i] = rule.Level
				}
			}
		}
	}
	return levels
}

// findCall returns a short call at whose place in the tables bad holds.
func findCall(bad func(at int) bool) (Call, bool) {
	for at := range len(someTools) * len(someSubjects) {
		if bad(at) {
			return Call{someTools[at/len(someSubjects)], someSubjects[at%len(someSubjects)]}, true
		}
	}
	return Call{}, false
}

// holdAgainstBruteForce checks that a proof is never wrong, and that every witness is real.
func holdAgainstBruteForce(t *testing.T, e evaluator, before, after Rules) Effect {
	t.Helper()
	verdict := Compare(before, after, &Budget{})
	if verdict.Effect == Looser {
		w := verdict.Witness
		if w == nil || e.level(before, w.Call) != w.Before || e.level(after, w.Call) != w.After || w.After <= w.Before {
			t.Fatalf("witness %+v is not real (%s)\nbefore %+v\nafter  %+v", w, verdict.Reason, before, after)
		}
		return Looser
	}
	was, is := e.table(before, ""), e.table(after, "")
	if call, found := findCall(func(at int) bool { return is[at] > was[at] || verdict.Effect == Same && is[at] != was[at] }); found {
		t.Fatalf("effect %d is refuted by %+v\nbefore %+v\nafter  %+v", verdict.Effect, call, before, after)
	}
	return verdict.Effect
}

func TestProofAgreesWithBruteForce(t *testing.T) {
	random, e := rand.New(rand.NewPCG(1, 2)), evaluator{}
	seen := map[Effect]int{}
	const pairs = 3000
	for range pairs {
		before := randomRules(random)
		seen[holdAgainstBruteForce(t, e, before, mutate(random, before))]++
	}
	for _, effect := range []Effect{Looser, Tighter, Same} {
		if seen[effect] < pairs/10 {
			t.Errorf("only %d of %d pairs had effect %d, so it is hardly tested", seen[effect], pairs, effect)
		}
	}
}

func TestProofCoversBothOutcomesOfACondition(t *testing.T) {
	random, e := rand.New(rand.NewPCG(3, 4)), evaluator{}
	proved := 0
	for range 150 {
		before := randomRules(random)
		for i := range before.List {
			before.List[i].When = []string{"", "p", "q"}[random.IntN(3)]
		}
		after := mutate(random, before)
		if Compare(before, after, &Budget{}).Effect == Looser {
			continue
		}
		proved++
		for _, holding := range []string{"", "p", "q", "pq"} {
			was, is := e.table(before, holding), e.table(after, holding)
			if call, found := findCall(func(at int) bool { return is[at] > was[at] }); found {
				t.Fatalf("refuted by %+v when %q holds\nbefore %+v\nafter  %+v", call, holding, before, after)
			}
		}
	}
	if proved < 30 {
		t.Errorf("only %d proofs", proved)
	}
}

func TestRegressAgreesWithBruteForce(t *testing.T) {
	random, e := rand.New(rand.NewPCG(5, 6)), evaluator{}
	seen := map[Effect]int{}
	for range 200 {
		then, project := randomRules(random), randomRules(random).List
		now := mutate(random, then)
		approved, replayed := then, now
		approved.List, replayed.List = slices.Concat(then.List, project), slices.Concat(now.List, project)
		bad := func(then, approved, now, replayed Level) bool {
			return replayed > now && (now < then || replayed > approved)
		}
		verdict := Regress(then, approved, now, replayed, &Budget{})
		if seen[verdict.Effect]++; verdict.Effect == Looser {
			if c := verdict.Witness.Call; !bad(e.level(then, c), e.level(approved, c), e.level(now, c), e.level(replayed, c)) {
				t.Fatalf("witness %+v is not real", verdict.Witness)
			}
			continue
		}
		a, b, c, d := e.table(then, ""), e.table(approved, ""), e.table(now, ""), e.table(replayed, "")
		if call, found := findCall(func(at int) bool { return bad(a[at], b[at], c[at], d[at]) }); found {
			t.Fatalf("refuted by %+v", call)
		}
	}
	if seen[Looser] < 10 || seen[Same] < 10 {
		t.Errorf("effects seen: %v", seen)
	}
}

func FuzzProof(f *testing.F) {
	f.Add("*=1,rm *=0", "*=1,rm *=0,rm -rf *=1", uint8(3))
	f.Add("a/**=3,**/b=0", "a/*=3,**/b/**=0", uint8(5))
	parse := func(text string, syntax Syntax) Rules {
		rules := Rules{Default: Ask}
		for part := range strings.SplitSeq(text, ",") {
			if subject, level, ok := strings.Cut(part, "="); ok && level != "" {
				rules.List = append(rules.List, Rule{Tool: "*", Subject: subject, Syntax: syntax, Level: Level(level[0] % 4)})
			}
		}
		return rules
	}
	f.Fuzz(func(t *testing.T, before, after string, syntax uint8) {
		if len(before)+len(after) > 48 || strings.ContainsFunc(before+after, func(r rune) bool { return r > 0x7e }) {
			t.Skip()
		}
		a, b := parse(before, Syntax(syntax%8)), parse(after, Syntax(syntax%8))
		if strings.Contains(Compare(a, b, &Budget{}).Reason, "limit") {
			t.Skip()
		}
		clear(subjectsOf)
		holdAgainstBruteForce(t, evaluator{}, a, b)
	})
}

func bash(level Level, patterns ...string) []Rule {
	var rules []Rule
	for _, pattern := range patterns {
		rules = append(rules, Rule{Tool: "bash", Subject: pattern, Syntax: Question | OptionalTail, Level: level})
	}
	return rules
}

func TestWitnessesReadWell(t *testing.T) {
	samples := []Call{{"bash", "curl example.com"}}
	for _, c := range []struct {
		before, after []Rule
		want          string
	}{
		{bash(Ask, "*"), bash(Deny, "rm *"), "curl example.com"},
		{bash(Deny, "rm *"), append(bash(Deny, "rm *"), bash(Ask, "rm -rf *")...), "rm -rf"},
		{bash(Deny, "*.pem"), nil, "example.pem"},
	} {
		verdict := Compare(Rules{List: c.before, Default: Allow}, Rules{List: c.after, Default: Allow, Samples: samples}, &Budget{})
		if verdict.Witness == nil || verdict.Witness.Call != (Call{"bash", c.want}) {
			t.Errorf("witness is %+v, want %q", verdict.Witness, c.want)
		}
	}
}

func TestExhaustedBudgetIsLooser(t *testing.T) {
	// Each list allows all that the other does, but showing it takes a state for every subset of 24 positions.
	wide := "*a" + strings.Repeat("?", 24)
	before := Rules{List: bash(Allow, wide+"*"), Default: Deny}
	after := Rules{List: bash(Allow, wide, wide+"b"), Default: Deny}
	if verdict := Compare(before, after, &Budget{}); verdict.Effect != Looser || !strings.Contains(verdict.Reason, "limit") {
		t.Errorf("verdict is %+v, want looser for the limit", verdict)
	}
	small := func(rules Rules) Rules {
		rules.List = slices.Clone(rules.List)
		for i := range rules.List {
			rules.List[i].Subject = strings.Replace(rules.List[i].Subject, strings.Repeat("?", 20), "", 1)
		}
		return rules
	}
	if verdict := Compare(small(before), small(after), &Budget{}); verdict.Effect != Tighter {
		t.Errorf("the small control gives %+v, want tighter", verdict)
	}
}

func TestLargeRealisticListsStayWithinBudget(t *testing.T) {
	var before, after Rules
	for i := range 2000 {
		before.List = append(before.List, bash(Allow, fmt.Sprintf("tool%d run *", i))...)
		after.List = append(after.List, bash(Allow, fmt.Sprintf("tool%d run safe *", i))...)
	}
	for i := range 40 {
		guard := bash(Deny, fmt.Sprintf("*secret%d*", i))
		before.List, after.List = append(before.List, guard...), append(after.List, guard...)
	}
	if verdict := Compare(before, after, &Budget{}); verdict.Effect != Tighter {
		t.Errorf("verdict is %+v, want tighter", verdict)
	}
}
