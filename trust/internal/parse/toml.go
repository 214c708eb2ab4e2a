package parse

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// go-toml checks each key against those before it, so TOML has lower limits than JSON.
const (
	maxTOMLBytes = 1 << 20
	maxTOMLKeys  = 10_000
)

// TOML reads TOML 1.1. Keys come in the order of their lines.
func TOML(data []byte) (*Document, error) {
	document, text, err := open(data, maxTOMLBytes)
	if err != nil {
		return nil, err
	}
	reader := &tomlReader{index: indexLines(text), lines: map[string]int{}, tables: map[string]int{}}
	if err := reader.survey(text); err != nil {
		return nil, err
	}
	var root map[string]any
	if err := toml.Unmarshal(text, &root); err != nil {
		failure := &Error{Cause: "invalid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			failure.Line, _ = decodeErr.Position()
		}
		if strings.Contains(failure.Cause, "nested more than") {
			return nil, tooDeep(failure.Line)
		}
		return nil, failure
	}
	document.Root = reader.convert(root, "", 1)
	return document, nil
}

type tomlReader struct {
	index lineIndex
	// lines holds the line of each key path, and tables the length so far of each array of tables.
	lines, tables map[string]int
	keys, values  int
}

// survey finds each key's line and enforces the limits. Syntax errors are left to the decoder.
func (r *tomlReader) survey(text []byte) error {
	var parser unstable.Parser
	parser.Reset(text)
	table, tableDepth := "", 0
	for parser.NextExpression() {
		node := parser.Expression()
		var err error
		if node.Kind == unstable.KeyValue {
			err = r.surveyPair(node, table, tableDepth)
		} else {
			table, tableDepth, err = r.surveyKey(node, "", 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *tomlReader) surveyKey(node *unstable.Node, path string, depth int) (string, int, error) {
	for parts := node.Key(); parts.Next(); {
		line := r.index.at(int(parts.Node().Raw.Offset))
		if depth++; depth > MaxDepth {
			return "", 0, tooDeep(line)
		}
		path = childPath(path, string(parts.Node().Data))
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			r.tables[path]++
		}
		if count := r.tables[path]; count > 0 {
			r.lines[path] = cmp.Or(r.lines[path], line)
			path, depth = childPath(path, strconv.Itoa(count-1)), depth+1
		}
		if r.lines[path] == 0 {
			r.lines[path] = line
			if r.keys++; r.keys > maxTOMLKeys {
				return "", 0, tooMany(line, maxTOMLKeys)
			}
		}
	}
	return path, depth, nil
}

func (r *tomlReader) surveyPair(node *unstable.Node, path string, depth int) error {
	path, depth, err := r.surveyKey(node, path, depth)
	if err != nil {
		return err
	}
	return r.surveyValue(node.Value(), path, depth, r.lines[path])
}

func (r *tomlReader) surveyValue(node *unstable.Node, path string, depth, line int) error {
	if depth > MaxDepth {
		return tooDeep(line)
	}
	if r.values++; r.values > MaxValues {
		return tooMany(line, MaxValues)
	}
	if node.Kind != unstable.Array && node.Kind != unstable.InlineTable {
		return nil
	}
	position := 0
	for children := node.Children(); children.Next(); position++ {
		var err error
		if node.Kind == unstable.InlineTable {
			err = r.surveyPair(children.Node(), path, depth)
		} else {
			err = r.surveyValue(children.Node(), childPath(path, strconv.Itoa(position)), depth+1, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
	keys = min(keys, maxTOMLKeys)
	return keys * keys / 500
}
