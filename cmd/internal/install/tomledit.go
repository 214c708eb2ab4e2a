package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/trustgate/trustgate/internal/decode"
)

// table is a TOML table that has a header, with the offsets of its lines.
type table struct {
	key []string
	// values holds its strings and booleans, as text.
	values     map[string]string
	start, end int
	// lastKey is where the last part of key is written.
	lastKeyStart, lastKeyEnd int
}

func decodeTOML(text string, target any) error {
	if err := decode.TOML([]byte(text), target, decode.MaxListValues); err != nil {
		return fmt.Errorf("is not valid TOML: %w", err)
	}
	return nil
}

func tables(text string) ([]table, error) {
	if err := decodeTOML(text, new(map[string]any)); err != nil {
		return nil, err
	}
	source := decode.TrimBOM(text)
	shift := len(text) - len(source)
	endOfLine := func(offset int) int {
		if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
			return offset + i + 1
		}
		return len(text)
	}
	var parser unstable.Parser
	parser.Reset([]byte(source))
	var all []table
	for parser.NextExpression() {
		node := parser.Expression()
		var t table
		for part := node.Key(); part.Next(); {
			t.key = append(t.key, string(part.Node().Data))
			t.lastKeyStart = shift + int(part.Node().Raw.Offset)
			t.lastKeyEnd = t.lastKeyStart + int(part.Node().Raw.Length)
		}
		if node.Kind != unstable.KeyValue {
			t.start = max(shift, strings.LastIndexByte(text[:t.lastKeyStart], '\n')+1)
			t.end, t.values = endOfLine(t.lastKeyEnd), map[string]string{}
			all = append(all, t)
		} else if len(all) > 0 {
			last := &all[len(all)-1]
			last.values[strings.Join(t.key, ".")] = string(node.Value().Data)
			last.end = endOfLine(shift + int(node.Raw.Offset+node.Raw.Length))
		}
	}
	return all, parser.Error()
}

// cutTables removes the tables that match.
func cutTables(text string, u *undo, match func(table) bool) (string, error) {
	all, err := tables(text)
	newline, before := lineEnd(text), len(text)
	for _, t := range slices.Backward(all) {
		if match(t) {
			text = cutBlock(text, t.start, min(t.end, len(text)), newline, &undo{})
		}
		// Only the run of tables at the very end can have followed a line without an end.
		if t.end == before && !match(t) {
			u = &undo{}
		}
	}
	if len(text) < before && u.NoFinalNewline {
		text = strings.TrimSuffix(text, newline)
	}
	return text, err
}

// appendTables adds tables to the end of a valid file, unless its own way of writing things forbids them.
func appendTables(text string, u *undo, blocks ...string) (string, error) {
	for _, block := range blocks {
		text = appendBlock(text, block, lineEnd(text), u)
	}
	if decodeTOML(text, new(map[string]any)) != nil {
		return "", errors.New("sets its hooks inline or with dotted keys, and TOML lets nothing be added to those; write them as [tables]")
	}
	return text, nil
}

// quote writes a string that TOML, JSON and JavaScript all read alike.
func quote(s string) string {
	quoted, _ := marshal(s, "", "")
	return quoted
}
