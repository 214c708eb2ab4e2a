package relay

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/toolpin"
)

const (
	// maxText bounds what is kept of a definition for display. The digest covers all of it.
	maxText = 64 << 10
	// maxDepth bounds the levels of a definition whose keys are sorted. Deeper ones count as written.
	maxDepth = 64
)

// mentions is false only for a line in which no string starts with one of the prefixes, in any case or spelling.
// It spares most messages a parse.
func mentions(line []byte, prefixes ...string) bool {
	// These can spell a letter. The last two are the long s, which some clients take for an s.
	for _, disguise := range []string{`\u004`, `\u005`, `\u006`, `\u007`, `\u017`, "\u017f"} {
		if bytes.Contains(line, []byte(disguise)) {
			return true
		}
	}
	for {
		_, rest, found := bytes.Cut(line, []byte(`"`))
		if !found {
			return false
		}
		for _, prefix := range prefixes {
			if len(rest) >= len(prefix) && rest[0]|0x20 == prefix[0] && bytes.EqualFold(rest[:len(prefix)], []byte(prefix)) {
				return true
			}
		}
		line = rest
	}
}

// rewriteBatch applies rewrite to the message on a line, or to each in a batch. A nil result drops the message.
func rewriteBatch(line []byte, rewrite func(message []byte) []byte) (rewritten []byte, valid bool) {
	if !json.Valid(line) {
		return line, false
	}
	var batch []json.RawMessage
	if bytes.TrimSpace(line)[0] != '[' || json.Unmarshal(line, &batch) != nil {
		return rewrite(line), true
	}
	var kept [][]byte
	changed := false
	for _, message := range batch {
		result := rewrite(message)
		if changed = changed || !bytes.Equal(result, message); result != nil {
			kept = append(kept, result)
		}
	}
	switch {
	case !changed:
		return line, true
	case len(kept) == 0:
		return nil, true
	}
	return append(joinArray(kept), '\n'), true
}

func joinArray(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// member is one key of an object, and where its value ends in the text.
type member struct {
	key   string
	value json.RawMessage
	end   int
}

// members lists the keys of a valid object in order, repeated ones too. Other values have none.
func members(object []byte) (list []member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		token, err := decoder.Token()
		var next member
		if err != nil || decoder.Decode(&next.value) != nil {
			break
		}
		next.key, _ = token.(string)
		next.end = int(decoder.InputOffset())
		list = append(list, next)
	}
	return list
}

// rewriteMembers replaces the value of every key that matches in any letter case, and leaves all other bytes.
func rewriteMembers(object []byte, key string, rewrite func(value []byte) []byte) []byte {
	var out []byte
	copied := 0
	for _, m := range members(object) {
		if strings.EqualFold(m.key, key) {
			out = append(append(out, object[copied:m.end-len(m.value)]...), rewrite(m.value)...)
			copied = m.end
		}
	}
	return append(out, object[copied:]...)
}

// describe digests a definition's meaning: the order of keys, spacing and escapes change nothing.
func describe(definition []byte) toolpin.Tool {
	var canonical, indented bytes.Buffer
	writeCanonical(&canonical, definition, 0)
	tool := toolpin.Tool{Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(canonical.Bytes()))}
	for _, m := range members(definition) {
		if m.key == "name" {
			_ = json.Unmarshal(m.value, &tool.Name)
		}
	}
	tool.Text = canonical.String()
	if canonical.Len() <= maxText && json.Indent(&indented, canonical.Bytes(), "", "  ") == nil && indented.Len() <= 4*maxText {
		tool.Text = indented.String()
	}
	if tool.Text = safetext.Redact(tool.Text); canonical.Len() > maxText && len(tool.Text) > maxText {
		tool.Text = strings.ToValidUTF8(tool.Text[:maxText], "") + fmt.Sprintf("\n(%d more bytes are not shown)", len(tool.Text)-maxText)
	}
	return tool
}

// describeInstructions is describe for the text that a server gives the model. It is shown as text, not as JSON.
func describeInstructions(value []byte) toolpin.Tool {
	described := describe(value)
	_ = json.Unmarshal([]byte(described.Text), &described.Text)
	described.Instructions, described.Name = true, "(instructions)"
	return described
}

func writeCanonical(out *bytes.Buffer, value []byte, depth int) {
	var text string
	var elements []json.RawMessage
	switch {
	case depth > maxDepth:
		out.Write(value)
	case value[0] == '{':
		list := members(value)
		// Keys that a client could take for one another keep their order.
		slices.SortStableFunc(list, func(a, b member) int { return strings.Compare(strings.ToUpper(a.key), strings.ToUpper(b.key)) })
		out.WriteByte('{')
		for i, m := range list {
			if i > 0 {
				out.WriteByte(',')
			}
			writeString(out, m.key)
			out.WriteByte(':')
			writeCanonical(out, m.value, depth+1)
		}
		out.WriteByte('}')
	case value[0] == '[' && json.Unmarshal(value, &elements) == nil:
		out.WriteByte('[')
		for i, element := range elements {
			if i > 0 {
				out.WriteByte(',')
			}
			writeCanonical(out, element, depth+1)
		}
		out.WriteByte(']')
	case value[0] == '"' && json.Unmarshal(value, &text) == nil && !strings.Contains(text, "\ufffd"):
		writeString(out, text)
	default:
		out.Write(value)
	}
}

func writeString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	out.Truncate(out.Len() - 1)
}
