// Package parse reads the formats that agents keep config in, into one ordered tree with line numbers.
//
// Keys are case-sensitive and keep their order, as they do in the agents. Wherever two parsers could
// read a file differently, the parser here reports it or fails; it never picks the harmless reading.
package parse

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
)

// Type is the JSON type of a Value.
type Type uint8

// The types. TOML and YAML dates are strings.
const (
	Null Type = iota
	Bool
	Number
	String
	List
	Object
)

// Value is a parsed document or a part of one. Values are shared, so they are never changed.
// A nil Value means absent, and every method accepts it.
type Value struct {
	Type Type
	// Text is a string's content, or the spelling of a number or boolean.
	Text string
	// Literal is the spelling in TOML or YAML of a value whose type Text alone does not give: a float, a date, or
	// front matter that parsers read in different ways.
	Literal string
	List    []*Value
	Fields  []Field
	Line    int
}

// Field is one member of an object.
type Field struct {
	Key   string
	Value *Value
	Line  int
}

// NewString returns a string value.
func NewString(text string) *Value { return &Value{Type: String, Text: text} }

// NewBool returns a boolean value.
func NewBool(b bool) *Value { return &Value{Type: Bool, Text: strconv.FormatBool(b)} }

// NewList returns a list of strings.
func NewList(texts ...string) *Value {
	list := &Value{Type: List}
	for _, text := range texts {
		list.List = append(list.List, NewString(text))
	}
	return list
}

// NewObject returns an object of the fields whose value is not nil.
func NewObject(fields ...Field) *Value {
	return &Value{Type: Object, Fields: slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Value == nil })}
}

// Is reports whether v is present and has type t.
func (v *Value) Is(t Type) bool { return v != nil && v.Type == t }

// Get follows keys through nested objects.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		fields := v.Members()
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key })
		if i < 0 {
			return nil
		}
		v = fields[i].Value
	}
	return v
}

// Members returns an object's fields, and nothing for any other value.
func (v *Value) Members() []Field {
	if v == nil {
		return nil
	}
	return v.Fields
}

// Elements returns a list's values, and nothing for any other value.
func (v *Value) Elements() []*Value {
	if v == nil {
		return nil
	}
	return v.List
}

// Str returns the text of a string, number or boolean, and "" for any other value.
func (v *Value) Str() string {
	if v == nil {
		return ""
	}
	return v.Text
}

// IsTrue reports whether v is the boolean true.
func (v *Value) IsTrue() bool { return v.Is(Bool) && v.Text == "true" }

// IsFalse reports whether v is the boolean false.
func (v *Value) IsFalse() bool { return v.Is(Bool) && v.Text == "false" }

// IsEmpty reports whether v is a list or an object with nothing in it.
func (v *Value) IsEmpty() bool {
	return v.Is(List) && len(v.List) == 0 || v.Is(Object) && len(v.Fields) == 0
}

// Strings returns a list's elements as text, or a lone string as a list of one.
// An element that is itself a list or an object is written as JSON.
func (v *Value) Strings() []string {
	if v.Is(String) {
		return []string{v.Text}
	}
	var texts []string
	for _, element := range v.Elements() {
		texts = append(texts, element.String())
	}
	return texts
}

// Keys returns an object's keys in order.
func (v *Value) Keys() []string {
	var keys []string
	for _, field := range v.Members() {
		keys = append(keys, field.Key)
	}
	return keys
}

// Without returns a copy of an object that lacks the given keys. Any other value is returned as it is.
func (v *Value) Without(keys ...string) *Value {
	if !v.Is(Object) {
		return v
	}
	fields := slices.DeleteFunc(slices.Clone(v.Fields), func(f Field) bool { return slices.Contains(keys, f.Key) })
	return &Value{Type: Object, Fields: fields, Line: v.Line}
}

// ContainsText reports whether match holds for any string or key in v.
func (v *Value) ContainsText(match func(string) bool) bool {
	if v.Is(String) {
		return match(v.Text)
	}
	return slices.ContainsFunc(v.Elements(), func(e *Value) bool { return e.ContainsText(match) }) ||
		slices.ContainsFunc(v.Members(), func(f Field) bool { return match(f.Key) || f.Value.ContainsText(match) })
}

// Redacted returns a copy of v with literal secrets replaced by fingerprints. Name is v's own key.
func (v *Value) Redacted(name string) *Value {
	if v == nil {
		return nil
	}
	out := &Value{Type: v.Type, Text: v.Text, Line: v.Line}
	switch v.Type {
	case String, Number:
		if out.Text = safetext.RedactNamed(name, v.Text); out.Text != v.Text {
			out.Type = String
		}
	case List:
		texts := make([]string, len(v.List))
		for i, element := range v.List {
			texts[i] = element.Text
		}
		for i, text := range safetext.RedactArgs(texts) {
			if element := v.List[i]; element.Type == String {
				out.List = append(out.List, &Value{Type: String, Text: text, Line: element.Line})
			} else {
				out.List = append(out.List, element.Redacted(""))
			}
		}
	case Object:
		for _, field := range v.Fields {
			out.Fields = append(out.Fields, Field{safetext.Redact(field.Key), field.Value.Redacted(secretKey(field)), field.Line})
		}
	}
	return out
}

// secretKey is the name that a field's value is redacted under. In a rule map, such as
// {"*secret*": "deny"}, the key is a pattern and the value is no credential.
func secretKey(field Field) string {
	switch field.Value.Str() {
	case "allow", "ask", "deny":
		return ""
	}
	if strings.ContainsAny(field.Key, "*? /") {
		return ""
	}
	return field.Key
}

// JSOrder returns fields as JavaScript orders an object's keys: array indexes first, ascending.
func JSOrder(fields []Field) []Field {
	rank := func(f Field) uint64 {
		const notIndex = 1<<32 - 1
		if f.Key == "" || f.Key[0] > '9' || len(f.Key) > 1 && f.Key[0] == '0' {
			return notIndex
		}
		index, err := strconv.ParseUint(f.Key, 10, 32)
		if err != nil {
			return notIndex
		}
		return index
	}
	fields = slices.Clone(fields)
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(rank(a), rank(b)) })
	return fields
}

// objectBuilder adds fields as JavaScript does: a repeated key keeps its first position and its last value.
type objectBuilder struct {
	object   *Value
	position map[string]int
}

func newObjectBuilder(line int) *objectBuilder {
	return &objectBuilder{&Value{Type: Object, Line: line}, map[string]int{}}
}

func (b *objectBuilder) set(field Field) (repeated bool) {
	i, repeated := b.position[field.Key]
	if repeated {
		b.object.Fields[i] = field
		return true
	}
	b.position[field.Key] = len(b.object.Fields)
	b.object.Fields = append(b.object.Fields, field)
	return false
}

// Count returns the number of values and keys in the tree.
func (v *Value) Count() int {
	count := 1
	for _, element := range v.List {
		count += element.Count()
	}
	for _, field := range v.Fields {
		count += 1 + field.Value.Count()
	}
	return count
}
