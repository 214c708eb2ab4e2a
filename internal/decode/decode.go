// Package decode holds what every reader of a text format shares: the limits, the byte order mark, and errors that
// name a line and a cause.
//
// Parser libraries build their whole tree, and some take quadratic time, before a caller can count anything. So each
// text is measured first, in one pass, and a library sees only what is within the limits.
package decode

import (
	"bytes"
	"fmt"
	"strings"
)

// The limits on one document. Each reader also bounds its file's size.
const (
	MaxDepth = 100
	// MaxValues is for config, which people write. MaxListValues is for long lists, such as trust.lock.
	MaxValues     = 100_000
	MaxListValues = 1_000_000
	// maxTables bounds objects and tables, since an empty one takes two bytes to write and hundreds to hold.
	maxTables = 250_000
)

// BOM is the byte order mark that some editors put in front of UTF-8.
const BOM = "\ufeff"

// TrimBOM returns text without a leading byte order mark.
func TrimBOM[T string | []byte](text T) T {
	if len(text) >= len(BOM) && string(text[:len(BOM)]) == BOM {
		return text[len(BOM):]
	}
	return text
}

// Error says where and why a file could not be parsed.
type Error struct {
	// Line is 0 if the cause has no one place.
	Line  int
	Cause string
	// Limit is true when the file may be sound but is past one of our limits.
	Limit bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

// In returns the error as FILE:LINE: CAUSE.
func (e *Error) In(file string) string {
	if e.Line == 0 {
		return file + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", file, e.Line, e.Cause)
}

// TooDeep is the error for nesting past MaxDepth.
func TooDeep(line int) *Error {
	return &Error{line, fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth), true}
}

// TooMany is the error for more values than the limit.
func TooMany(line, limit int) *Error {
	return &Error{line, fmt.Sprintf("holds more than the limit of %d values", limit), true}
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// size is what a pass over a text has counted so far.
type size struct{ depth, values, tables int }

func (s size) within(maxDepth, maxValues int) bool {
	return s.depth <= maxDepth && s.values <= maxValues && s.tables <= maxTables
}

// failure names the limit that the size is past.
func (s size) failure(line, maxValues int) *Error {
	switch {
	case s.values > maxValues:
		return TooMany(line, maxValues)
	case s.tables > maxTables:
		return &Error{line, fmt.Sprintf("holds more than the limit of %d tables", maxTables), true}
	}
	return TooDeep(line)
}

// MeasureJSON refuses JSON, with or without comments, that is past the limits. It leaves syntax to the parser.
func MeasureJSON(text []byte, maxDepth, maxValues int) *Error {
	var s size
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = endOfString(text, i, `"`)
			continue
		case '/':
			if rest := text[i:]; bytes.HasPrefix(rest, []byte("//")) {
				i = endOf(text, i, "\n")
			} else if bytes.HasPrefix(rest, []byte("/*")) {
				i = endOf(text, i+2, "*/")
			}
			continue
		case '{':
			s.tables++
			fallthrough
		case '[':
			s.depth++
			s.values++
		case '}', ']':
			s.depth--
		case ',':
			s.values++
		default:
			continue
		}
		if !s.within(maxDepth, maxValues) {
			return s.failure(lineAt(text, i), maxValues)
		}
	}
	return nil
}

// endOf returns the offset of the last byte of the next end mark, or of the text.
func endOf(text []byte, from int, mark string) int {
	if at := bytes.Index(text[from:], []byte(mark)); at >= 0 {
		return from + at + len(mark) - 1
	}
	return len(text) - 1
}

// endOfString is endOf for the string that quote opens at start. Only double quotes have escapes.
func endOfString(text []byte, start int, quote string) int {
	for i := start + len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && strings.HasPrefix(quote, `"`):
			i++
		case text[i] == quote[0] && bytes.HasPrefix(text[i:], []byte(quote)):
			return i + len(quote) - 1
		}
	}
	return len(text) - 1
}
