package decode

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// MaxTOMLKeys is how many keys one table may have. The library checks each key against those before it, so the
// real limit is on those comparisons, in the whole file.
const (
	MaxTOMLKeys    = 15_000
	maxComparisons = MaxTOMLKeys * (MaxTOMLKeys + 1) / 2
)

// TOML reads a file, as people save it, into target. Keys that target lacks are ignored.
func TOML(data []byte, target any, maxValues int) *Error {
	data = TrimBOM(data)
	if err := MeasureTOML(data, maxValues); err != nil {
		return err
	}
	if err := toml.Unmarshal(data, target); err != nil {
		return explain(data, err)
	}
	return nil
}

// StrictTOML is TOML for our own formats, in which a key that target lacks is an error. Target is filled all the
// same, so that a caller can look at the format's version first.
func StrictTOML(data []byte, target any, maxValues int) *Error {
	if err := TOML(data, target, maxValues); err != nil {
		return err
	}
	// The library's own strict mode formats an excerpt for every unknown key, which takes minutes on a long file.
	keys := keyChecker{data: TrimBOM(data), fields: map[reflect.Type]map[string]reflect.Type{}}
	var parser unstable.Parser
	parser.Reset(keys.data)
	root := place{holds: reflect.TypeOf(target)}
	for table := root; parser.NextExpression() && keys.unknown == nil; {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			keys.checkValue(keys.follow(table, node), node.Value())
		} else {
			table = keys.follow(root, node)
		}
	}
	return keys.unknown
}

// MeasureTOML refuses TOML that is past the limits, or is not UTF-8. It leaves syntax to the parser.
func MeasureTOML(text []byte, maxValues int) *Error {
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) || bytes.IndexByte(text[:min(len(text), 2)], 0) >= 0 {
		return &Error{Cause: "is saved as UTF-16; save it as UTF-8"}
	}
	m := tomlMeasure{inKey: true, heldBy: map[string]int{}}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '#':
			for i+1 < len(text) && text[i+1] != '\n' {
				i++
			}
		case '"', '\'':
			quote := string(c)
			if triple := []byte{c, c, c}; bytes.HasPrefix(text[i:], triple) {
				quote = string(triple)
			}
			// A multi-line string may end in more than three quotes.
			for i = endOfString(text, i, quote); len(quote) == 3 && i+1 < len(text) && text[i+1] == c; {
				i++
			}
		case '\n', '.', '=', ',', '[', ']', '{', '}':
			m.step(text, i)
			m.last = i
			if !m.within(MaxDepth, maxValues) {
				return m.failure(lineAt(text, i), maxValues)
			}
			if m.comparisons > maxComparisons {
				return &Error{lineAt(text, i), fmt.Sprintf("holds more keys than the limit, which is %d in one table", MaxTOMLKeys), true}
			}
		}
	}
	return nil
}

// tomlMeasure follows the punctuation of a TOML file. It may count too much for a file with bad syntax.
type tomlMeasure struct {
	size
	inKey, inHeader bool
	// last is the offset of the mark before this one.
	last int
	open []bracket
	// header is the last table's, which began at headerAt and has headerDepth.
	header                string
	headerAt, headerDepth int
	// held is how many keys the library remembers, and heldBefore how many it did before the header. It forgets
	// those of an element of an array of tables at the next one, so heldBy has the number under each header.
	held, heldBefore int
	heldBy           map[string]int
	comparisons      int64
}

// bracket is an open array or inline table.
type bracket struct {
	isTable     bool
	depth, held int
}

func (m *tomlMeasure) step(text []byte, at int) {
	inner := bracket{depth: m.headerDepth}
	if len(m.open) > 0 {
		inner = m.open[len(m.open)-1]
	}
	key := func() {
		m.depth++
		m.held++
		// A long key takes longer to compare.
		m.comparisons += int64(m.held-inner.held) * int64(1+(at-m.last)/128)
	}
	switch c := text[at]; {
	case c == '\n' && len(m.open) == 0:
		m.inKey, m.inHeader, m.depth = true, false, m.headerDepth
	case c == '.' && m.inKey:
		m.tables++
		key()
	case c == '=':
		key()
		m.values++
		m.inKey = false
	case c == '[' && m.inKey && len(m.open) == 0:
		if !m.inHeader {
			m.heldBy[m.header], m.heldBefore = m.held-m.heldBefore, m.held
			m.inHeader, m.headerAt, m.depth = true, at, 0
		}
	case c == ']' && m.inHeader:
		key()
		m.values++
		m.tables++
		m.header, m.headerDepth, m.inKey, m.inHeader = string(text[m.headerAt:at]), m.depth, false, false
		m.held -= m.heldBy[m.header]
		m.heldBefore -= m.heldBy[m.header]
	case c == '[':
		m.depth++
		m.values++
		m.open, m.inKey = append(m.open, bracket{false, m.depth, m.held}), false
	case c == '{':
		m.tables++
		m.held++
		// A table with no key in front of it is bad syntax, and must count as a level all the same.
		m.depth = max(m.depth, len(m.open))
		m.open, m.inKey = append(m.open, bracket{true, m.depth, m.held}), true
	case c == ',':
		if m.depth, m.inKey = inner.depth, inner.isTable; !inner.isTable {
			m.values++
		}
	case (c == ']' || c == '}') && len(m.open) > 0:
		m.open, m.inKey = m.open[:len(m.open)-1], false
	}
}

