package parse

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
)

// Markdown is a prose file, split at the end of its front matter.
type Markdown struct {
	// Text is the whole file as UTF-8, with LF line ends and no byte order mark. It holds each of the Readings.
	Text string
	// Tag is the text after the opening ---. Some agents take it as a language, and evaluate the block.
	Tag string
	// FrontMatter is the block between the --- lines, and Body what follows, from line BodyLine.
	FrontMatter, Body string
	BodyLine          int
}

// SplitMarkdown finds the front matter as gray-matter does: it ends at the next line that begins with ---,
// or else at the end of the file.
func SplitMarkdown(data []byte) Markdown {
	text := strings.ReplaceAll(strings.Join(Readings(data), "\n"), "\r\n", "\n")
	markdown := Markdown{Text: text, Body: text, BodyLine: 1}
	// A decoder may drop one byte order mark, and the front matter parser a second.
	rest, ok := strings.CutPrefix(strings.TrimLeft(text, decode.BOM), "---")
	if !ok || strings.HasPrefix(rest, "-") {
		return markdown
	}
	block, after, _ := strings.Cut(rest, "\n---")
	tag, frontMatter, _ := strings.Cut(block, "\n")
	markdown.Tag, markdown.FrontMatter, markdown.Body = strings.TrimSpace(tag), frontMatter, after
	markdown.BodyLine = 2 + strings.Count(block, "\n")
	return markdown
}

// Header parses the front matter. Agents load front matter that is not valid YAML, each with repairs of
// its own, so such a block is read one top-level key at a time, and never as having no keys.
func (m Markdown) Header() (*Document, error) {
	document := &Document{Root: &Value{Type: Object, Line: 1}}
	// An agent that wants a line between the two --- takes the text up to the third for the front matter.
	if m.BodyLine == 2 && strings.Contains(m.Body, "\n---") {
		return nil, &Error{Line: 2, Cause: "has empty front matter and a later ---, which agents read in different ways"}
	}
	if strings.TrimSpace(m.FrontMatter) == "" {
		return document, nil
	}
	if len(m.FrontMatter) > maxYAMLBytes {
		return nil, &Error{Line: 1, Cause: "front matter is larger than the limit of 1 MiB", Limit: true}
	}
	chunks := splitAtKeys(withLastLineEnd(m.FrontMatter))
	err := (&yamlReader{document: document, lineOffset: 1, inHeader: true}).read([]byte(withLastLineEnd(m.FrontMatter)))
	if err != nil && (AsError(err).Limit || !strings.HasPrefix(AsError(err).Cause, "invalid YAML")) {
		return nil, err
	}
	if err == nil && hasEveryKey(document.Root, chunks) {
		if !document.Root.Is(Object) {
			document.Root = &Value{Type: Object, Line: 1}
		}
		return document, nil
	}
	// Read key by key, an alias would not follow its anchor.
	if line := lineOfAlias(m.FrontMatter); line > 0 {
		return nil, cmp.Or[error](err, &Error{Line: line, Cause: "has a YAML alias, and a key inside a quoted value"})
	}
	return readLoosely(chunks)
}

// withLastLineEnd restores the line end of a last block scalar that is one word, since to an agent "deny\n" is not
// "deny". Longer text means the same without it, and receipts hold it that way.
func withLastLineEnd(frontMatter string) string {
	before, last := "", frontMatter
	if at := strings.LastIndexByte(frontMatter, '\n'); at >= 0 {
		before, last = strings.TrimRight(frontMatter[:at], " \t\n"), frontMatter[at+1:]
	}
	if len(strings.Fields(last)) == 1 && strings.ContainsAny(before[strings.LastIndexByte(before, '\n')+1:], "|>") {
		return frontMatter + "\n"
	}
	return frontMatter
}

// lineOfAlias returns the line of the first *name that has an &name, or 0.
func lineOfAlias(frontMatter string) int {
	anchors, number := map[string]bool{}, 1
	for line := range strings.Lines(frontMatter) {
		number++
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\n,:[]{}", r) }) {
			if word[0] == '*' && anchors[word[1:]] {
				return number
			} else if word[0] == '&' && len(word) > 1 {
				anchors[word[1:]] = true
			}
		}
	}
	return 0
}

