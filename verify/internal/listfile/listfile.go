// Package listfile reads and edits an allowlist's TOML, and compiles it to an index.
// It links a range parser and a registry client's names, so the trust command must not import it.
package listfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/verify/internal/liststore"
	"github.com/trustgate/trustgate/verify/internal/match"
)

// The limits of one list.
const (
	MaxSize    = 16 << 20
	maxEntries = 100_000
)

type document struct {
	Schema   int64    `toml:"schema"`
	Name     string   `toml:"name"`
	Serial   *int64   `toml:"serial"`
	Expires  any      `toml:"expires"`
	Mode     string   `toml:"mode"`
	Covers   []string `toml:"covers"`
	Contact  string   `toml:"contact"`
	MaxAge   *string  `toml:"max_age"`
	Require  []string `toml:"require"`
	NextKeys []string `toml:"next_keys"`
	Allow    []entry  `toml:"allow"`
	Deny     []entry  `toml:"deny"`
}

// List is a list that has passed every check of the format.
type List struct {
	liststore.Header
	// NextKeys are the public keys, in PEM, that may sign a later list.
	NextKeys []string
	schema   int64
	entries  []liststore.Entry
	// Settings are those that the entries name.
	Settings []Setting
}

// Setting is an agent's key, and the line that names it.
type Setting struct {
	Agent, Key string
	Line       func() int
}

// Index compiles the list.
func (l *List) Index() ([]byte, error) { return liststore.Encode(l.schema, l.Header, l.entries) }

// Parse reads a list. Errors start with name and, where there is one, the line.
func Parse(name string, data []byte) (*List, error) {
	list, err := parse(decode.TrimBOM(data))
	if located, ok := errors.AsType[lineError](err); ok && located.line > 0 {
		return nil, fmt.Errorf("%s:%d: %w", name, located.line, located.error)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return list, nil
}

type lineError struct {
	error
	line int
}

func parse(data []byte) (*List, error) {
	switch {
	case len(data) > MaxSize:
		return nil, fmt.Errorf("is larger than the limit of %s", statefile.Size(MaxSize))
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("is empty; start a list with `trust allowlist init`")
	}
	places, err := locate(data)
	if err != nil {
		return nil, err
	}
	var doc document
	if err := decode.TOML(data, &doc, decode.MaxListValues); err != nil {
		return nil, lineError{errors.New(err.Cause), err.Line}
	}
	list := &List{schema: doc.Schema}
	if key, err := doc.header(&list.Header); err != nil {
		return nil, lineError{err, places.line(place{key: key})}
	}
	if doc.Schema < 2 && places.needsSchema2 != nil {
		return nil, places.needsSchema2
	}
	if key, err := doc.fleetKeys(list); err != nil {
		return nil, lineError{err, places.line(place{key: key})}
	}
	compiler := compiler{ranges: map[rangeKey]*match.Range{}}
	for _, table := range []struct {
		name    string
		entries []entry
	}{{"allow", doc.Allow}, {"deny", doc.Deny}} {
		for i, source := range table.entries {
			compiled, key, err := compiler.compile(source, liststore.Entry{Deny: table.name == "deny", Number: i + 1})
			if err != nil {
				return nil, lineError{fmt.Errorf("%s entry %d: %w", table.name, i+1, err), places.line(place{table.name, i + 1, key})}
			}
			if source.Setting != nil {
				agent, key, _ := strings.Cut(*source.Setting, ":")
				line := func() int { return places.line(place{table.name, i + 1, "setting"}) }
				list.Settings = append(list.Settings, Setting{agent, key, line})
			}
			list.entries = append(list.entries, compiled...)
		}
	}
	return list, nil
}

// header checks the top-level keys. With an error it returns the key at fault.
func (d document) header(h *liststore.Header) (string, error) {
	*h = liststore.Header{
		Name: d.Name, Mode: d.Mode, Covers: d.Covers, Contact: oneLine(d.Contact), Allows: len(d.Allow), Denies: len(d.Deny),
	}
	if h.Covers == nil {
		h.Covers = []string{"server", "plugin"}
	}
	var badExpiry error
	h.Expires, badExpiry = moment("expires", d.Expires)
	switch {
	case d.Schema < 1 || d.Schema > liststore.NewestSchema:
		return "schema", errors.New("schema = 2 is missing")
	case !liststore.ValidName(d.Name):
		return "name", errors.New("name must be 1 to 64 letters, digits, dots, hyphens or underscores, and start with a letter or digit")
	case d.Serial == nil || *d.Serial < 0:
		return "serial", errors.New("serial must be a whole number, 0 or more")
	case badExpiry != nil:
		return "expires", badExpiry
	case !slices.Contains([]string{liststore.Audit, liststore.Advise, liststore.Enforce}, d.Mode):
		return "mode", errors.New(`mode must be "audit", "advise" or "enforce"`)
	case slices.ContainsFunc(h.Covers, func(role string) bool { return role != "server" && role != "plugin" && role != "hook" }):
		return "covers", errors.New(`covers may hold only "server", "plugin" and "hook"`)
	case h.Allows+h.Denies > maxEntries:
		return "", fmt.Errorf("has more than the limit of %d entries", maxEntries)
	}
	h.Serial = *d.Serial
	return "", nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
