// Package safetext keeps text from a repository, package or server as text, and keeps secrets out of it.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes s safe to print as part of one terminal line: whatever would move the cursor, reorder the
// line or not show at all is written as an escape.
func Line(s string) string {
	if isPlainASCII(s) {
		return s
	}
	var out strings.Builder
	previous := rune(0)
	for i, r := range s {
		_, size := utf8.DecodeRuneInString(s[i:])
		next, _ := utf8.DecodeRuneInString(s[i+size:])
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[i])
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case r < 0x20 || r == 0x7f:
			fmt.Fprintf(&out, `\x%02x`, r)
		case JoinsText(previous, r, next):
			out.WriteRune(r)
		case Invisible(r) || !unicode.IsGraphic(r):
			fmt.Fprintf(&out, "<U+%04X>", r)
		default:
			out.WriteRune(r)
		}
		previous = r
	}
	return out.String()
}

// Block is Line for text of several lines. It keeps line ends, and writes tabs as spaces.
func Block(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

func isPlainASCII(s string) bool {
	for i := range len(s) {
		if s[i] < 0x20 || s[i] > 0x7e {
			return false
		}
	}
	return true
}

// Invisible reports whether r takes no room on a screen although a model reads it.
func Invisible(r rune) bool {
	return r >= 0xad && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// JoinsText reports whether the invisible r does its ordinary job between its neighbours: joining emoji,
// choosing their style, or shaping a script such as Persian or Devanagari.
func JoinsText(previous, r, next rune) bool {
	const nonJoiner, joiner, textStyle, emojiStyle, keycap = 0x200c, 0x200d, 0xfe0e, 0xfe0f, 0x20e3
	visible := func(r rune) bool { return r >= 0xa9 && r != utf8.RuneError && !Invisible(r) }
	switch r {
	case textStyle, emojiStyle:
		return visible(previous) || next == keycap && previous < utf8.RuneSelf
	case joiner, nonJoiner:
		return (visible(previous) || previous == emojiStyle) && visible(next)
	}
	return false
}

// Command writes argv as a POSIX shell reads it back. Pass the result to Line before printing it.
func Command(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word
		if word == "" || strings.ContainsFunc(word, needsQuotes) || i == 0 && strings.Contains(word, "=") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./-_", r)
}
