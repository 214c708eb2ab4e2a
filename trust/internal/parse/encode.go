package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// String returns a string's own text, and any other value as compact JSON.
func (v *Value) String() string {
	if v.Is(String) {
		return v.Text
	}
	return string(v.AppendJSON(nil, false))
}

// AppendJSON appends v as compact JSON. With sorted, the order of keys makes no difference to the result.
func (v *Value) AppendJSON(out []byte, sorted bool) []byte {
	switch {
	case v == nil || v.Type == Null:
		return append(out, "null"...)
	case v.Type == String:
		return appendQuoted(out, v.Text)
	case v.Type == List:
		out = append(out, '[')
		for i, element := range v.List {
			if i > 0 {
				out = append(out, ',')
			}
			out = element.AppendJSON(out, sorted)
		}
		return append(out, ']')
	case v.Type == Object:
		fields := v.Fields
		if sorted {
			fields = slices.SortedFunc(slices.Values(fields), func(a, b Field) int { return cmp.Compare(a.Key, b.Key) })
		}
		out = append(out, '{')
		for i, field := range fields {
			if i > 0 {
				out = append(out, ',')
			}
			out = field.Value.AppendJSON(append(appendQuoted(out, field.Key), ':'), sorted)
		}
		return append(out, '}')
	}
	return append(out, v.Text...)
}

func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b == '\n':
			out = append(out, `\n`...)
		case b < 0x20:
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}

// Outline writes v for people, with one value on each line so that it diffs well.
func (v *Value) Outline() string {
	var out strings.Builder
	v.outline(&out, "", "")
	return out.String()
}

func (v *Value) outline(out *strings.Builder, indent, label string) {
	if len(v.Members())+len(v.Elements()) == 0 {
		fmt.Fprintf(out, "%s%s%s\n", indent, label, strings.ReplaceAll(v.String(), "\n", "\n"+indent+"  | "))
		return
	}
	if label != "" {
		fmt.Fprintf(out, "%s%s\n", indent, strings.TrimSuffix(label, " "))
		indent += "  "
	}
	for _, element := range v.List {
		// A dash would read as a removal in a diff.
		element.outline(out, indent, "* ")
	}
	for _, field := range v.Fields {
		field.Value.outline(out, indent, strings.ReplaceAll(field.Key, "\n", `\n`)+": ")
	}
}

// MarshalJSON keeps the order of keys.
func (v *Value) MarshalJSON() ([]byte, error) {
	return []byte(strings.ToValidUTF8(string(v.AppendJSON(nil, false)), "\uFFFD")), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (v *Value) UnmarshalJSON(data []byte) error {
	document, err := decodeJSON(data, 2*MaxDepth)
	if err == nil {
		*v = *document.Root
	}
	return err
}
