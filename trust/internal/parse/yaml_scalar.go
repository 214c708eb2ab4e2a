package parse

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const digits = "0123456789"

func only(text, characters string) bool { return text != "" && strings.Trim(text, characters) == "" }

// scalar gives a scalar its type. The library would do so by a mix of YAML 1.1 and 1.2, in which 070 is octal.
func (r *yamlReader) scalar(node *yaml.Node, line int) (*Value, error) {
	value := &Value{Type: String, Text: node.Value}
	tagged := node.Style&yaml.TaggedStyle != 0
	if tagged && node.Tag != "!!str" || node.Style == 0 {
		value = coreScalar(node.Value)
		if r.inHeader && librariesDisagreeOn(node.Value, value) {
			value = &Value{Type: String, Text: node.Value, Literal: node.Value}
		}
	}
	tags := [...]string{Null: "!!null", Bool: "!!bool", Number: "!!float", String: "!!str"}
	if value.Literal == "" {
		tags[Number] = "!!int"
	}
	if tagged && node.Tag != tags[value.Type] {
		return nil, &Error{Line: line, Cause: fmt.Sprintf("has a value that does not fit its YAML tag %s", node.Tag)}
	}
	value.Line = line
	return value, nil
}

// coreScalar reads an unquoted scalar by the core schema of YAML 1.2.
func coreScalar(text string) *Value {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return &Value{Type: Null}
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return &Value{Type: Bool, Text: strings.ToLower(text)}
	case ".nan", ".NaN", ".NAN":
		return &Value{Type: String, Text: "NaN", Literal: text}
	}
	unsigned := withoutSign(text)
	base, whole := 10, text
	switch {
	case unsigned == ".inf" || unsigned == ".Inf" || unsigned == ".INF":
		infinity := math.Inf(1)
		if text[0] == '-' {
			infinity = -infinity
		}
		return floatValue(infinity, text)
	case strings.HasPrefix(text, "0x") && only(text[2:], digits+"abcdefABCDEF"):
		base, whole = 16, text[2:]
	case strings.HasPrefix(text, "0o") && only(text[2:], "01234567"):
		base, whole = 8, text[2:]
	case !only(unsigned, digits+".eE+-"):
		return NewString(text)
	}
	if number, err := strconv.ParseInt(whole, base, 64); err == nil {
		return &Value{Type: Number, Text: strconv.FormatInt(number, 10)}
	} else if base != 10 {
		large := 0.0
		for _, digit := range strings.ToLower(whole) {
			large = large*float64(base) + float64(strings.IndexRune(digits+"abcdef", digit))
		}
		return floatValue(large, text)
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil || math.IsInf(number, 0) {
		return floatValue(number, text)
	}
	return NewString(text)
}

func floatValue(number float64, spelling string) *Value {
	value := &Value{Literal: spelling}
	value.Type, value.Text = floatText(number)
	return value
}

func withoutSign(text string) string {
	if text != "" && (text[0] == '+' || text[0] == '-') {
		return text[1:]
	}
	return text
}

// librariesDisagreeOn reports whether an unquoted scalar may be another number, or a date, to the YAML 1.1 parsers
// that some agents read front matter with. Core is its value in YAML 1.2.
func librariesDisagreeOn(text string, core *Value) bool {
	unsigned := withoutSign(text)
	switch {
	case unsigned == "" || !strings.ContainsAny(unsigned[:1], digits+"."):
		return false
	case core.Is(Number):
		hasLeadingZero := len(unsigned) > 1 && unsigned[0] == '0' && strings.Contains(digits+"o", unsigned[1:2])
		return hasLeadingZero || unsigned != text && unsigned[0] == '.'
	}
	isDate := len(text) >= 8 && only(text[:4], digits) && text[4] == '-'
	return isDate || only(unsigned, digits+"abcdefABCDEFxo_:.+-") && (strings.ContainsAny(unsigned, "_:") || unsigned[0] == '0' && strings.ContainsAny(unsigned, "box"))
}
