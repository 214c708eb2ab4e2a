package parse

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tailscale/hujson"

	"github.com/trustgate/trustgate/internal/decode"
)

// JSON reads JSON with comments and trailing commas.
func JSON(data []byte) (*Document, error) {
	document, err := decodeJSON(data, MaxDepth)
	if err != nil {
		return nil, err
	}
	if found, ok := document.First(prototypeKey); ok {
		return nil, &Error{Line: found.Line, Cause: found.What}
	}
	return document, nil
}

func decodeJSON(data []byte, maxDepth int) (*Document, error) {
	document, text, err := open(data, MaxBytes*maxDepth/MaxDepth)
	if err != nil {
		return nil, err
	}
	reader := jsonReader{document, indexLines(text)}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, &Error{Line: reader.lines.at(at), Cause: "holds a NUL byte, which parsers disagree on"}
	}
	if err := decode.MeasureJSON(text, maxDepth, MaxValues*maxDepth/MaxDepth); err != nil {
		return nil, err
	}
	hasContent, err := reader.survey(text)
	if err != nil {
		return nil, err
	}
	if !hasContent {
		if len(text) > 0 {
			document.note(Blank, 1, "holds only white space and comments")
		}
		return document, nil
	}
	// hujson wants a line comment to end in a line break.
	root, err := hujson.Parse(append(text[:len(text):len(text)], '\n'))
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column)
		cause := strings.TrimPrefix(err.Error(), fmt.Sprintf("hujson: line %d, column %d: ", line, column))
		// The rest of this message would quote the file, which may hold a secret.
		if strings.HasPrefix(cause, "invalid literal") {
			cause = "not a JSON string, number, true, false or null"
		}
		return nil, &Error{Line: min(line, len(reader.lines)+1), Cause: "invalid JSON: " + cause}
	}
	document.Root = reader.convert(&root)
	return document, nil
}

type jsonReader struct {
	document *Document
	lines    lineIndex
}

// survey notes quirks, and refuses the two constructs that JavaScript parsers read differently from Go's.
func (r jsonReader) survey(text []byte) (hasContent bool, err error) {
	last := byte(0)
	for i := 0; i < len(text); i++ {
		switch b := text[i]; b {
		case ' ', '\t', '\r', '\n':
			continue
		case '/':
			end, err := r.skipComment(text, i)
			if err != nil {
				return false, err
			}
			if end > i {
				i = end
				continue
			}
		case '"':
			if i, err = r.skipString(text, i); err != nil {
				return false, err
			}
		case '}', ']':
			if last == ',' {
				r.document.note(TrailingComma, r.lines.at(i), "has a trailing comma")
			}
		}
		hasContent, last = true, text[i]
	}
	return hasContent, nil
}

// skipComment returns the offset of the last byte of the comment at start, or start if there is none.
func (r jsonReader) skipComment(text []byte, start int) (int, error) {
	rest := text[start:]
	var length int
	switch {
	case bytes.HasPrefix(rest, []byte("//")):
		comment, _, _ := bytes.Cut(rest, []byte("\n"))
		if bytes.ContainsAny(bytes.TrimRight(comment, "\r"), "\r\u2028\u2029") {
			return 0, &Error{Line: r.lines.at(start), Cause: "a comment holds a line break that parsers disagree on; save the file with LF or CRLF line ends"}
		}
		length = len(comment)
	case bytes.HasPrefix(rest, []byte("/*")):
		end := bytes.Index(rest[2:], []byte("*/"))
		if end < 0 {
			return 0, &Error{Line: r.lines.at(start), Cause: "invalid JSON: a comment is never closed"}
		}
		length = end + 4
	default:
		return start, nil
	}
	r.document.note(Comment, r.lines.at(start), "has a comment")
	return start + length - 1, nil
}

// skipString returns the offset of the closing quote of the string at start.
func (r jsonReader) skipString(text []byte, start int) (int, error) {
	unit := func(at int) rune {
		if at+6 > len(text) || text[at] != '\\' || text[at+1] != 'u' {
			return 0
		}
		code, _ := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
		return rune(code)
	}
	for i := start + 1; i < len(text); i++ {
		switch {
		case text[i] == '"':
			return i, nil
		case text[i] == '\n':
			return 0, &Error{Line: r.lines.at(start), Cause: "invalid JSON: a string is not closed on its line"}
		case utf16.IsSurrogate(unit(i)):
			// Go turns every lone surrogate into U+FFFD, so two different keys would read as one.
			if utf16.DecodeRune(unit(i), unit(i+6)) == '\uFFFD' {
				return 0, &Error{Line: r.lines.at(i), Cause: "a string holds half of a surrogate pair"}
			}
			i += 11
		case text[i] == '\\':
			i++
		}
	}
	return len(text) - 1, nil
}

func (r jsonReader) convert(node *hujson.Value) *Value {
	line := r.lines.at(node.StartOffset)
	switch content := node.Value.(type) {
	case *hujson.Object:
		builder := newObjectBuilder(line)
		for i := range content.Members {
			name := r.convert(&content.Members[i].Name)
			if name.Text == "__proto__" {
				r.document.note(prototypeKey, name.Line, "has the key __proto__, whose members some parsers give to the object around it")
			}
			if builder.set(Field{name.Text, r.convert(&content.Members[i].Value), name.Line}) {
				r.document.note(DuplicateKey, name.Line, fmt.Sprintf("repeats the key %q", name.Text))
			}
		}
		return builder.object
	case *hujson.Array:
		list := &Value{Type: List, Line: line}
		for i := range content.Elements {
			list.List = append(list.List, r.convert(&content.Elements[i]))
		}
		return list
	case hujson.Literal:
		switch content.Kind() {
		case '"':
			if bytes.IndexByte(content, '\\') < 0 {
				return &Value{Type: String, Text: string(content[1 : len(content)-1]), Line: line}
			}
			return &Value{Type: String, Text: content.String(), Line: line}
		case 't', 'f':
			return &Value{Type: Bool, Text: string(content), Line: line}
		case '0':
			return &Value{Type: Number, Text: string(content), Line: line}
		}
	}
	return &Value{Type: Null, Line: line}
}
