package reach

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// token is a piece of JavaScript, TypeScript or Python. Comments are left out.
type token struct {
	kind tokenKind
	text string
	line int
}

type tokenKind uint8

const (
	aName tokenKind = iota + 1
	aString
	// aValue is a number, a regular expression, or a string that is put together. The code in that follows in brackets.
	aValue
	aMark
)

// tokens can be indexed past either end.
type tokens []token

func (t tokens) at(i int) token {
	if i < 0 || i >= len(t) {
		return token{}
	}
	return t[i]
}

// is reports whether the names and marks from i on are these.
func (t tokens) is(i int, texts ...string) bool {
	for n, text := range texts {
		if found := t.at(i + n); found.text != text || found.kind != aName && found.kind != aMark {
			return false
		}
	}
	return true
}

// isMember reports whether a name follows a dot.
func (t tokens) isMember(i int) bool { return t.is(i-1, ".") }

// lexer splits code into tokens. Unlike the search for names in sites.go it must be exact, since a proof rests on it.
// So it gives up wherever only a parser could tell what follows.
type lexer struct {
	text     string
	lang     language
	at, line int
	depth    int
	tokens   tokens
	failed   bool
	// conditions holds, for each open round bracket, whether it belongs to an if or a loop. closedCondition is that of
	// the last one that was closed.
	conditions      []bool
	closedCondition bool
}

// maxScriptTokens bounds the memory that one script takes.
const maxScriptTokens = 1_000_000

// lex returns the tokens of a text, as far as it can be read for sure. If that is not all, it also returns the line.
// It overwrites room.
func lex(text string, lang language, room tokens) (found tokens, failedAt int) {
	l := &lexer{text: strings.TrimPrefix(text, "\ufeff"), lang: lang, line: 1, tokens: slices.Grow(room[:0], min(len(text)/4, maxScriptTokens))}
	if strings.HasPrefix(l.text, "#!") {
		l.skipLine()
	}
	if l.code(false); l.failed || l.at < len(l.text) {
		return l.tokens, l.line
	}
	return l.tokens, 0
}

func (l *lexer) emit(kind tokenKind, text string) {
	l.tokens = append(l.tokens, token{kind, text, l.line})
	l.failed = l.failed || len(l.tokens) >= maxScriptTokens
}

func (l *lexer) has(prefix string) bool { return strings.HasPrefix(l.text[l.at:], prefix) }

func (l *lexer) skipLine() {
	for l.at < len(l.text) && !l.has("\n") && !l.has("\r") && (l.lang == python || !l.has("\u2028") && !l.has("\u2029")) {
		l.at++
	}
}

// code reads to the end of the text or, within a string, to the end of the placeholder.
func (l *lexer) code(inString bool) {
	const maxDepth = 32
	if l.depth++; l.depth > maxDepth {
		l.failed = true
	}
	defer func() { l.depth-- }()
	for brackets := 0; l.at < len(l.text) && !l.failed; {
		switch b := l.text[l.at]; {
		case inString && brackets == 0 && (b == '}' || b == ':' && l.lang == python):
			return
		case b == '\n' || b == '\r':
			if l.lang == python && brackets == 0 {
				l.emit(aMark, ";")
			}
			if l.at++; b == '\n' {
				l.line++
			}
		case b == ' ' || b == '\t':
			l.at++
		case l.lang == python && b == '#', l.lang == javascript && l.has("//"):
			l.skipLine()
		case l.lang == python && (l.has("\\\n") || l.has("\\\r\n")):
			l.at, l.line = l.at+strings.IndexByte(l.text[l.at:], '\n')+1, l.line+1
		case l.lang == javascript && l.has("/*"):
			comment, _, closed := strings.Cut(l.text[l.at+2:], "*/")
			l.at, l.line, l.failed = min(len(l.text), l.at+len(comment)+4), l.line+strings.Count(comment, "\n"), !closed
		case b == '"' || b == '\'' || b == '`' && l.lang == javascript:
			l.quoted("")
		case isNameByte(b):
			l.name()
		case b == '/' && l.lang == javascript:
			l.slash()
		case b < ' ' || b > '~' || b == '\\' || l.lang == javascript && (l.has("<!--") || l.has("-->")):
			// Escapes and other alphabets can spell a name in a second way.
			l.failed = true
		default:
			brackets += max(0, min(1, strings.IndexByte("([{", b)+1)) - max(0, min(1, strings.IndexByte(")]}", b)+1))
			l.mark()
		}
	}
}

