package listfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/verify/internal/liststore"
)

// place is a key of the top level, or of the numbered entry of a table. With no key it is the entry itself.
type place struct {
	table  string
	number int
	key    string
}

// layout knows where in the text each key and its value stand.
type layout struct {
	data   []byte
	keys   map[place]unstable.Range
	counts map[string]int
	// unknown is the first key that the format does not have.
	unknown error
	// needsSchema2 is the first key that schema 1 does not have.
	needsSchema2 error
}

func (l *layout) line(p place) int {
	at, found := l.keys[p]
	if !found {
		if at, found = l.keys[place{table: p.table, number: p.number}]; !found {
			return 0
		}
	}
	return l.lineAt(int(at.Offset))
}

func (l *layout) lineAt(offset int) int { return 1 + bytes.Count(l.data[:offset], []byte("\n")) }

// locate reads the keys itself, since the decoder ignores their letter case and does not say where they are.
func locate(data []byte) (*layout, error) {
	l := &layout{data: data, keys: map[place]unstable.Range{}, counts: map[string]int{}}
	if err := decode.MeasureTOML(data, decode.MaxListValues); err != nil {
		return nil, lineError{errors.New(err.Cause), err.Line}
	}
	var parser unstable.Parser
	parser.Reset(data)
	var table []string
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.KeyValue:
			if key := l.keyValue(table, node); len(key) == 1 && key[0] == "schema" {
				if schema, _ := strconv.Atoi(string(node.Value().Data)); schema > liststore.NewestSchema {
					return nil, lineError{fmt.Errorf("has schema %d, and this version reads up to schema %d; upgrade trust",
						schema, liststore.NewestSchema), l.line(place{key: "schema"})}
				}
			}
		case unstable.Table, unstable.ArrayTable:
			if table = l.key(nil, node); len(table) == 1 {
				first := node.Key()
				first.Next()
				l.startEntry(table[0], first.Node().Raw)
				if node.Kind == unstable.Table && l.unknown == nil {
					l.unknown = lineError{fmt.Errorf("write [[%s]], with two brackets", table[0]), l.lineAt(int(first.Node().Raw.Offset))}
				}
			}
		}
	}
	if parser.Error() != nil {
		return l, nil //nolint:nilerr // the decoder meets the same error, and gives its line
	}
	return l, l.unknown
}

func (l *layout) startEntry(table string, at unstable.Range) {
	l.counts[table]++
	l.keys[place{table: table, number: l.counts[table]}] = at
}

// keysBelow returns the keys that schema 1 has in a table, and those that schema 2 added.
func keysBelow(path []string) (first, added []string) {
	switch {
	case len(path) == 0:
		return strings.Fields("schema name serial expires mode covers contact allow deny"), strings.Fields("max_age require next_keys")
	case len(path) == 1:
		return strings.Fields("package url digest setting versions publisher value preapprove args env reason"),
			strings.Fields("groups expires except grants")
	case path[1] == "publisher":
		return strings.Fields("identity issuer"), nil
	case path[1] == "except":
		return nil, strings.Fields("groups until")
	case path[1] == "grants":
		return nil, strings.Fields("read write hosts env")
	}
	return nil, nil
}

// key returns a node's whole path, and notes if the format has no such key.
func (l *layout) key(parent []string, node *unstable.Node) []string {
	path := slices.Clone(parent)
	for parts := node.Key(); parts.Next(); {
		name := string(parts.Node().Data)
		first, added := keysBelow(path)
		switch offset := int(parts.Node().Raw.Offset); {
		case slices.Contains(added, name):
			if l.needsSchema2 == nil {
				l.needsSchema2 = lineError{fmt.Errorf("%s needs schema = 2", name), l.lineAt(offset)}
			}
		case !slices.Contains(first, name) && l.unknown == nil:
			known := strings.Join(slices.Concat(first, added), ", ")
			l.unknown = lineError{fmt.Errorf("unknown key %q; the keys here are %s", name, cmp.Or(known, "none")), l.lineAt(offset)}
		}
		path = append(path, name)
	}
	return path
}

func (l *layout) keyValue(parent []string, node *unstable.Node) []string {
	path := l.key(parent, node)
	at := node.Value().Raw
	if at.Length == 0 {
		at = node.Raw
	}
	if len(path) == 1 {
		l.keys[place{key: path[0]}] = at
	} else {
		where := place{path[0], l.counts[path[0]], path[1]}
		l.keys[where] = cmp.Or(l.keys[where], at)
	}
	l.value(path, node.Value())
	return path
}

func (l *layout) value(path []string, node *unstable.Node) {
	if node.Kind == unstable.InlineTable && len(path) == 1 {
		l.startEntry(path[0], node.Raw)
	}
	for children := node.Children(); children.Next(); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			l.keyValue(path, child)
		} else {
			l.value(path, child)
		}
	}
}

// Edit returns the list with new text for top-level values that it has, and all else as it was.
func Edit(data []byte, values map[string]string) ([]byte, error) {
	body, marked := bytes.CutPrefix(data, []byte(decode.BOM))
	for key, value := range values {
		places, err := locate(body)
		if err != nil {
			return nil, err
		}
		at, found := places.keys[place{key: key}]
		if !found {
			return nil, fmt.Errorf("the list has no %s", key)
		}
		body = slices.Concat(body[:at.Offset], []byte(value), body[at.Offset+at.Length:])
	}
	if marked {
		body = append([]byte(decode.BOM), body...)
	}
	return body, nil
}
