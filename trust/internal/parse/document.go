package parse

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/statefile"
)

// The limits on one document.
const (
	MaxBytes  = 2 << 20
	MaxDepth  = decode.MaxDepth
	MaxValues = decode.MaxValues
)

// Document is a parsed file.
type Document struct {
	// Root is an empty object for a file with no content.
	Root *Value
	// Quirks are the liberties that the file takes. Agents differ in which they accept.
	Quirks []Found
}

// Quirk is a departure from a format's strict form. Quirks combine with |.
type Quirk uint

// The quirks.
const (
	BOM Quirk = 1 << iota
	UTF16
	// Empty is a file of no bytes, and Blank one of only white space and comments.
	Empty
	Blank
	Comment
	TrailingComma
	DuplicateKey
	// Alias stands for YAML anchors, aliases and merge keys.
	Alias
	// LooseYAML is front matter that is not YAML and was read key by key.
	LooseYAML
	// NewerTOML is what TOML 0.5 lacks, and so what @iarna/toml refuses.
	NewerTOML
	// prototypeKey is refused in a file, but a receipt may hold it.
	prototypeKey
)

// Found is the first place where a document has a quirk.
type Found struct {
	Quirk Quirk
	Line  int
	What  string
}

// First returns the first quirk that is among those given.
func (d *Document) First(among Quirk) (Found, bool) {
	for _, found := range d.Quirks {
		if found.Quirk&among != 0 {
			return found, true
		}
	}
	return Found{}, false
}

func (d *Document) note(quirk Quirk, line int, what string) {
	if _, seen := d.First(quirk); !seen {
		d.Quirks = append(d.Quirks, Found{quirk, line, what})
	}
}

// Error says where and why a file could not be parsed.
type Error = decode.Error

// AsError returns err's position and cause.
func AsError(err error) *Error {
	if parseErr, ok := errors.AsType[*Error](err); ok {
		return parseErr
	}
	return &Error{Cause: err.Error()}
}

// open checks a file's size and encoding, and returns its text as UTF-8 without a byte order mark.
func open(data []byte, limit int) (*Document, []byte, error) {
	if len(data) > limit {
		return nil, nil, &Error{Cause: "larger than the limit of " + statefile.Size(int64(limit)), Limit: true}
	}
	document := &Document{Root: &Value{Type: Object, Line: 1}}
	text, quirk := Text(data)
	switch {
	case quirk == UTF16 && data[0] == 0xfe:
		// An agent that takes UTF-16 takes it little-endian, and would skip this file with its restrictions.
		return nil, nil, &Error{Line: 1, Cause: "is saved as big-endian UTF-16; save it as UTF-8"}
	case quirk == UTF16:
		document.note(UTF16, 1, "is saved as UTF-16, not UTF-8")
	case quirk == BOM:
		document.note(BOM, 1, "begins with a byte order mark")
	case bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0:
		return nil, nil, &Error{Line: 1, Cause: "looks like UTF-16 or binary data; save it as UTF-8"}
	}
	if len(text) == 0 {
		document.note(Empty, 1, "is empty")
	}
	if !utf8.Valid(text) {
		line := 1
		for part := range bytes.Lines(text) {
			if !utf8.Valid(part) {
				break
			}
			line++
		}
		return nil, nil, &Error{Line: line, Cause: "is not valid UTF-8; save it as UTF-8"}
	}
	return document, text, nil
}

// Text drops a byte order mark, converts UTF-16 that has one, and says which it did.
func Text(data []byte) ([]byte, Quirk) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte(decode.BOM)):
		return decode.TrimBOM(data), BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		order = binary.BigEndian
	default:
		return data, 0
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = order.Uint16(data[2+2*i:])
	}
	return []byte(string(utf16.Decode(units))), UTF16
}

// Readings returns a file's text, and for one marked as UTF-16 also what a program that ignores the mark
// finds in it. Two bytes in front of a script or a prompt must not turn it into noise for us alone.
func Readings(data []byte) []string {
	text, quirk := Text(data)
	if quirk != UTF16 {
		return []string{string(text)}
	}
	return slices.Compact([]string{string(text), strings.ReplaceAll(string(data[2:]), "\x00", "")})
}

// lineIndex holds the offset of each line end.
type lineIndex []int

func indexLines(text []byte) lineIndex {
	var index lineIndex
	for offset, b := range text {
		if b == '\n' {
			index = append(index, offset)
		}
	}
	return index
}

func (index lineIndex) at(offset int) int { return 1 + sort.SearchInts(index, offset) }