// chunk is a line that begins with "key:", and the lines up to the next such line.
type chunk struct {
	key, text string
	line      int
}

func splitAtKeys(frontMatter string) []chunk {
	var chunks []chunk
	offset, start, number := 0, 0, 1
	for line := range strings.Lines(frontMatter) {
		number++
		key, _, hasColon := strings.Cut(line, ":")
		key = strings.Trim(strings.TrimRight(key, " \t"), `"'`)
		isKey := hasColon && key != "" && key[0] != '-' && strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" && !strings.ContainsAny(key, " \t")
		if isKey || len(chunks) == 0 {
			if !isKey {
				key = ""
			}
			chunks, start = append(chunks, chunk{key: key, line: number}), offset
		}
		offset += len(line)
		chunks[len(chunks)-1].text = frontMatter[start:offset]
	}
	return chunks
}

// hasEveryKey is false when a line that looks like a key was read as part of a quoted value.
func hasEveryKey(root *Value, chunks []chunk) bool {
	keys := map[string]bool{"": true}
	for _, key := range root.Keys() {
		keys[key] = true
	}
	for _, c := range chunks {
		if !keys[c.key] {
			return false
		}
	}
	return true
}

func readLoosely(chunks []chunk) (*Document, error) {
	const maxKeys = 1000
	if len(chunks) > maxKeys {
		return nil, decode.TooMany(1, maxKeys)
	}
	builder := newObjectBuilder(1)
	document := &Document{Root: builder.object}
	document.note(LooseYAML, 2, "has front matter that is not valid YAML")
	reader := &yamlReader{inHeader: true}
	for _, c := range chunks {
		part := &Document{}
		reader.document, reader.lineOffset = part, c.line-1
		err := reader.read([]byte(c.text))
		fields := part.Root.Members()
		if err != nil {
			// A stray line may spell a key in a way that only the agent's repair reveals.
			if !strings.HasPrefix(AsError(err).Cause, "invalid YAML") || c.key == "" || hasStrayKey(c.text) {
				return nil, err
			}
			_, value, _ := strings.Cut(c.text, ":")
			value = strings.TrimSpace(value)
			fields = []Field{{c.key, &Value{Type: String, Text: value, Literal: value, Line: c.line}, c.line}}
		}
		for _, field := range fields {
			if builder.set(field) {
				document.note(DuplicateKey, field.Line, fmt.Sprintf("repeats the key %q", field.Key))
			}
		}
		document.Quirks = append(document.Quirks, part.Quirks...)
	}
	return document, nil
}

func hasStrayKey(text string) bool {
	_, rest, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(rest) {
		// Some libraries end the value at a line that is indented by a tab, or take a key's colon from the next line.
		content := strings.TrimLeft(line, " \t")
		if line[0] == '\t' && strings.Contains(line, ":") || strings.HasPrefix(content, ":") {
			return true
		}
		if strings.IndexByte(`"'?<*&![{`, line[0]) >= 0 && (line[0] == '?' || strings.Contains(line, ":")) {
			return true
		}
	}
	return hasKeyAfterValue(text)
}

// hasKeyAfterValue finds the likes of "a: [b] c: d", which js-yaml 3 reads as two keys.
func hasKeyAfterValue(text string) bool {
	_, value, _ := strings.Cut(text, ":")
	if value = strings.TrimSpace(value); value == "" || !strings.ContainsAny(value[:1], `[{"'&*!#`) {
		return false
	}
	for {
		at := strings.IndexAny(value, `]}"'`)
		if at < 0 {
			return false
		}
		value = value[at+1:]
		name := strings.TrimLeft(value, " \t")
		rest := strings.TrimLeft(name, bareKeyCharacters)
		if rest != name && strings.HasPrefix(strings.TrimLeft(rest, " \t\"'"), ":") {
			return true
		}
	}
}
