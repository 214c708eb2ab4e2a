package parse

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/trustgate/trustgate/internal/decode"
)

const maxYAMLBytes = 1 << 20

// YAML reads one document of YAML 1.2, as the npm package yaml does: << is a key like any other. Aliases are
// expanded within the limits; custom tags are errors.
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
	// inHeader is set for front matter, which agents read with libraries of both YAML 1.1 and 1.2.
	inHeader bool
	// bareTags holds the line and column of each ! that may be a tag with no name, which the library drops.
	bareTags map[[2]int]bool
	// afterQuestion holds the places right after a ?, which in brackets our library alone takes for the mark of a key.
	afterQuestion map[[2]int]bool
	// hasEscapedBreak is set if a blank line follows a line that ends in a backslash.
	hasEscapedBreak bool
	anchors         map[string]*yaml.Node
}

func (r *yamlReader) read(text []byte) error {
	// The library builds its whole tree before we can count it.
	if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("\n")) > MaxValues {
		return decode.TooMany(0, MaxValues)
	}
	if at, what := disputed(text); at >= 0 {
		return r.dispute(r.lineOffset+indexLines(text).at(at), what)
	}
	r.survey(text)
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

// disputed finds the first character or line that our library reads in another way than the agents' do.
func disputed(text []byte) (offset int, what string) {
	// Ours ends a line, and so a comment, at these.
	if at := bytes.IndexAny(text, "\u0085\u2028\u2029"); at >= 0 {
		return at, "a Unicode line separator"
	}
	// Ours fails on these, where the others read on.
	isControl := func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff
	}
	if at := bytes.IndexFunc(text, isControl); at >= 0 {
		return at, "a control character"
	}
	if at := bytes.Index(text, []byte(decode.BOM)); at >= 0 {
		return at, "a byte order mark after its start"
	}
	for line := range bytes.Lines(text) {
		switch {
		case bytes.Contains(bytes.TrimSuffix(line, []byte("\r\n")), []byte("\r")):
			return offset, "a carriage return with no line feed"
		case line[0] == '%' && !bytes.HasPrefix(line, []byte("%YAML 1.2")):
			return offset, "a % directive"
		}
		offset += len(line)
	}
	return -1, ""
}

// survey notes the marks that the library's tree does not show.
func (r *yamlReader) survey(text []byte) {
	r.bareTags, r.afterQuestion, r.anchors, r.hasEscapedBreak = map[[2]int]bool{}, map[[2]int]bool{}, map[string]*yaml.Node{}, false
	line, column := 1, 0
	for at, character := range string(text) {
		switch column++; character {
		case '\n':
			if bytes.HasSuffix(bytes.TrimSuffix(text[:at], []byte("\r")), []byte(`\`)) {
				r.hasEscapedBreak = r.hasEscapedBreak || bytes.HasPrefix(bytes.TrimLeft(text[at+1:], " \t\r"), []byte("\n"))
			}
			line, column = line+1, 0
		case '!':
			if at+1 == len(text) || bytes.ContainsAny(text[at+1:at+2], " \t\r\n,]}<") {
				r.bareTags[[2]int{line, column}] = true
			}
		case '?':
			r.afterQuestion[[2]int{line, column + 1}] = true
		}
	}
}

func (*yamlReader) dispute(line int, what string) error {
	return &Error{Line: line, Cause: "holds " + what + ", which YAML parsers disagree on"}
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
	case r.bareTags[[2]int{node.Line, node.Column}] || node.Anchor != "" && len(r.bareTags) > 0:
		return nil, r.dispute(line, "a ! that may be a tag")
	case r.afterQuestion[[2]int{node.Line, node.Column}]:
		return nil, r.dispute(line, "an unquoted ? in front of a value")
	case r.hasEscapedBreak && node.Style&yaml.DoubleQuotedStyle != 0 && strings.Contains(node.Value, "\n"):
		return nil, r.dispute(line, "a blank line after an escaped line break")
	case r.inHeader && node.Anchor != "" && node.Kind == yaml.ScalarNode && node.Value == "":
		return nil, r.dispute(line, "an anchor on nothing")
	case node.Anchor != "" && r.anchors[node.Anchor] != nil && r.anchors[node.Anchor] != node:
		return nil, r.dispute(line, "a repeated anchor")
	case node.Style&yaml.FlowStyle != 0 && slices.ContainsFunc(node.Content, mayBeFlowKey):
		return nil, r.dispute(line, "a value in brackets that ends in an unquoted colon")
	case node.Anchor != "" || node.Kind == yaml.AliasNode:
		r.anchors[node.Anchor] = node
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
	return r.scalar(node, line)
}

// mayBeFlowKey finds the likes of [a:, b], where YAML 1.2 sees a key and our library plain text.
func mayBeFlowKey(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0 && strings.HasSuffix(node.Value, ":")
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
		isMerge := node.Content[i].ShortTag() == "!!merge"
		switch {
		case isMerge && r.inHeader:
			return nil, r.dispute(key.Line, "a << merge key")
		case isMerge:
			r.document.note(Alias, key.Line, "has a YAML merge key")
		case key.Is(Null) || key.Is(List) || key.Is(Object) || key.Literal != "":
			return nil, r.dispute(key.Line, "a key that is not plain text")
		}
		name := key.String()
		if written[name] {
			r.document.note(DuplicateKey, key.Line, fmt.Sprintf("repeats the key %q", name))
		}
		written[name] = true
		builder.set(Field{name, value, key.Line})
	}
	return builder.object, nil
}

func isCoreTag(tag string) bool {
	switch tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq":
		return true
	}
	return false
}
