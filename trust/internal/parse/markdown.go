package parse

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trustgate/trustgate/internal/decode"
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
	blocks := blockReader{lost: strings.Contains(text, "\r")}
	number, spansAstray := 0, false
	for line := range strings.Lines(text) {
		number++
		if blocks.hides(line, number) {
			fenced = append(fenced, importsInLine(line, number, false, false)...)
			continue
		}
		// A span may go on over a line end, or begin within HTML or a link, and all after it then pair otherwise.
		spansAstray = spansAstray && strings.Trim(line, " \n") != "" || !hasPlainSpans(line) && fenceMarker(strings.Trim(line, " \t")) == ""
		imports, fenced = append(imports, importsInLine(line, number, !spansAstray && !strings.Contains(line, "``"), blocks.fence != "")...), nil
	}
	if blocks.fence == "" {
		return imports
	}
	return append(imports, fenced...)
}

// blockReader follows the fences of a text for as long as every Markdown parser agrees on them.
type blockReader struct {
	// fence opened the block that we are in, and indented says that it was not at the margin.
	fence    string
	indented bool
	// rawUntil ends the front matter or the HTML that we are in, where a fence is only text. A line end stands for a blank line.
	rawUntil string
	// lost is true once a fence may have been taken for its opposite.
	lost bool
}

// hides takes the next line, and reports whether it is certainly within a fence.
func (r *blockReader) hides(line string, number int) bool {
	text := strings.TrimLeft(line, " \t")
	marker, margin := fenceMarker(text), line[:len(line)-len(text)]
	switch {
	case r.fence == "" && marker != "":
		r.fence, r.indented, r.lost = marker, margin != "", r.lost || r.rawUntil != ""
		return false
	case r.fence == "":
		r.followRaw(text, number)
		return false
	case strings.HasPrefix(text, r.fence) && strings.Trim(text, "`~ \t\r\n") == "":
		isPlain := strings.TrimRight(text[len(marker):], " \n") == "" && !strings.Contains(margin, "\t")
		if isPlain && !r.indented && len(margin) > 3 {
			break
		}
		r.fence, r.lost = "", r.lost || !isPlain || r.indented && margin == ""
		return false
	case r.indented && margin == "" && strings.TrimSpace(text) != "":
		// This ends a list item and its fence, or else is within the fence.
		r.lost = true
	}
	return !r.indented && !r.lost
}

func (r *blockReader) followRaw(text string, number int) {
	text = strings.ToLower(text)
	switch {
	case number == 1 && strings.HasPrefix(strings.TrimLeft(text, decode.BOM), "---"):
		r.rawUntil = "---"
		return
	case r.rawUntil == "\n" && text == "\n":
		r.rawUntil = ""
	case (r.rawUntil == "" || r.rawUntil == "\n") && strings.HasPrefix(text, "<"):
		r.rawUntil = "\n"
		for _, form := range [...][2]string{{"<!--", "-->"}, {"<![cdata[", "]]>"}, {"<!", ">"}, {"<?", "?>"},
			{"<pre", "</pre>"}, {"<script", "</script>"}, {"<style", "</style>"}, {"<textarea", "</textarea>"}} {
			if strings.HasPrefix(text, form[0]) {
				r.rawUntil = form[1]
				break
			}
		}
	}
	if r.rawUntil != "\n" && strings.Contains(text, r.rawUntil) {
		r.rawUntil = ""
	}
}

// hasPlainSpans reports whether a line's backquotes pair up from left to right.
func hasPlainSpans(line string) bool {
	parts := strings.Split(line, "`")
	for i := 0; i < len(parts)-1; i += 2 {
		if before := parts[i]; strings.LastIndexByte(before, '<') > strings.LastIndexByte(before, '>') || strings.LastIndex(before, "](") > strings.LastIndexByte(before, ')') {
			return false
		}
	}
	return len(parts)%2 == 1 && !strings.Contains(line, "``") && !strings.Contains(line, "\\`")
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

// importsInLine passes over code spans if they are plain. In what is likely code, it also passes over a
// quoted name such as "@/lib", which is common there and no import to any agent.
func importsInLine(line string, number int, plainSpans, likelyCode bool) []Span {
	if !strings.Contains(line, "@") {
		return nil
	}
	var imports []Span
	inSpan := false
	for i := 0; i < len(line); i++ {
		if line[i] == '`' && plainSpans {
			inSpan = !inSpan
		}
		previous, _ := utf8.DecodeLastRuneInString(line[:i])
		if line[i] != '@' || inSpan || unicode.IsLetter(previous) || unicode.IsDigit(previous) || likelyCode && (previous == '"' || previous == '\'') {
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