// explain puts the library's error in the words of whoever wrote the file.
func explain(data []byte, err error) *Error {
	failure := &Error{Cause: strings.TrimPrefix(err.Error(), "toml: ")}
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return failure
	}
	var column int
	failure.Line, column = located.Position()
	var line []byte
	for number, rest := 0, data; number < failure.Line; number++ {
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	switch key, at := located.Key(), line[min(max(column-1, 0), len(line)):]; {
	case bytes.HasPrefix(line, []byte("<<<<<<<")):
		failure.Cause = "holds an unresolved merge conflict"
	case !utf8.Valid(line):
		failure.Cause = "is not valid UTF-8; save it as UTF-8"
	case strings.HasPrefix(failure.Cause, "cannot decode TOML ") || strings.HasPrefix(failure.Cause, "cannot store "):
		// The library goes on to name Go types.
		if failure.Cause = "a value has the wrong type"; len(key) > 0 {
			failure.Cause = fmt.Sprintf("%.80s has a value of the wrong type", key[len(key)-1])
		}
	case len(at) > 0 && at[0] >= utf8.RuneSelf:
		// The library names the first byte of a character as if it were the character.
		character, _ := utf8.DecodeRune(at)
		name := fmt.Sprintf("%#U", character)
		if character == '\u00a0' {
			name = "U+00A0, a no-break space"
		}
		if misnamed := fmt.Sprintf("%#U", at[0]); strings.Contains(failure.Cause, misnamed) {
			failure.Cause = strings.Replace(failure.Cause, misnamed, name, 1)
		} else if !unicode.IsGraphic(character) || unicode.IsSpace(character) {
			failure.Cause += ", and found " + name // it cannot be seen
		}
	}
	return failure
}

// place is a key's path, and the type that its value is read into. A nil type takes any keys.
type place struct {
	path  []string
	holds reflect.Type
}

// keyChecker finds the first key that a type has no field for.
type keyChecker struct {
	data    []byte
	fields  map[reflect.Type]map[string]reflect.Type
	unknown *Error
}

func (k *keyChecker) follow(at place, node *unstable.Node) place {
	for parts := node.Key(); parts.Next() && at.holds != nil && k.unknown == nil; {
		name := string(parts.Node().Data)
		at.path = append(slices.Clip(at.path), name)
		for at.holds.Kind() == reflect.Pointer || at.holds.Kind() == reflect.Slice {
			at.holds = at.holds.Elem()
		}
		switch at.holds.Kind() {
		case reflect.Map:
			at.holds = at.holds.Elem()
		case reflect.Struct:
			if at.holds = k.fieldsOf(at.holds)[strings.ToLower(name)]; at.holds == nil {
				line := lineAt(k.data, int(parts.Node().Raw.Offset))
				k.unknown = &Error{Line: line, Cause: fmt.Sprintf("unknown key %.200q", strings.Join(at.path, "."))}
			}
		default:
			at.holds = nil
		}
	}
	return at
}

func (k *keyChecker) checkValue(at place, node *unstable.Node) {
	for children := node.Children(); children.Next() && at.holds != nil && k.unknown == nil; {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			k.checkValue(k.follow(at, child), child.Value())
		} else {
			k.checkValue(at, child)
		}
	}
}

// fieldsOf returns a struct's fields by their keys in lower case, as the library ignores case.
func (k *keyChecker) fieldsOf(structure reflect.Type) map[string]reflect.Type {
	if k.fields[structure] == nil {
		k.fields[structure] = map[string]reflect.Type{}
		for _, field := range reflect.VisibleFields(structure) {
			name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			if name == "" && !field.Anonymous {
				name = field.Name
			}
			if field.IsExported() && name != "-" && name != "" {
				k.fields[structure][strings.ToLower(name)] = field.Type
			}
		}
	}
	return k.fields[structure]
}
