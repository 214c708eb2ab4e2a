package parse

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The writers turn a tree back into a file. They keep every value and the order of keys, and no comment.

// WriteJSON writes strict, indented JSON.
func WriteJSON(root *Value) ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, root.AppendJSON(nil, false), "", "  ")
	return append(out.Bytes(), '\n'), err
}

// WriteYAML writes block YAML. Strings are quoted, so that every version of YAML takes them for strings.
func WriteYAML(root *Value) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(yamlNode(root)); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func yamlNode(v *Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: v.Text}
	switch {
	case v.Literal != "":
		node.Value = v.Literal
	case v.Type == Null:
		node.Value = "null"
	case v.Type == String:
		node.Style = yaml.DoubleQuotedStyle
	case v.Type == List:
		node.Kind = yaml.SequenceNode
		for _, element := range v.List {
			node.Content = append(node.Content, yamlNode(element))
		}
	case v.Type == Object:
		node.Kind = yaml.MappingNode
		for _, field := range v.Fields {
			key := yamlNode(NewString(field.Key))
			if isBareKey(field.Key) && field.Key[0] >= 'A' && !strings.Contains(" null true false yes no on off y n ", " "+strings.ToLower(field.Key)+" ") {
				key.Style = 0
			}
			node.Content = append(node.Content, key, yamlNode(field.Value))
		}
	}
	return node
}

// WriteTOML writes TOML 1.0.
func WriteTOML(root *Value) ([]byte, error) {
	return bytes.TrimPrefix(appendTable(nil, nil, root), []byte("\n")), nil
}

// appendTable writes a table's content. The tables at its end get headers. One that comes before another kind of
// value is written inline, which keeps the order of keys.
func appendTable(out, name []byte, table *Value) []byte {
	headed := len(table.Fields)
	for headed > 0 && table.Fields[headed-1].Value.Is(Object) {
		headed--
	}
	for _, field := range table.Fields[:headed] {
		out = append(appendPair(out, field), '\n')
	}
	for _, field := range table.Fields[headed:] {
		inner := appendTOMLKey(bytes.Clone(name), field.Key)
		out = append(append(append(out, "\n["...), inner...), "]\n"...)
		out = appendTable(out, append(inner, '.'), field.Value)
	}
	return out
}

func appendPair(out []byte, field Field) []byte {
	return appendInline(append(appendTOMLKey(out, field.Key), " = "...), field.Value)
}

func appendInline(out []byte, v *Value) []byte {
	switch {
	case v.Literal != "":
		return append(out, v.Literal...)
	case v.Type == String:
		return appendTOMLString(out, v.Text)
	case v.Type == List:
		out = append(out, '[')
		for i, element := range v.List {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendInline(out, element)
		}
		return append(out, ']')
	case v.Type == Object:
		out = append(out, '{')
		for i, field := range v.Fields {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendPair(out, field)
		}
		return append(out, '}')
	}
	return append(out, v.Text...)
}

func appendTOMLKey(out []byte, key string) []byte {
	if isBareKey(key) {
		return append(out, key...)
	}
	return appendTOMLString(out, key)
}

// appendTOMLString writes a JSON string, in which TOML also wants DEL escaped.
func appendTOMLString(out []byte, text string) []byte {
	return append(out, bytes.ReplaceAll(appendQuoted(nil, text), []byte{0x7f}, []byte(`\u007f`))...)
}

const bareKeyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

func isBareKey(key string) bool {
	return key != "" && strings.Trim(key, bareKeyCharacters) == ""
}
