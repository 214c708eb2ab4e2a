package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/trustgate/trustgate/internal/decode"
)

const whitespace = " \t\r\n"

// jsonFile edits JSON with comments by splicing its text, so that every other byte stays as it was.
// A place in it is a list of object keys and array indexes.
type jsonFile struct {
	text string
	root hujson.Value
}

func parseJSON(text string) (*jsonFile, error) {
	if err := decode.MeasureJSON([]byte(text), decode.MaxDepth, decode.MaxListValues); err != nil {
		return nil, err
	}
	f := &jsonFile{}
	if err := f.set(text); err != nil {
		return nil, err
	}
	if f.root.Value.Kind() != '{' {
		return nil, fmt.Errorf("is not a JSON object")
	}
	return f, nil
}

func (f *jsonFile) set(text string) error {
	// Blanks in place of the mark keep the offsets, and the last line end closes a final comment.
	source := text + "\n"
	if rest, ok := strings.CutPrefix(source, decode.BOM); ok {
		source = strings.Repeat(" ", len(decode.BOM)) + rest
	}
	root, err := hujson.Parse([]byte(source))
	if err != nil {
		return fmt.Errorf("is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	f.text, f.root = text, root
	return nil
}

// child is a member of an object or an element of an array.
type child struct {
	key   string
	first *hujson.Value // The member's name, or the element.
	value *hujson.Value
}

func children(v *hujson.Value) []child {
	if v == nil {
		return nil
	}
	var all []child
	switch container := v.Value.(type) {
	case *hujson.Object:
		for i := range container.Members {
			member := &container.Members[i]
			name, _ := member.Name.Value.(hujson.Literal)
			all = append(all, child{name.String(), &member.Name, &member.Value})
		}
	case *hujson.Array:
		for i := range container.Elements {
			all = append(all, child{strconv.Itoa(i), &container.Elements[i], &container.Elements[i]})
		}
	}
	return all
}

// lastIndex finds a key as the agents do: of duplicates, the last one counts.
func lastIndex(all []child, key string) int {
	for i, c := range slices.Backward(all) {
		if c.key == key {
			return i
		}
	}
	return -1
}

// at returns the value at a place, or nil.
func (f *jsonFile) at(place ...string) *hujson.Value {
	v := &f.root
	for _, key := range place {
		all := children(v)
		i := lastIndex(all, key)
		if i < 0 {
			return nil
		}
		v = all[i].value
	}
	return v
}

// decode reads the value at a place into target, and reports whether it is there and fits.
func (f *jsonFile) decode(target any, place ...string) bool {
	v := f.at(place...)
	if v == nil {
		return false
	}
	plain := v.Clone()
	plain.Standardize()
	return json.Unmarshal(plain.Pack(), target) == nil
}

func (f *jsonFile) inside(v *hujson.Value) string { return f.text[v.StartOffset+1 : v.EndOffset-1] }

// indentOf returns the blanks that begin the line on which v starts.
func (f *jsonFile) indentOf(v *hujson.Value) string {
	line := f.text[strings.LastIndexByte(f.text[:v.StartOffset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (f *jsonFile) indentStep() string {
	if all := children(&f.root); len(all) > 0 && f.indentOf(all[0].first) != "" {
		return f.indentOf(all[0].first)
	}
	return "  "
}

// add appends a value to the container at a place, under key if that is an object.
func (f *jsonFile) add(place []string, key string, value any) error {
	container := f.at(place...)
	all := children(container)
	newline, outer := lineEnd(f.text), f.indentOf(container)
	indent := outer + f.indentStep()
	item, err := marshal(value, indent, f.indentStep())
	if err != nil {
		return err
	}
	if container.Value.Kind() == '{' {
		item = strconv.Quote(key) + ": " + item
	}
	item = strings.ReplaceAll("\n"+indent+item, "\n", newline)

	closer := container.EndOffset - 1
	end := len(strings.TrimRight(f.text[:closer], whitespace))
	if len(all) == 0 {
		return f.set(f.text[:end] + item + newline + outer + f.text[closer:])
	}
	last := all[len(all)-1].value
	if last.AfterExtra != nil { // The parser's sign of a trailing comma.
		return f.set(f.text[:end] + item + "," + f.text[end:])
	}
	return f.set(f.text[:last.EndOffset] + "," + f.text[last.EndOffset:end] + item + f.text[end:])
}

// remove undoes add for the value at a place. Comments around it stay.
func (f *jsonFile) remove(place ...string) error {
	all := children(f.at(place[:len(place)-1]...))
	i := lastIndex(all, place[len(place)-1])
	first, value := all[i].first, all[i].value
	head, tail := f.text[:first.StartOffset], f.text[value.EndOffset:]
	hasComma := i < len(all)-1 || value.AfterExtra != nil
	if hasComma {
		tail = tail[:len(value.AfterExtra)] + tail[len(value.AfterExtra)+1:]
	}
	// A line comment before the value needs a line end, or it would swallow what follows.
	restOfLine, _, _ := strings.Cut(tail, "\n")
	if !endsInLineComment(string(first.BeforeExtra)) || strings.Trim(restOfLine, whitespace) == "" {
		head = strings.TrimRight(head, whitespace)
	}
	if !hasComma && i > 0 {
		comma := all[i-1].value.EndOffset + len(all[i-1].value.AfterExtra)
		head = head[:comma] + head[comma+1:]
	}
	return f.set(head + tail)
}

// endsInLineComment reads text that holds only blanks and comments.
func endsInLineComment(extra string) (last bool) {
	for !isBlank(extra) {
		extra = strings.TrimLeft(extra, whitespace)
		end := "*/"
		if last = strings.HasPrefix(extra, "//"); last {
			end = "\n"
		}
		_, extra, _ = strings.Cut(extra[min(2, len(extra)):], end)
	}
	return last
}

// padding returns the blanks before the closing bracket of a container.
func (f *jsonFile) padding(v *hujson.Value) string {
	inside := f.inside(v)
	return inside[len(strings.TrimRight(inside, whitespace)):]
}

func (f *jsonFile) setPadding(v *hujson.Value, padding string) error {
	if endsInLineComment(f.inside(v)) && !strings.Contains(padding, "\n") {
		return nil
	}
	closer := v.EndOffset - 1
	return f.set(f.text[:closer-len(f.padding(v))] + padding + f.text[closer:])
}

// marshal leaves > and & as they are, for readers and for Codex's hash.
func marshal(value any, prefix, indent string) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	err := encoder.Encode(value)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
