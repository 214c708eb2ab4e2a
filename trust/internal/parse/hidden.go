package parse

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trustgate/trustgate/internal/safetext"
)

// maxStrayMarks is how many lone invisible characters pass as the debris of copy and paste.
const maxStrayMarks = 8

// Hidden describes each place where text holds characters that a model reads and a person does not see.
// Emoji sequences, joiners in scripts that need them and the odd stray mark are not reported.
func Hidden(text string) []Span {
	var found []Span
	line, previous := 1, rune(0)
	var run []rune
	strays := Span{}
	strayCount := 0
	for i := 0; i < len(text) && len(found) < 100; {
		if plain := plainPrefix(text[i:]); plain != "" {
			line, previous, i = line+strings.Count(plain, "\n"), rune(plain[len(plain)-1]), i+len(plain)
			continue
		}
		var size int
		run, size = invisibleRun(run[:0], text[i:])
		if size == 0 {
			previous, size = utf8.DecodeRuneInString(text[i:])
			i += size
			continue
		}
		i += size
		next, _ := utf8.DecodeRuneInString(text[i:])
		switch what := describeRun(previous, run, next); {
		case what != "":
			found = append(found, Span{what, line})
		case isStray(previous, run, next):
			if strayCount++; strayCount == 1 {
				strays.Line = line
			}
		}
	}
	if strayCount > maxStrayMarks {
		strays.Text = fmt.Sprintf("%d zero-width characters spread through the text", strayCount)
		found = append(found, strays)
	}
	return found
}

func plainPrefix(text string) string {
	for i := range len(text) {
		if b := text[i]; b-0x20 >= 0x7f-0x20 && b != '\n' && b != '\t' && b != '\r' && b != '\f' {
			return text[:i]
		}
	}
	return text
}

// invisibleRun appends the invisible characters that text begins with.
func invisibleRun(run []rune, text string) (_ []rune, size int) {
	for i, r := range text {
		if !safetext.Invisible(r) && (!unicode.IsControl(r) || strings.ContainsRune("\n\r\t\f", r)) {
			return run, i
		}
		run = append(run, r)
	}
	return run, len(text)
}

// describeRun says what is wrong with a run of invisible characters, or returns "".
func describeRun(previous rune, run []rune, next rune) string {
	var spelled strings.Builder
	for _, r := range run {
		switch {
		case r >= 0xe0000 && r <= 0xe007f:
			spelled.WriteRune(r - 0xe0000)
		case r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069:
			return fmt.Sprintf("a direction override (U+%04X) reorders the text on screen", r)
		case unicode.IsControl(r):
			return fmt.Sprintf("a control character (U+%04X) can hide text in a terminal", r)
		}
	}
	const wavingFlag = 0x1f3f4
	switch tags := spelled.String(); {
	case previous == wavingFlag && len(run) == 6 && (tags == "gbeng\x7f" || tags == "gbsct\x7f" || tags == "gbwls\x7f"):
		return ""
	case tags != "":
		return fmt.Sprintf("invisible tag characters spell %q", strings.Trim(tags, "\x01\x7f"))
	case joins(previous, run, next):
		return ""
	case len(run) > 1:
		return fmt.Sprintf("a run of %d zero-width characters", len(run))
	case run[0] != 0xad && isASCIILetter(previous) && isASCIILetter(next):
		return fmt.Sprintf("a zero-width character (U+%04X) splits a word", run[0])
	}
	return ""
}

func joins(previous rune, run []rune, next rune) bool {
	switch len(run) {
	case 1:
		return safetext.JoinsText(previous, run[0], next)
	case 2:
		return safetext.JoinsText(previous, run[0], run[1]) && safetext.JoinsText(run[0], run[1], next)
	}
	return false
}

// isStray is false for marks that have a job: a joiner, a direction mark beside right-to-left text,
// or the zero-width space that keeps a nested code fence from closing its parent.
func isStray(previous rune, run []rune, next rune) bool {
	if len(run) != 1 || joins(previous, run, next) || next == '`' {
		return false
	}
	isDirectionMark := run[0] == 0x200e || run[0] == 0x200f || run[0] == 0x061c
	return !isDirectionMark || !unicode.In(previous, unicode.Arabic, unicode.Hebrew) && !unicode.In(next, unicode.Arabic, unicode.Hebrew)
}

func isASCIILetter(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }
