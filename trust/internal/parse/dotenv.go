package parse

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

const maxDotenvNames = 10_000

// Dotenv reads NAME=VALUE lines into an object.
//
// Loaders disagree about quotes that span lines and about which of two equal names wins. So every line
// that any of them could take for an assignment gives a name, and a repeated name keeps all its values.
func Dotenv(data []byte) (*Document, error) {
	document, text, err := open(data, maxYAMLBytes)
	if err != nil {
		return nil, err
	}
	// To Node's dotenv such a character begins a line, but does not end a value.
	if at := bytes.IndexAny(text, "\u2028\u2029"); at >= 0 {
		return nil, &Error{Line: indexLines(text).at(at), Cause: "holds a Unicode line separator, which loaders disagree on"}
	}
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	builder := newObjectBuilder(1)
	offset, number, quotedUntil, size := 0, 0, 0, 0
	for line := range strings.Lines(source) {
		start := offset
		offset, number = offset+len(line), number+1
		name, valueAt := assignment(source[start:], len(line))
		if name == "" {
			continue
		}
		rest := source[start+valueAt:]
		// Node's dotenv takes a line break for the space after a colon.
		if source[start+valueAt-1] == ':' {
			rest = strings.TrimPrefix(rest, "\n")
		}
		value, length, isQuoted := dotenvValue(rest)
		// The padded last line of a key or certificate is no assignment.
		if start < quotedUntil && strings.Trim(value, "=\"'") == "" {
			continue
		}
		if isQuoted {
			quotedUntil = max(quotedUntil, start+valueAt+length)
		}
		if i, repeated := builder.position[name]; repeated {
			value = builder.object.Fields[i].Value.Text + "\n" + value
			document.note(DuplicateKey, number, "repeats "+name)
		}
		if len(builder.position) >= maxDotenvNames {
			return nil, &Error{Line: number, Cause: fmt.Sprintf("sets more than the limit of %d names", maxDotenvNames), Limit: true}
		}
		if size += len(value) + length; size > 8*MaxBytes {
			return nil, &Error{Line: number, Cause: "its repeated or overlapping values pass the limit of 16 MiB", Limit: true}
		}
		builder.set(Field{name, &Value{Type: String, Text: value, Line: number}, number})
	}
	document.Root = builder.object
	return document, nil
}

// assignment returns the name assigned on the first line of rest, and the offset of its value.
func assignment(rest string, lineLength int) (name string, valueAt int) {
	isSpace := func(r rune) bool { return r == '\ufeff' || strings.TrimSpace(string(r)) == "" }
	line := strings.TrimLeftFunc(rest[:lineLength], isSpace)
	if after, ok := strings.CutPrefix(line, "export"); ok {
		if trimmed := strings.TrimLeftFunc(after, isSpace); trimmed != after && trimmed != "" && trimmed[0] != '=' {
			line = trimmed
		}
	}
	tail := strings.TrimLeft(line, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")
	if name = line[:len(line)-len(tail)]; name == "" {
		return "", 0
	}
	// Node's dotenv lets line breaks come before the equals sign.
	after := rest[lineLength-len(tail):]
	if trimmed := strings.TrimLeftFunc(after, isSpace); strings.HasPrefix(trimmed, "=") || strings.HasPrefix(after, ":") {
		return name, len(rest) - len(trimmed) + 1
	}
	return "", 0
}

// dotenvValue returns the value at the start of rest, and how many bytes it spans.
// Where loaders could disagree on its quotes, the value is all of its text as written.
func dotenvValue(rest string) (value string, length int, isQuoted bool) {
	line, _, _ := strings.Cut(rest, "\n")
	trimmed := strings.TrimLeftFunc(rest, isDotenvSpace)
	if trimmed == "" || strings.IndexByte("\"'`", trimmed[0]) < 0 {
		return withoutComment(line), len(line), false
	}
	skipped, end := len(rest)-len(trimmed), 0
	for i := 1; i < len(trimmed); i++ {
		if trimmed[i] != trimmed[0] {
			continue
		}
		if end = i; trimmed[i-1] != '\\' {
			break
		}
	}
	trailer, _, _ := strings.Cut(trimmed[end+1:], "\n")
	if end > 0 && trimmed[end-1] != '\\' && withoutComment(trailer) == "" {
		return trimmed[1:end], skipped + end + 1, true
	}
	return strings.TrimSpace(rest[:skipped+end+1+len(trailer)]), skipped + end + 1, false
}

func isDotenvSpace(r rune) bool { return r == '\ufeff' || unicode.IsSpace(r) && r != '\u0085' }

func withoutComment(line string) string {
	value, _, _ := strings.Cut(line, " #")
	return strings.TrimFunc(value, isDotenvSpace)
}
