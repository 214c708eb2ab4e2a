package agents

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// reader holds the first error in a manifest. After one, reading goes on with zero values.
type reader struct {
	file string
	err  error
}

func (r *reader) fail(line int, format string, args ...any) {
	if r.err == nil {
		r.err = failure(r.file, line, format, args...)
	}
}

// table is one TOML table of a manifest. Value is nil if the manifest leaves it out.
type table struct {
	*reader
	value *parse.Value
	// name is what messages call it.
	name string
}

// check says what is wrong with a string, or returns "".
type check func(string) string

// open refuses anything but a table of the known keys, which are separated by spaces.
func (r *reader) open(value *parse.Value, name, known string) table {
	if value != nil && !value.Is(parse.Object) {
		r.fail(value.Line, "%s must be a table", name)
	}
	keys := strings.Fields(known)
	for _, field := range value.Members() {
		if !slices.Contains(keys, field.Key) {
			r.fail(field.Line, "unknown key %q in %s; choose from %s", shown(field.Key), name, strings.Join(keys, ", "))
		}
	}
	return table{r, value, name}
}

func (t table) has(key string) bool { return t.value.Get(key) != nil }

// failAt reports a cause at a key's line, or at the table's if the key is absent.
func (t table) failAt(key, format string, args ...any) {
	line := 1
	if t.has(key) {
		line = t.value.Get(key).Line
	} else if t.value != nil {
		line = t.value.Line
	}
	t.fail(line, format, args...)
}

func (t table) need(keys ...string) {
	for _, key := range keys {
		if !t.has(key) {
			t.failAt(key, "%s has no %s", t.name, key)
		}
	}
}

func (t table) text(key string, valid check) string {
	if !t.has(key) {
		return ""
	}
	return t.checked(key, t.value.Get(key), valid)
}

func (t table) checked(key string, value *parse.Value, valid check) string {
	switch {
	case !value.Is(parse.String):
		t.fail(value.Line, "%s takes text in quotes, not %s", key, shown(value.String()))
		return ""
	case len(value.Text) > maxText:
		t.fail(value.Line, "%s is longer than the limit of %d bytes", key, maxText)
		return ""
	case safetext.Line(value.Text) != value.Text:
		t.fail(value.Line, "%s holds a control character or a hidden one", key)
		return ""
	}
	if problem := valid(value.Text); problem != "" {
		t.fail(value.Line, "%s %q %s", key, shown(value.Text), problem)
		return ""
	}
	return value.Text
}

func (t table) list(key string) []*parse.Value {
	value := t.value.Get(key)
	if value != nil && !value.Is(parse.List) {
		t.fail(value.Line, "%s must be a list", key)
	}
	if len(value.Elements()) > maxEntries {
		t.fail(value.Line, "%s has more than the limit of %d entries", key, maxEntries)
		return nil
	}
	return value.Elements()
}

func (t table) texts(key string, valid check) (texts []string) {
	for _, value := range t.list(key) {
		texts = append(texts, t.checked(key, value, valid))
	}
	return texts
}

func (t table) flag(key string) bool {
	if t.has(key) && !t.value.Get(key).Is(parse.Bool) {
		t.failAt(key, "%s must be true or false", key)
	}
	return t.value.Get(key).IsTrue()
}

// shown keeps a manifest's own text short in a message.
func shown(text string) string {
	const limit = 80
	if text = safetext.Redact(text); len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return text
}
