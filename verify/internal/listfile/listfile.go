// Package listfile reads and edits an allowlist's TOML, and compiles it to an index.
// It links a range parser and a registry client's names, so the trust command must not import it.
package listfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// The limits of one list.
const (
	MaxSize    = 16 << 20
	maxEntries = 100_000
)

type document struct {
	Schema  int64    `toml:"schema"`
	Name    string   `toml:"name"`
	Serial  *int64   `toml:"serial"`
	Expires any      `toml:"expires"`
	Mode    string   `toml:"mode"`
	Covers  []string `toml:"covers"`
	Contact string   `toml:"contact"`
	Allow   []entry  `toml:"allow"`
	Deny    []entry  `toml:"deny"`
}

// List is a list that has passed every check of the format.
type List struct {
	liststore.Header
	entries []liststore.Entry
}

// Index compiles the list.
func (l *List) Index() ([]byte, error) { return liststore.Encode(l.Header, l.entries) }

// Parse reads a list. Errors start with name and, where there is one, the line.
func Parse(name string, data []byte) (*List, error) {
	list, err := parse(decode.TrimBOM(data))
	if located, ok := errors.AsType[lineError](err); ok && located.line > 0 {
		return nil, fmt.Errorf("%s:%d: %w", name, located.line, located.error)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return list, nil
}

type lineError struct {
	error
	line int
}

func parse(data []byte) (*List, error) {
	switch {
	case len(data) > MaxSize:
		return nil, fmt.Errorf("is larger than the limit of %s", statefile.Size(MaxSize))
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("is empty; start a list with `trust allowlist init`")
	}
	places, err := locate(data)
	if err != nil {
		return nil, err
	}
	var doc document
	if err := decode.TOML(data, &doc, decode.MaxListValues); err != nil {
		return nil, lineError{errors.New(err.Cause), err.Line}
	}
	list := &List{}
	if key, err := doc.header(&list.Header); err != nil {
		return nil, lineError{err, places.line(place{key: key})}
	}
	compiler := compiler{ranges: map[rangeKey]*match.Range{}}
	for _, table := range []struct {
		name    string
		entries []entry
	}{{"allow", doc.Allow}, {"deny", doc.Deny}} {
		for i, source := range table.entries {
			compiled, key, err := compiler.compile(source, liststore.Entry{Deny: table.name == "deny", Number: i + 1})
			if err != nil {
				return nil, lineError{fmt.Errorf("%s entry %d: %w", table.name, i+1, err), places.line(place{table.name, i + 1, key})}
			}
			list.entries = append(list.entries, compiled...)
		}
	}
	return list, nil
}

// header checks the top-level keys. With an error it returns the key at fault.
func (d document) header(h *liststore.Header) (string, error) {
	*h = liststore.Header{
		Name: d.Name, Mode: d.Mode, Covers: d.Covers, Contact: oneLine(d.Contact), Allows: len(d.Allow), Denies: len(d.Deny),
	}
	if h.Covers == nil {
		h.Covers = []string{"server", "plugin"}
	}
	switch expires := d.Expires.(type) {
	case time.Time:
		h.Expires = expires.UTC()
	case toml.LocalDate:
		h.Expires = expires.AsTime(time.UTC)
	}
	switch {
	case d.Schema != 1:
		return "schema", errors.New("schema = 1 is missing")
	case !liststore.ValidName(d.Name):
		return "name", errors.New("name must be 1 to 64 letters, digits, dots, hyphens or underscores, and start with a letter or digit")
	case d.Serial == nil || *d.Serial < 0:
		return "serial", errors.New("serial must be a whole number, 0 or more")
	case h.Expires.IsZero() || h.Expires.Year() < 0 || h.Expires.Year() > 9999:
		return "expires", errors.New("expires must be a date, or a time with its zone such as 2027-03-01T00:00:00Z, without quotes")
	case !slices.Contains([]string{liststore.Audit, liststore.Advise, liststore.Enforce}, d.Mode):
		return "mode", errors.New(`mode must be "audit", "advise" or "enforce"`)
	case slices.ContainsFunc(h.Covers, func(role string) bool { return role != "server" && role != "plugin" && role != "hook" }):
		return "covers", errors.New(`covers may hold only "server", "plugin" and "hook"`)
	case h.Allows+h.Denies > maxEntries:
		return "", fmt.Errorf("has more than the limit of %d entries", maxEntries)
	}
	h.Serial = *d.Serial
	return "", nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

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
				if schema, _ := strconv.Atoi(string(node.Value().Data)); schema > 1 {
					return nil, lineError{fmt.Errorf("has schema %d, and this version reads schema 1; upgrade trust", schema), l.line(place{key: "schema"})}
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

// key returns a node's whole path, and notes if the format has no such key.
func (l *layout) key(parent []string, node *unstable.Node) []string {
	path := slices.Clone(parent)
	for parts := node.Key(); parts.Next(); {
		name := string(parts.Node().Data)
		known := "schema name serial expires mode covers contact allow deny"
		switch {
		case len(path) == 1:
			known = "package url digest setting versions publisher value preapprove args env reason"
		case len(path) > 1:
			known = "identity issuer"
		}
		if !slices.Contains(strings.Fields(known), name) && l.unknown == nil {
			l.unknown = lineError{fmt.Errorf("unknown key %q; the keys here are %s", name, strings.ReplaceAll(known, " ", ", ")),
				l.lineAt(int(parts.Node().Raw.Offset))}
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
