package parse

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/trustgate/trustgate/internal/decode"
)

const maxTOMLBytes = 1 << 20

// TOML reads TOML 1.1. Keys come in the order of their lines.
func TOML(data []byte) (*Document, error) {
	document, text, err := open(data, maxTOMLBytes)
	if err != nil {
		return nil, err
	}
	var root map[string]any
	if err := decode.TOML(text, &root, MaxValues); err != nil {
		if !err.Limit {
			err.Cause = "invalid TOML: " + err.Cause
		}
		return nil, err
	}
	reader := &tomlReader{document: document, text: text, index: indexLines(text), lines: map[string]int{}, tables: map[string]int{}}
	reader.survey(text)
	document.Root = reader.convert(root, "", 1)
	return document, nil
}

type tomlReader struct {
	document *Document
	text     []byte
	index    lineIndex
	// lines holds the line of each key path, and tables the length so far of each array of tables.
	lines, tables map[string]int
}

// survey finds each key's line, and notes syntax that older parsers refuse.
func (r *tomlReader) survey(text []byte) {
	var parser unstable.Parser
	parser.Reset(text)
	for table := ""; parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			r.surveyValue(node.Value(), r.surveyKey(node, table))
		} else {
			table = r.surveyKey(node, "")
		}
	}
}

func (r *tomlReader) surveyKey(node *unstable.Node, path string) string {
	for parts := node.Key(); parts.Next(); {
		line := r.index.at(int(parts.Node().Raw.Offset))
		r.noteEscapes(parts.Node())
		path = childPath(path, string(parts.Node().Data))
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			r.tables[path]++
		}
		if count := r.tables[path]; count > 0 {
			r.lines[path] = cmp.Or(r.lines[path], line)
			path = childPath(path, strconv.Itoa(count-1))
		}
		r.lines[path] = cmp.Or(r.lines[path], line)
	}
	return path
}

func (r *tomlReader) surveyValue(node *unstable.Node, path string) {
	r.noteNewer(node, r.lines[path])
	position := 0
	for children := node.Children(); children.Next(); position++ {
		if child := children.Node(); node.Kind == unstable.InlineTable {
			r.surveyValue(child.Value(), r.surveyKey(child, path))
		} else {
			r.surveyValue(child, childPath(path, strconv.Itoa(position)))
		}
	}
}

func (r *tomlReader) noteNewer(node *unstable.Node, line int) {
	switch node.Kind {
	case unstable.String:
		r.noteEscapes(node)
	case unstable.LocalTime, unstable.LocalDateTime, unstable.DateTime:
		if _, minutes, _ := bytes.Cut(node.Data, []byte(":")); len(minutes) < 3 || minutes[2] != ':' || bytes.ContainsAny(node.Data, "tz") {
			r.document.note(NewerTOML, line, "has a time without seconds, or in lower case")
		}
	case unstable.Array:
		children, first := node.Children(), unstable.Invalid
		for children.Next() {
			if first = cmp.Or(first, children.Node().Kind); children.Node().Kind != first {
				r.document.note(NewerTOML, line, "has an array of mixed types")
			}
		}
	case unstable.InlineTable:
		ends := []uint32{node.Raw.Offset + 1}
		for children := node.Children(); children.Next(); {
			ends = append(ends, children.Node().Raw.Offset+children.Node().Raw.Length)
		}
		for _, end := range ends {
			rest, hasComma := bytes.CutPrefix(bytes.TrimLeft(r.text[end:], " \t"), []byte(","))
			if rest = bytes.TrimLeft(rest, " \t"); len(rest) > 0 && (bytes.ContainsAny(rest[:1], "#\r\n") || hasComma && rest[0] == '}') {
				r.document.note(NewerTOML, r.index.at(int(end)), "has an inline table with a line break or a trailing comma")
			}
		}
	}
}

func (r *tomlReader) noteEscapes(node *unstable.Node) {
	raw := r.text[node.Raw.Offset:][:node.Raw.Length]
	line := r.index.at(int(node.Raw.Offset))
	if len(raw) > 6 && raw[0] == raw[1] && raw[1] == raw[2] && raw[len(raw)-4] == raw[0] && node.Kind == unstable.String {
		r.document.note(NewerTOML, line, "has a string that ends in more than three quotes")
	}
	for i := 1; i+1 < len(raw) && raw[0] == '"'; i++ {
		if raw[i] == '\\' {
			if i++; raw[i] == 'e' || raw[i] == 'x' {
				r.document.note(NewerTOML, line, `has the escape \e or \x`)
			}
		}
	}
}

// childPath names a key for finding its line. Long paths are cut, which can only cost a line number.
func childPath(parent, key string) string {
	const keep = 200
	path := parent + "\x00" + key[:min(len(key), keep)]
	return path[max(0, len(path)-2*keep):]
}

func (r *tomlReader) convert(decoded any, path string, line int) *Value {
	line = cmp.Or(r.lines[path], line)
	value := &Value{Line: line}
	switch content := decoded.(type) {
	case map[string]any:
		value.Type = Object
		for key, member := range content {
			child := r.convert(member, childPath(path, key), line)
			value.Fields = append(value.Fields, Field{key, child, child.Line})
		}
		slices.SortFunc(value.Fields, func(a, b Field) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key)) })
	case []any:
		value.Type = List
		for i, element := range content {
			value.List = append(value.List, r.convert(element, childPath(path, strconv.Itoa(i)), line))
		}
	case bool:
		value.Type, value.Text = Bool, strconv.FormatBool(content)
	case int64:
		value.Type, value.Text = Number, strconv.FormatInt(content, 10)
	case float64:
		value.Type, value.Text = floatText(content)
		if value.Literal = strings.ToLower(value.Text); !strings.ContainsAny(value.Literal, ".en") {
			value.Literal += ".0"
		}
	case string:
		value.Type, value.Text = String, content
	case time.Time:
		value.Type, value.Text, value.Literal = String, fmt.Sprint(content), content.Format(time.RFC3339Nano)
	default:
		value.Type, value.Text, value.Literal = String, fmt.Sprint(content), fmt.Sprint(content)
	}
	return value
}

// floatText spells a float for JSON, which has no infinity or NaN.
func floatText(f float64) (Type, string) {
	text := strconv.FormatFloat(f, 'g', -1, 64)
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return String, text
	}
	return Number, text
}

// TOMLKeyWork is what so many keys cost beyond their values, counted in values. The library checks each key
// against those before it, up to the limit on keys.
func TOMLKeyWork(keys int) int {
	keys = min(keys, decode.MaxTOMLKeys)
	return keys * keys / 500
}
