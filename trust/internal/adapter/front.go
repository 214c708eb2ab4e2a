package adapter

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Front takes the tool lists and the model alias out of a prose file, so that to narrow them is no edit of its text.
type Front struct {
	// Rest is the digest of the file without those lines.
	Rest string `json:"rest"`
	// Allowed is allowed-tools, and Tools is tools.
	Allowed []string `json:"allowed,omitempty"`
	Tools   []string `json:"tools,omitempty"`
	// isAgent means that a file with no list of tools has them all.
	isAgent bool
}

// frontOf returns nil for a file without front matter that every agent reads alike.
func (s *Scan) frontOf(file File, p *Prose, noun string) *Front {
	if p.FrontMatter == "" || p.Tag != "" || s.parseHeader(file, p) != nil {
		return nil
	}
	if p.front == nil {
		p.front = splitFront(p)
	}
	if p.front.Rest == "" {
		return nil
	}
	front := *p.front
	front.isAgent = strings.Contains("/"+s.Name(file.Path), "/.claude/agents/") || noun == "agent"
	return &front
}

func splitFront(p *Prose) *Front {
	front := &Front{}
	if _, loose := p.header.First(parse.LooseYAML | parse.DuplicateKey); loose {
		return front
	}
	lines, fields := strings.SplitAfter(p.Text, "\n"), p.header.Root.Members()
	for i, field := range slices.Backward(fields) {
		from, to := field.Line-1, p.BodyLine-1
		if i+1 < len(fields) {
			to = fields[i+1].Line - 1
		}
		// A comment is text too, for an agent that shows the model the whole file.
		if from < 0 || to <= from || to > len(lines) || !strings.HasPrefix(lines[from], field.Key+":") ||
			strings.ContainsAny(strings.Join(lines[from:to], ""), "#&!%<>") {
			continue
		}
		tools := SplitTools(field.Value)
		isList := (IsString(field.Value) || IsStrings(field.Value)) && len(tools) > 0 && slices.Equal(tools, redactEach(tools))
		switch {
		case field.Key == "allowed-tools" && isList:
			front.Allowed = tools
		case field.Key == "tools" && isList:
			front.Tools = tools
		case field.Key != "model" || !isModelAlias(field.Value):
			continue
		}
		lines = slices.Delete(lines, from, to)
	}
	front.Rest = digest([]byte(strings.Join(lines, "")))
	return front
}

// narrows reports whether the text is the same as in old, and no list of tools is wider.
func (f *Front) narrows(old *Front) bool {
	if f == nil || old == nil || f.Rest != old.Rest {
		return false
	}
	tools := old.Tools
	if tools == nil && f.isAgent {
		tools = []string{"*"}
	}
	return within(f.Allowed, old.Allowed) && within(f.Tools, tools) && (f.Tools != nil || old.Tools == nil)
}

// within reports whether each rule is in a wider list, or falls under one of its rules. New rules are few and short,
// so that they cannot carry a message to the model.
func within(rules, wider []string) bool {
	const maxNewRules, maxWords, maxBytes = 8, 4, 48
	spell := strings.NewReplacer(":*)", " *)")
	added := slices.DeleteFunc(slices.Clone(rules), func(rule string) bool { return slices.Contains(wider, rule) })
	return len(added) <= maxNewRules && !slices.ContainsFunc(added, func(rule string) bool {
		tool, specifier, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
		if !wordlist.IsPlain(tool+specifier, "_-./*: ") || strings.Contains(rule, "..") || len(rule) > maxBytes ||
			len(strings.Fields(rule)) > maxWords {
			return true
		}
		return !slices.ContainsFunc(wider, func(wide string) bool {
			prefix, isPrefix := strings.CutSuffix(spell.Replace(wide), " *)")
			return wide == "*" || wide == tool || wide == "Bash(*)" && tool == "Bash" ||
				isPrefix && (rule == prefix+")" || strings.HasPrefix(spell.Replace(rule), prefix+" "))
		})
	})
}

// SplitTools reads a list of rules, which may be one string separated by commas or spaces.
func SplitTools(value *parse.Value) []string {
	texts := value.Strings()
	if value.Is(parse.Object) {
		texts = []string{value.String()}
	}
	var tools []string
	for _, text := range texts {
		depth := 0
		tools = append(tools, strings.FieldsFunc(text, func(r rune) bool {
			switch r {
			case '(':
				depth++
			case ')':
				depth--
			}
			return depth <= 0 && strings.ContainsRune(", \n", r)
		})...)
	}
	return tools
}