func (l *lexer) mark() {
	size := 1
	for _, long := range [...]string{"...", "===", "!==", "==", "!=", "=>", "++", "--"} {
		if long[0] == l.text[l.at] && l.has(long) {
			size = len(long)
			break
		}
	}
	switch last := len(l.tokens) - 1; l.text[l.at] {
	case '(':
		isKeyword := l.tokens.at(last).kind == aName && wordlist.In(l.tokens.at(last).text, "if while for with") && !l.tokens.isMember(last) ||
			l.tokens.is(last-1, "for", "await")
		l.conditions = append(l.conditions, isKeyword)
	case ')':
		if n := len(l.conditions) - 1; n >= 0 {
			l.closedCondition, l.conditions = l.conditions[n], l.conditions[:n]
		}
	}
	l.emit(aMark, l.text[l.at:l.at+size])
	l.at += size
}

func (l *lexer) name() {
	start := l.at
	for l.at < len(l.text) && isNameByte(l.text[l.at]) {
		l.at++
	}
	switch word := l.text[start:l.at]; {
	case l.lang == python && (l.has(`"`) || l.has("'")) && wordlist.In(strings.ToLower(word), "r b u f t rb br fr rf tr rt"):
		l.quoted(strings.ToLower(word))
	case word[0] >= '0' && word[0] <= '9':
		// The dot in "1. / 2" belongs to the number.
		if l.has(".") && !l.has("..") && strings.Trim(word, "0123456789_") == "" {
			l.at++
		}
		l.emit(aValue, "")
	default:
		l.emit(aName, word)
	}
}

// slash reads a division or a regular expression, which the token before it tells apart.
func (l *lexer) slash() {
	last := len(l.tokens) - 1
	before := l.tokens.at(last)
	isWord := func(i int, words string) bool {
		return l.tokens.at(i).kind == aName && wordlist.In(l.tokens.at(i).text, words) && !l.tokens.isMember(i) && !l.tokens.is(i-1, "#")
	}
	const keywords = "return typeof instanceof in new delete void throw case do else default extends"
	endsValue := func(i int) bool {
		return l.tokens.at(i).kind != aMark && l.tokens.at(i).kind != 0 && !isWord(i, keywords) || l.tokens.is(i, "]") ||
			l.tokens.is(i, ")") && !l.closedCondition
	}
	switch {
	case before.kind == aMark && wordlist.In(before.text, "} ++ -- > <"), isWord(last, "of yield await"),
		l.tokens.is(last, "!") && (endsValue(last-1) || l.tokens.is(last-1, "!") || l.tokens.is(last-1, "}")),
		endsValue(last) && before.line < l.line:
		l.failed = true
	case endsValue(last):
		l.mark()
	default:
		inClass := false
		for l.at++; l.at < len(l.text) && (inClass || l.text[l.at] != '/') && l.text[l.at] != '\n'; l.at++ {
			if b := l.text[l.at]; b == '\\' {
				l.at++
			} else if b == '[' || b == ']' {
				inClass = b == '['
			}
		}
		l.failed = l.at >= len(l.text) || l.text[l.at] != '/'
		l.at = min(len(l.text), l.at+1)
		l.emit(aValue, "")
	}
}

