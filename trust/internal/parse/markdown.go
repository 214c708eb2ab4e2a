package parse

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Span is a piece of a prose file that an agent acts on.
type Span struct {
	Text string
	Line int
}

// Imports returns the target of each @path outside code spans and fences.
//
// Markdown parsers disagree about odd fences and spans, so only a closed, plainly written one hides an import.
func Imports(text string) []Span {
	if !strings.Contains(text, "@") {
		return nil
	}
	var imports, fenced []Span
	fence, number := "", 0
	for line := range strings.Lines(text) {
		number++
		trimmed := strings.TrimSpace(line)
		if fence != "" && strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
			fence, fenced = "", nil
			continue
		}
		found := importsInLine(line, number)
		if fence != "" {
			fenced = append(fenced, found...)
			continue
		}
		imports = append(imports, found...)
		if marker := fenceMarker(line); marker != "" {
			fence = marker
		}
	}
	return append(imports, fenced...)
}

func fenceMarker(line string) string {
	for _, mark := range []string{"`", "~"} {
		info := strings.TrimLeft(line, mark)
		if len(line)-len(info) >= 3 && !strings.Contains(info, "`") {
			return line[:len(line)-len(info)]
		}
	}
	return ""
}

func importsInLine(line string, number int) []Span {
	if !strings.Contains(line, "@") {
		return nil
	}
	plainSpans := strings.Count(line, "`")%2 == 0 && !strings.Contains(line, "``") && !strings.Contains(line, "\\`")
	var imports []Span
	inSpan := false
	for i := 0; i < len(line); i++ {
		if line[i] == '`' && plainSpans {
			inSpan = !inSpan
		}
		previous, _ := utf8.DecodeLastRuneInString(line[:i])
		if line[i] != '@' || inSpan || unicode.IsLetter(previous) || unicode.IsDigit(previous) {
			continue
		}
		end := i + 1
		for end < len(line) {
			r, size := utf8.DecodeRuneInString(line[end:])
			if r == '`' || unicode.IsSpace(r) && line[end-1] != '\\' || r == '\n' {
				break
			}
			end += size
		}
		if target := strings.ReplaceAll(line[i+1:end], `\ `, " "); target != "" {
			imports = append(imports, Span{target, number})
		}
		i = end - 1
	}
	return imports
}

// InlineShell returns each command that is written as ! and a backquoted span, or in a fence opened with ```!.
// Agents find these by pattern, so they count inside code blocks too.
func InlineShell(text string) []Span { return inlineShell(text, false) }

// SpacedInlineShell is InlineShell for an agent that wants white space before the !. It passes over the end of
// a code span such as `println!`, and no more: a substitution could leave white space anywhere else.
func SpacedInlineShell(text string) []Span { return inlineShell(text, true) }

func endsCodeSpan(before string) bool {
	return strings.HasSuffix(strings.TrimRightFunc(before, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_:.#", r) }), "`")
}

func inlineShell(text string, spaced bool) []Span {
	var commands []Span
	for _, form := range [][2]string{{"```!", "```"}, {"!`", "`"}} {
		line, counted := 1, 0
		for at := 0; ; {
			start := strings.Index(text[at:], form[0])
			if start < 0 {
				break
			}
			start += at
			at = start + len(form[0])
			command, _, closed := strings.Cut(text[at:], form[1])
			if !closed {
				break
			}
			if strings.TrimSpace(command) != "" && (!spaced || form[1] != "`" || !endsCodeSpan(text[:start])) {
				line, counted = line+strings.Count(text[counted:start], "\n"), start
				commands = append(commands, Span{strings.TrimSpace(command), line})
			}
		}
	}
	return commands
}

// Tokens returns the content of each token that opens with prefix and closes with }, such as {file:PATH}.
func Tokens(text, prefix string) []Span {
	var tokens []Span
	for line := 1; ; {
		before, rest, found := strings.Cut(text, prefix)
		content, after, closed := strings.Cut(rest, "}")
		if !found || !closed {
			return tokens
		}
		line += strings.Count(before, "\n")
		if content != "" {
			tokens = append(tokens, Span{content, line})
		}
		line, text = line+strings.Count(content, "\n"), after
	}
}
