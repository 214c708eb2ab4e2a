package opencode

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
)

// fields builds an object as JavaScript does: a key that is set again keeps its place.
type fields struct {
	list  []parse.Field
	place map[string]int
}

func (f *fields) get(key string) *parse.Value {
	if i, ok := f.place[key]; ok {
		return f.list[i].Value
	}
	return nil
}

func (f *fields) set(key string, value *parse.Value) { f.put(parse.Field{Key: key, Value: value}) }

func (f *fields) put(field parse.Field) {
	if i, ok := f.place[field.Key]; ok {
		f.list[i] = field
		return
	}
	if f.place == nil {
		f.place = map[string]int{}
	}
	f.place[field.Key], f.list = len(f.list), append(f.list, field)
}

// merge lays a value over the one that the key has.
func (f *fields) merge(key string, value *parse.Value) { f.set(key, overlay(f.get(key), value)) }

func (f *fields) value() *parse.Value { return parse.NewObject(parse.JSOrder(f.list)...) }

// overlay is the agents' deep merge. Two objects merge by key; in every other case, the later value wins whole.
func overlay(base, over *parse.Value) *parse.Value {
	switch {
	case over == nil:
		return base
	case !base.Is(parse.Object) || !over.Is(parse.Object):
		return over
	}
	var merged fields
	for _, field := range slices.Concat(base.Fields, over.Fields) {
		field.Value = overlay(merged.get(field.Key), field.Value)
		merged.put(field)
	}
	return parse.NewObject(merged.list...)
}

// object returns an object of one field, or of none if the value is nil.
func object(key string, value *parse.Value) *parse.Value {
	return parse.NewObject(parse.Field{Key: key, Value: value})
}

// only returns an object of the fields of v that are among the names, in the order of the names.
func only(v *parse.Value, names string) *parse.Value {
	picked := parse.NewObject()
	for name := range strings.FieldsSeq(names) {
		if i := slices.IndexFunc(v.Members(), func(f parse.Field) bool { return f.Key == name }); i >= 0 {
			picked.Fields = append(picked.Fields, v.Fields[i])
		}
	}
	return picked
}

// isIndex reports whether JavaScript takes a key for an array index.
func isIndex(key string) bool {
	return parse.JSOrder([]parse.Field{{Key: "_"}, {Key: key}})[0].Key != "_"
}
