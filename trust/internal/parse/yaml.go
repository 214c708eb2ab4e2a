package parse

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trustgate/trustgate/internal/decode"
)

const maxYAMLBytes = 1 << 20

// YAML reads one YAML document. Aliases are expanded within the limits; custom tags are errors.
func YAML(data []byte) (*Document, error) {
	document, text, err := open(data, maxYAMLBytes)
	if err != nil {
		return nil, err
	}
	return document, (&yamlReader{document: document}).read(text)
}

type yamlReader struct {
	document *Document
	// lineOffset is the number of the file's lines that come before the YAML.
	lineOffset    int
	values, bytes int
}

func (r *yamlReader) read(text []byte) error {
	// The library builds its whole tree before we can count it.
	if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("\n")) > MaxValues {
		return decode.TooMany(0, MaxValues)
	}
	// The library ends lines at these, as YAML 1.1 does. The agents' parsers do not.
	if at := bytes.IndexAny(text, "\u0085\u2028\u2029"); at >= 0 {
		return &Error{Line: r.lineOffset + indexLines(text).at(at), Cause: "holds a Unicode line separator, which YAML parsers disagree on"}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var node, second yaml.Node
	err := decoder.Decode(&node)
	if errors.Is(err, io.EOF) {
		r.document.note(Blank, 1, "holds only white space and comments")
		return nil
	}
	if err != nil {
		return r.syntaxError(err)
	}
	if err := decoder.Decode(&second); err == nil {
		return &Error{Line: r.lineOffset + second.Line, Cause: "holds more than one YAML document"}
	} else if !errors.Is(err, io.EOF) {
		return r.syntaxError(err)
	}
	root, err := r.convert(node.Content[0], 0)
	if err == nil && root.Type != Null {
		r.document.Root = root
	}
	return err
}

func (r *yamlReader) syntaxError(err error) error {
	cause, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, scanErr := fmt.Sscanf(cause, "line %d:", &line); scanErr == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	if strings.Contains(cause, "exceeded max depth") {
		return decode.TooDeep(r.lineOffset + line)
	}
	return &Error{Line: r.lineOffset + line, Cause: "invalid YAML: " + cause}
}

func (r *yamlReader) convert(node *yaml.Node, depth int) (*Value, error) {
	line := r.lineOffset + node.Line
	r.values++
	r.bytes += len(node.Value)
	switch {
	case depth > MaxDepth:
		return nil, decode.TooDeep(line)
	case r.values > MaxValues:
		return nil, decode.TooMany(line, MaxValues)
	case r.bytes > MaxBytes:
		return nil, &Error{Line: line, Cause: "its aliases expand past the limit of 2 MiB", Limit: true}
	case node.Style&yaml.TaggedStyle != 0 && !isCoreTag(node.ShortTag()):
		return nil, &Error{Line: line, Cause: fmt.Sprintf("has the YAML tag %s, which may build or run anything", node.ShortTag())}
	case node.Anchor != "" || node.Kind == yaml.AliasNode:
		r.document.note(Alias, line, "has a YAML anchor or alias")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.convert(node.Alias, depth+1)
	case yaml.MappingNode:
		return r.mapping(node, depth)
	case yaml.SequenceNode:
		list := &Value{Type: List, Line: line}
		for _, child := range node.Content {
			element, err := r.convert(child, depth+1)
			if err != nil {
				return nil, err
			}
			list.List = append(list.List, element)
		}
		return list, nil
	}
	return scalar(node, line), nil
}

func (r *yamlReader) mapping(node *yaml.Node, depth int) (*Value, error) {
	builder := newObjectBuilder(r.lineOffset + node.Line)
	written := map[string]bool{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, err := r.convert(node.Content[i], depth+1)
		if err != nil {
			return nil, err
		}
		value, err := r.convert(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if node.Content[i].ShortTag() == "!!merge" {
			r.document.note(Alias, key.Line, "has a YAML merge key")
			for _, source := range append([]*Value{value}, value.List...) {
				for _, field := range source.Fields {
					if _, present := builder.position[field.Key]; !present {
						builder.set(field)
					}
				}
			}
			continue
		}
		name := key.String()
		if key.Type == List {
			// JavaScript parsers turn the key [a] into "a".
			name = strings.Join(key.Strings(), ",")
		}
		if written[name] {
			r.document.note(DuplicateKey, key.Line, fmt.Sprintf("repeats the key %q", name))
		}
		written[name] = true
		builder.set(Field{name, value, key.Line})
	}
	return builder.object, nil
}

func scalar(node *yaml.Node, line int) *Value {
	value := &Value{Type: String, Text: node.Value, Line: line}
	var decoded any
	if tag := node.ShortTag(); tag == "!!str" || node.Decode(&decoded) != nil {
		return value
	}
	switch content := decoded.(type) {
	case nil:
		value.Type, value.Text = Null, ""
	case bool:
		value.Type, value.Text = Bool, strconv.FormatBool(content)
	case int, int64, uint64:
		value.Type, value.Text = Number, fmt.Sprint(content)
	case float64:
		value.Type, value.Text = floatText(content)
		value.Literal = node.Value
	}
	return value
}

func isCoreTag(tag string) bool {
	switch tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq":
		return true
	}
	return false
}
