package opencode

import (
	"math"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Kilo skips a file for one bad value, so whatever can pass without review has exactly the agents' shape.

const maxSafeInteger = 1<<53 - 1

func isCount(v *parse.Value) bool    { return adapter.Whole(0, maxSafeInteger)(v) }
func isPositive(v *parse.Value) bool { return adapter.Whole(1, maxSafeInteger)(v) }
func isNull(v *parse.Value) bool     { return v.Is(parse.Null) }
func isTextMap(v *parse.Value) bool  { return adapter.MapOf(adapter.IsString)(v) }
func isSwitches(v *parse.Value) bool { return adapter.MapOf(adapter.IsBool)(v) }

func isFinite(v *parse.Value) bool {
	number, err := strconv.ParseFloat(v.Str(), 64)
	return v.Is(parse.Number) && err == nil && !math.IsInf(number, 0) && !math.IsNaN(number)
}

// literal narrows a shape to values whose meaning does not wait for a token.
func literal(shape adapter.Shape) adapter.Shape {
	return func(v *parse.Value) bool { return shape(v) && !v.ContainsText(hasToken) }
}

// nullable adds null to a shape for Kilo, where it erases an earlier layer's value.
func (f fork) nullable(shape adapter.Shape) adapter.Shape {
	if f == kilo {
		return adapter.Either(shape, isNull)
	}
	return shape
}

// optional reports whether each of the named fields of v is absent or has the shape.
func optional(v *parse.Value, names string, shape adapter.Shape) bool {
	for name := range strings.FieldsSeq(names) {
		if field := v.Get(name); field != nil && !shape(field) {
			return false
		}
	}
	return true
}

func (f fork) isPermission(v *parse.Value) bool {
	action := f.nullable(adapter.OneOf("allow ask deny"))
	return action(v) || adapter.MapOf(adapter.Either(action, adapter.MapOf(action)))(v) &&
		optional(v, "todowrite question webfetch websearch doom_loop", action)
}

func (f fork) isAgent(v *parse.Value) bool {
	return v.Is(parse.Object) &&
		optional(v, "model variant prompt description", f.nullable(adapter.IsString)) &&
		optional(v, "temperature top_p", f.nullable(isFinite)) &&
		optional(v, "steps", f.nullable(isPositive)) && optional(v, "maxSteps", isPositive) &&
		optional(v, "disable hidden", adapter.IsBool) && optional(v, "mode", adapter.OneOf("subagent primary all")) &&
		optional(v, "options", adapter.IsObject) && optional(v, "color", isColor) &&
		optional(v, "tools", isSwitches) && optional(v, "permission", f.isPermission) &&
		(f != kilo || optional(v, "displayName source", adapter.IsString))
}

func isColor(v *parse.Value) bool {
	digits, isHex := strings.CutPrefix(v.Str(), "#")
	return isHex && len(digits) == 6 && strings.Trim(digits, "0123456789abcdefABCDEF") == "" ||
		adapter.OneOf("primary secondary accent success warning error info")(v)
}

func isCommand(v *parse.Value) bool {
	return v.Get("template").Is(parse.String) && optional(v, "description agent model variant", adapter.IsString) && optional(v, "subtask", adapter.IsBool)
}

// isServer is the shape that Kilo takes. An entry that only has "enabled" switches another layer's server.
func isServer(v *parse.Value) bool {
	return v.Get("enabled").Is(parse.Bool) || v.Get("enabled") == nil && optional(v, "timeout", isPositive) &&
		(v.Get("type").Str() == "local" && adapter.IsStrings(v.Get("command")) && optional(v, "environment", isTextMap) && optional(v, "cwd", adapter.IsString) ||
			v.Get("type").Str() == "remote" && v.Get("url").Is(parse.String) && optional(v, "headers", isTextMap) &&
				optional(v, "oauth", adapter.Either(adapter.IsObject, (*parse.Value).IsFalse)))
}

func isPlugin(v *parse.Value) bool {
	return v.Is(parse.String) || len(v.Elements()) == 2 && v.List[0].Is(parse.String) && v.List[1].Is(parse.Object)
}

func isLanguageServer(v *parse.Value) bool {
	return v.Get("disabled").IsTrue() || adapter.IsStrings(v.Get("command"))
}

func isFormatter(v *parse.Value) bool {
	return v.Is(parse.Object) && optional(v, "disabled", adapter.IsBool) && optional(v, "command extensions", adapter.IsStrings)
}

// isInherited reports whether every JavaScript object has a member of this name, which merging treats oddly.
func isInherited(name string) bool {
	return strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__") || wordlist.In(
		name, "constructor prototype toString toLocaleString valueOf hasOwnProperty isPrototypeOf propertyIsEnumerable")

}

// isExact reports whether the merge will see a value as the agent does: no secret in it is replaced by a
// fingerprint, and no key is special.
func isExact(v *parse.Value) bool {
	return !v.ContainsText(isInherited) && !v.ContainsText(hasToken) && v.Redacted("").String() == v.String()
}
