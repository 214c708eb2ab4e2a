package opencode

import (
	"bytes"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// plainConfig is a name that Kilo's second loader reads, and that many applications use for a file of their own.
// That loader ignores the keys that it does not know, and skips a file that has a value of the wrong shape.
const plainConfig = "config.json"

// actedOn holds every key that the second loader takes, in both generations' spellings, less those that only change
// looks or limits. Each shape passes at least all the values that ask Kilo for something.
func actedOn() map[string]adapter.Shape {
	// naming passes a list or map in which some entry has one of the fields.
	naming := func(fields string) adapter.Shape {
		has := func(v *parse.Value) bool { return !only(v, fields).IsEmpty() }
		return func(v *parse.Value) bool {
			return slices.ContainsFunc(v.Elements(), has) ||
				slices.ContainsFunc(v.Members(), func(field parse.Field) bool { return has(field.Value) })
		}
	}
	having := func(fields string) adapter.Shape {
		return func(v *parse.Value) bool { return !only(v, fields).IsEmpty() }
	}
	isModel := func(v *parse.Value) bool { return strings.Contains(v.Str(), "/") }
	isSpec := adapter.Either(adapter.IsString, adapter.IsList, having("package"))
	isAction := adapter.Either(adapter.OneOf("allow ask deny"), isNull)
	objects := adapter.MapOf(adapter.Either(adapter.IsObject, isNull))
	shapes := map[string]adapter.Shape{}
	for keys, shape := range map[string]adapter.Shape{
		"plugin plugins":       adapter.ListOf(isSpec),
		"shell default_agent":  adapter.IsString,
		"model":                isModel,
		"share":                adapter.OneOf("manual auto disabled"),
		"autoupdate":           adapter.Either(adapter.IsBool, adapter.OneOf("notify")),
		"autoshare snapshot":   adapter.IsBool,
		"snapshots":            adapter.IsBool,
		"enterprise":           having("url"),
		"experimental":         having("policies"),
		"permission":           adapter.Either(isAction, adapter.MapOf(adapter.Either(isAction, adapter.MapOf(isAction)))),
		"permissions":          naming("effect"),
		"tools":                adapter.MapOf(adapter.IsBool),
		"agent agents mode":    objects,
		"provider providers":   objects,
		"lsp formatter":        adapter.Either(adapter.IsBool, objects),
		"mcp":                  adapter.Either(having("servers"), naming("type enabled")),
		"command commands":     naming("template"),
		"instructions":         adapter.IsStrings,
		"skills":               adapter.Either(adapter.IsStrings, having("paths urls")),
		"reference references": adapter.MapOf(adapter.Either(adapter.IsString, having("path repository"))),
	} {
		for key := range strings.FieldsSeq(keys) {
			shapes[key] = shape
		}
	}
	return shapes
}

// plainConfigs adds what Kilo would act on in files of that name. The main loader does not read them, so they never
// count for what they tighten.
func (l loader) plainConfigs(files []adapter.File) {
	if len(files) == 0 {
		return
	}
	shapes := actedOn()
	for _, file := range files {
		document, err := l.Decode(file, adapter.JSON)
		if err != nil {
			if mayName(file, shapes) {
				l.Opaque(file, adapter.Unknown, "may hold config for Kilo, and cannot be read: "+parse.AsError(err).Cause)
			}
			continue
		}
		root := parse.NewObject()
		for _, field := range document.Root.Members() {
			// An empty object can switch the built-in programs on.
			asks := !field.Value.Is(parse.Null) && (!isEmptyGroup(field.Value) || field.Key == "lsp" || field.Key == "formatter")
			if shape := shapes[field.Key]; shape != nil && asks && shape(field.Value) {
				root.Fields = append(root.Fields, field)
			}
		}
		l.Apply(adapter.Doc{File: file.Doubted(adapter.Sometimes), Root: root}.Top(kiloConfig))
	}
}

func isEmptyGroup(v *parse.Value) bool {
	return (v.Is(parse.Object) || v.Is(parse.List)) && len(v.Members())+len(v.Elements()) == 0
}

// mayName reports whether a file that we could not parse may have one of the keys, spelled out or with escapes.
func mayName(file adapter.File, keys map[string]adapter.Shape) bool {
	for key := range keys {
		if bytes.Contains(file.Data, []byte(`"`+key+`"`)) {
			return true
		}
	}
	return file.Data == nil || bytes.Contains(file.Data, []byte(`\u00`))
}
