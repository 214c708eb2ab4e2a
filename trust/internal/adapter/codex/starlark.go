package codex

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// The limits on a rules file that is compared. One past them is judged by its bytes.
const (
	maxPrefixes     = 10_000
	maxPatternWords = 64
	maxRuleBytes    = 4 << 20
)

// rule is one call of prefix_rule. Each place in its pattern holds one or more alternatives.
type rule struct {
	pattern                 [][]string
	decision, justification string
	line                    int
}

// parseRules reads the part of Starlark that rules files are written in: calls of prefix_rule with literal
// arguments. It takes only what Codex surely takes, and evaluates nothing.
func parseRules(source string) ([]rule, error) {
	p := &ruleParser{rest: strings.ReplaceAll(source, "\r\n", "\n"), line: 1}
	if !utf8.ValidString(source) || strings.ContainsAny(p.rest, "\r\x00") {
		return nil, p.fail("the file is not plain UTF-8 text")
	}
	if strings.HasPrefix(source, decode.BOM) {
		return nil, p.fail("the file begins with a byte order mark, which Codex rejects")
	}
	var rules []rule
	prefixes, size := 0, 0
	for {
		if p.skip(); p.rest == "" {
			return rules, nil
		}
		if p.column > 0 || !p.take("prefix_rule(") {
			return nil, p.fail("it holds more than plain calls of prefix_rule")
		}
		next, err := p.call()
		if err != nil {
			return nil, err
		}
		count, length := 1, 0
		for _, alternatives := range next.pattern {
			count = min(count*len(alternatives), maxPrefixes+1)
			length += len(slices.MaxFunc(alternatives, func(a, b string) int { return len(a) - len(b) }))
		}
		if prefixes, size = prefixes+count, size+count*length; prefixes > maxPrefixes || size > maxRuleBytes {
			return nil, p.fail(fmt.Sprintf("its patterns expand past the limit of %d commands or %d bytes", maxPrefixes, maxRuleBytes))
		}
		rules = append(rules, next)
	}
}

type ruleParser struct {
	rest         string
	line, column int
}

func (p *ruleParser) fail(cause string) error { return &parse.Error{Line: p.line, Cause: cause} }

// take passes over text that holds no line break.
func (p *ruleParser) take(text string) bool {
	rest, found := strings.CutPrefix(p.rest, text)
	if found {
		p.rest, p.column = rest, p.column+len(text)
	}
	return found
}

// skip passes over spaces, comments and line breaks. Codex takes no tabs.
func (p *ruleParser) skip() {
	for {
		switch {
		case p.take(" "):
		case strings.HasPrefix(p.rest, "#"):
			comment, _, _ := strings.Cut(p.rest, "\n")
			p.take(comment)
		case strings.HasPrefix(p.rest, "\n"):
			p.rest, p.line, p.column = p.rest[1:], p.line+1, 0
		default:
			return
		}
	}
}

// sequence reads elements separated by commas, up to the closing bracket.
func (p *ruleParser) sequence(closing string, element func() error) error {
	for {
		if p.skip(); p.take(closing) {
			return nil
		}
		if err := element(); err != nil {
			return err
		}
		if p.skip(); !p.take(",") && !strings.HasPrefix(p.rest, closing) {
			return p.fail("a comma or " + closing + " is missing, or a tab is used")
		}
	}
}

func (p *ruleParser) call() (rule, error) {
	result := rule{line: p.line, decision: "allow"}
	names := []string{"pattern", "decision", "justification", "match", "not_match"}
	arguments, positional := map[string]*parse.Value{}, 0
	err := p.sequence(")", func() (err error) {
		at := slices.IndexFunc(names, p.take)
		if at >= 0 {
			if p.skip(); !p.take("=") {
				return p.fail("an argument is not a literal")
			}
		} else if at, positional = positional, positional+1; at > 1 || at != len(arguments) {
			return p.fail("prefix_rule has an argument that we do not know")
		}
		if arguments[names[at]] != nil {
			return p.fail("prefix_rule repeats " + names[at])
		}
		arguments[names[at]], err = p.value(0)
		return err
	})
	if err != nil {
		return result, err
	}
	for _, place := range arguments["pattern"].Elements() {
		result.pattern = append(result.pattern, place.Strings())
	}
	if decision := arguments["decision"]; decision != nil {
		result.decision = decision.Str()
	}
	result.justification = arguments["justification"].Str()
	switch {
	case len(result.pattern) == 0 || len(result.pattern) > maxPatternWords || slices.ContainsFunc(result.pattern, func(words []string) bool { return len(words) == 0 }):
		return result, p.fail(fmt.Sprintf("a pattern is empty, or longer than the limit of %d words", maxPatternWords))
	case !slices.Contains([]string{"allow", "prompt", "forbidden"}, result.decision):
		return result, p.fail("a decision is not allow, prompt or forbidden")
	case arguments["justification"] != nil && strings.TrimSpace(result.justification) == "":
		return result, p.fail("a justification is empty")
	case !result.agrees(arguments["match"], true) || !result.agrees(arguments["not_match"], false):
		return result, p.fail("an example under match or not_match may not hold")
	}
	return result, nil
}

// value reads a string, or a list that is at most two deep.
func (p *ruleParser) value(depth int) (*parse.Value, error) {
	if p.skip(); depth >= 2 || !p.take("[") {
		return p.text()
	}
	list := parse.NewList()
	err := p.sequence("]", func() error {
		element, err := p.value(depth + 1)
		list.List = append(list.List, element)
		return err
	})
	return list, err
}

func (p *ruleParser) text() (*parse.Value, error) {
	if p.rest == "" || p.rest[0] != '"' && p.rest[0] != '\'' {
		return nil, p.fail("an argument is not a literal, or a tab is used")
	}
	var text strings.Builder
	for i := 1; i < len(p.rest) && p.rest[i] != '\n'; i++ {
		switch c := p.rest[i]; {
		case c == p.rest[0]:
			p.take(p.rest[:i+1])
			return parse.NewString(text.String()), nil
		case c != '\\':
			text.WriteByte(c)
		case i+1 < len(p.rest) && strings.IndexByte(`\"'nt`, p.rest[i+1]) >= 0:
			i++
			text.WriteByte("\\\"'\n\t"[strings.IndexByte(`\"'nt`, p.rest[i])])
		default:
			return nil, p.fail("a string has an escape that we do not know")
		}
	}
	return nil, p.fail("a string is not closed")
}

// agrees reports whether each example surely matches the rule, or surely does not. Codex checks them on loading.
func (r rule) agrees(examples *parse.Value, want bool) bool {
	if examples != nil && !examples.Is(parse.List) {
		return false
	}
	return !slices.ContainsFunc(examples.Elements(), func(example *parse.Value) bool {
		words := example.Strings()
		if example.Is(parse.String) {
			words = splitExample(example.Text)
		}
		// A program's path may be matched by its last part.
		if len(words) == 0 || !want && strings.ContainsAny(words[0], `/\`) {
			return true
		}
		matches := len(words) >= len(r.pattern)
		for i := 0; matches && i < len(r.pattern); i++ {
			matches = slices.Contains(r.pattern[i], words[i])
		}
		return matches != want
	})
}

// splitExample splits a command line into words. It gives none for one that needs more than plain quotes.
func splitExample(line string) []string {
	if strings.ContainsAny(line, "\\#\n\t") {
		return nil
	}
	var words []string
	var word strings.Builder
	quote, inWord := rune(0), false
	for _, r := range line + " " {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote != 0 || r != ' ':
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil
	}
	return words
}
