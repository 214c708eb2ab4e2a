package adapter

import (
	"slices"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Origin is where an item was read. It holds literal secrets, so it is never shown or stored.
type Origin struct {
	File  *snapshot.File
	key   []string
	value *parse.Value
}

var writers = [...]func(*parse.Value) ([]byte, error){JSON: parse.WriteJSON, TOML: parse.WriteTOML, YAML: parse.WriteYAML}

// config returns a file's content, if an agent has read it as JSON, TOML or YAML.
func (w *Workspace) config(file *snapshot.File) (*parse.Document, Format) {
	for format := range Format(len(writers)) {
		if read, ok := w.documents[documentKey{file, format}]; ok && read.err == nil && read.document.Root.Is(parse.Object) {
			return read.document, format
		}
	}
	return nil, 0
}

// IsConfig reports whether a file was read as JSON, TOML or YAML.
func (w *Workspace) IsConfig(file *snapshot.File) bool {
	document, _ := w.config(file)
	return document != nil
}

// Without writes a config file anew, less the items with the given origins. It reports false if one of them is
// not a part that can be cut out. The result proves nothing until it has been judged.
func (w *Workspace) Without(file *snapshot.File, origins []Origin) ([]byte, bool) {
	document, format := w.config(file)
	if document == nil {
		return nil, false
	}
	cuts := &cutter{cut: map[*parse.Value]bool{}, children: map[*parse.Value]map[string]*parse.Value{}, inside: map[*parse.Value]bool{}}
	cuts.index(document.Root)
	for _, origin := range origins {
		// Writing the file anew mends what the agent would skip it for: a comment, say, or a value that is cut too.
		if !slices.Equal(origin.key, []string{droppedKey}) && !cuts.mark(document.Root, origin) {
			return nil, false
		}
	}
	data, err := writers[format](cuts.apply(document.Root))
	return data, err == nil && !slices.Equal(data, file.Data)
}

// cutter removes values from one tree.
type cutter struct {
	cut, inside map[*parse.Value]bool
	children    map[*parse.Value]map[string]*parse.Value
}

func (c *cutter) index(value *parse.Value) {
	if len(value.Fields) > 0 {
		c.children[value] = make(map[string]*parse.Value, len(value.Fields))
	}
	for _, field := range value.Fields {
		c.children[value][field.Key], c.inside[field.Value] = field.Value, true
		c.index(field.Value)
	}
	for _, element := range value.List {
		c.inside[element] = true
		c.index(element)
	}
}

// mark finds the value that an item stands for. Where its key ends in a label of ours, as a hook's does, that is
// the part of the file that the item holds, or else the nearest key above it.
func (c *cutter) mark(root *parse.Value, origin Origin) bool {
	at, rest := root, origin.key
	for len(rest) > 0 && c.children[at][rest[0]] != nil {
		at, rest = c.children[at][rest[0]], rest[1:]
	}
	if len(rest) > 0 {
		held := []*parse.Value{origin.value}
		for _, field := range origin.value.Members() {
			held = append(held, field.Value)
		}
		if i := slices.IndexFunc(held, func(v *parse.Value) bool { return c.inside[v] && (v == origin.value || v.Is(parse.Object)) }); i >= 0 {
			at = held[i]
		}
	}
	c.cut[at] = true
	return at != root
}

// apply also drops an object that the cuts leave empty, since its name alone may define something.
func (c *cutter) apply(value *parse.Value) *parse.Value {
	kept := *value
	kept.List, kept.Fields = nil, nil
	for _, element := range value.List {
		if !c.cut[element] {
			kept.List = append(kept.List, c.apply(element))
		}
	}
	for _, field := range value.Fields {
		if c.cut[field.Value] {
			continue
		}
		if child := c.apply(field.Value); len(child.Fields) > 0 || len(field.Value.Fields) == 0 {
			kept.Fields = append(kept.Fields, parse.Field{Key: field.Key, Value: child})
		}
	}
	return &kept
}