// quoted reads a string. Prefix holds Python's letters before it.
func (l *lexer) quoted(prefix string) {
	quote := l.text[l.at : l.at+1]
	if l.lang == python && l.has(strings.Repeat(quote, 3)) {
		quote = strings.Repeat(quote, 3)
	}
	l.at += len(quote)
	l.emit(aString, "")
	self, isFormat := len(l.tokens)-1, strings.ContainsAny(prefix, "ft")
	var text strings.Builder
	for !l.failed && !l.has(quote) {
		switch {
		case l.at >= len(l.text) || len(quote) == 1 && quote != "`" && l.has("\n"):
			l.failed = true
		case l.has(`\`) && l.at+1 < len(l.text) && (!isFormat || !l.has(`\{`) && !l.has(`\}`)):
			if b := l.text[l.at+1]; strings.Contains(prefix, "r") {
				text.WriteString(l.text[l.at : l.at+2])
			} else if i := strings.IndexByte("\\'\"`nt", b); i >= 0 {
				text.WriteByte("\\'\"`\n\t"[i])
			} else {
				l.tokens[self].kind = aValue
			}
			if l.at += 2; l.text[l.at-1] == '\r' && l.has("\n") {
				l.at++
			}
			l.line += strings.Count(l.text[l.at-1:l.at], "\n")
		case isFormat && l.has("{{"):
			l.at, l.tokens[self].kind = l.at+2, aValue
		case isFormat && l.has("{"), quote == "`" && l.has("${"):
			l.tokens[self].kind = aValue
			l.at += strings.IndexByte(l.text[l.at:], '{')
			l.placeholder(quote)
		default:
			l.line += strings.Count(l.text[l.at:l.at+1], "\n")
			text.WriteByte(l.text[l.at])
			l.at++
		}
	}
	if !l.failed {
		l.at, l.tokens[self].text = l.at+len(quote), text.String()
	}
}

// placeholder reads the code between braces in a string, and in Python the format after it.
func (l *lexer) placeholder(quote string) {
	l.at++
	l.emit(aMark, "(")
	l.code(true)
	l.emit(aMark, ")")
	l.closedCondition = false
	l.depth++
	for !l.failed && !l.has("}") {
		if l.at >= len(l.text) || l.has(quote) || l.has("\n") {
			l.failed = true
		} else if l.has("{") {
			l.placeholder(quote)
		} else {
			l.at++
		}
	}
	l.depth--
	l.at = min(len(l.text), l.at+1)
}

// arguments splits the list that opens at i at its commas. It reports false if the list is too long or never closes.
func (t tokens) arguments(i int) (arguments []tokens, ok bool) {
	const maxTokens = 1000
	start, depth := i+1, 0
	for end := start; end < min(len(t), i+maxTokens); end++ {
		switch text := t[end].text; {
		case t[end].kind != aMark:
		case text == "(" || text == "[" || text == "{":
			depth++
		case depth > 0 && (text == ")" || text == "]" || text == "}"):
			depth--
		case depth == 0 && wordlist.In(text, ", ) ] }"):
			if end > start {
				arguments = append(arguments, t[start:end])
			}
			if start = end + 1; text != "," {
				return arguments, true
			}
		}
	}
	return nil, false
}

// word returns the text of an argument that is one string, or the running interpreter, and else unknown.
func (t tokens) word() string {
	switch {
	case len(t) == 1 && t[0].kind == aString:
		return t[0].text
	case len(t) == 3 && t.is(0, "sys", ".", "executable"):
		return "python"
	case len(t) == 3 && t.is(0, "process", ".", "execPath"):
		return "node"
	}
	return unknown
}

// words returns the words of an argument that is a list. Any other stands for words that are not known.
func (t tokens) words() []string {
	elements, ok := t.arguments(0)
	size := 1
	for _, element := range elements {
		size += len(element) + 1
	}
	// More tokens than the list holds make it part of a larger expression.
	if !t.is(0, "[") || !ok || !t.is(len(t)-1, "]") || len(t) > max(2, size+1) {
		return []string{unknown}
	}
	var words []string
	for _, element := range elements {
		words = append(words, element.word())
	}
	return words
}
