package adapter

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Table describes the keys of one kind of config file. A key that it lacks is an unknown item.
type Table struct {
	// Name is stored in receipts, so it never changes.
	Name string
	// Keys is called once, when a file first needs the table.
	Keys func() []Key
	// DropsOnBadValue is true when one value of the wrong shape makes the agent skip the whole file.
	DropsOnBadValue bool
	// Other, if set, handles the keys that the table lacks.
	Other func(*Scan, Entry)

	once sync.Once
	root *node
}

// Key describes one or more keys. Build it with the constructors in keys.go.
type Key struct {
	// Paths are dotted and separated by spaces. A * stands for any one name, and \. for a dot within a name.
	Paths string
	Kind  Kind
	// Shape tells whether the agent takes a value. Nil takes any.
	Shape Shape
	// Loads, if set, tells whether the agent keeps a file with this value, where we judge more shapes than it takes.
	Loads Shape
	// Merge turns the key's values, the user's and then the project's, each weakest first, into a setting.
	// With none, an item is looser whenever it is new or changed.
	Merge func(user, project []*parse.Value) policy.Value
	// Add, if set, adds the key's items itself.
	Add func(*Scan, Entry)
	// Setting is the name to merge under, when several spellings set one thing. It defaults to the path.
	Setting string
	// Says tells a reviewer what the key does.
	Says string
}

// Entry is one key of a parsed file.
type Entry struct {
	Doc
	Table *Table
	Key   []string
	Value *parse.Value
	Line  int
}

// Name is the last part of the entry's key.
func (e Entry) Name() string { return e.Key[len(e.Key)-1] }

// Child returns the entry for a field of this one.
func (e Entry) Child(field parse.Field) Entry {
	return Entry{e.Doc, e.Table, append(slices.Clip(e.Key), field.Key), field.Value, field.Line}
}

// Children returns an entry for each of this one's fields.
func (e Entry) Children() []Entry {
	children := make([]Entry, len(e.Value.Members()))
	for i, field := range e.Value.Members() {
		children[i] = e.Child(field)
	}
	return children
}

// Item begins an item for the entry, which is looser whenever it is new or changed.
func (e Entry) Item(kind Kind) Item {
	return Item{Kind: kind, Key: e.Key, Value: e.Value, Line: e.Line, Summary: "is set to " + e.Shown()}
}

// Merged begins an item that the merge alone judges.
func (e Entry) Merged(kind Kind) Item {
	item := e.Item(kind)
	item.Table, item.ByMerge = e.Table.Name, true
	return item
}

// Shown is the entry's value for a summary, without secrets.
func (e Entry) Shown() string {
	name := ""
	if len(e.Key) > 0 {
		name = e.Name()
	}
	if e.Value.Is(parse.String) && e.Value.Text == "" {
		return `""`
	}
	return Brief(e.Value.Redacted(name).String())
}

// Brief shortens text for a summary, and says that it did. Secrets go first, since half of one is not recognised.
func Brief(text string) string {
	const limit = 240
	if text = safetext.Redact(text); len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s... (%d characters more)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

// Top returns the entry for a whole document.
func (d Doc) Top(table *Table) Entry { return Entry{Doc: d, Table: table, Value: d.Root, Line: 1} }

// node is a place in a table: the key that ends there, if any, and the paths that go on from it.
// A file uses a few of a table's keys, so a search is cheaper than an index would be to build.
type node struct {
	key    *Key
	routes []route
}

type route struct {
	rest string
	key  *Key
}

func (t *Table) tree() *node {
	t.once.Do(func() {
		keys := t.Keys()
		t.root = &node{routes: make([]route, 0, 3*len(keys))}
		for i := range keys {
			for path := range strings.FieldsSeq(keys[i].Paths) {
				t.root.routes = append(t.root.routes, route{path, &keys[i]})
			}
		}
	})
	return t.root
}

// child prefers a name that the table spells out to its *.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	if child := n.follow(strings.ReplaceAll(name, ".", `\.`)); child != nil && !strings.Contains(name, `\`) {
		return child
	}
	return n.follow("*")
}

func (n *node) follow(step string) *node {
	var child node
	for _, r := range n.routes {
		switch rest, ok := strings.CutPrefix(r.rest, step); {
		case ok && rest == "":
			child.key = r.key
		case ok && rest[0] == '.':
			child.routes = append(child.routes, route{rest[1:], r.key})
		}
	}
	if child.key == nil && child.routes == nil {
		return nil
	}
	return &node{child.key, child.routes}
}

func (t *Table) find(key []string) *node {
	at := t.tree()
	for _, part := range key {
		at = at.child(part)
	}
	return at
}

// Load parses each file and applies the table to it.
func (s *Scan) Load(files []File, dialect Dialect, table *Table) {
	for _, file := range files {
		if doc, ok := s.Parse(file, dialect); ok {
			s.Apply(doc.Top(table))
		}
	}
}

// Apply adds an item for each key in an entry, by the entry's table.
func (s *Scan) Apply(top Entry) {
	at := top.Table.find(top.Key)
	if top.Table.DropsOnBadValue {
		visit(at, top, func(at *node, entry Entry) {
			if at != nil && (!at.accepts(entry.Value) || at.key.Loads != nil && !at.key.Loads(entry.Value)) {
				top.Doc = s.Drop(top.Doc, entry.Line, KeyName(entry.Key)+" has a value of the wrong kind")
			}
		})
	}
	visit(at, top, s.applyKey)
}

// visit calls do for each key that the table describes whole, lacks, or finds not to be an object.
func visit(at *node, entry Entry, do func(*node, Entry)) {
	if at == nil || at.routes == nil || !entry.Value.Is(parse.Object) {
		do(at, entry)
		return
	}
	for _, child := range entry.Children() {
		// Agents and editors add this line themselves.
		if len(child.Key) > 1 || child.Name() != "$schema" || !child.Value.Is(parse.String) || substitutes(child.Value.Text) {
			visit(at.child(child.Name()), child, do)
		}
	}
}

func (n *node) accepts(value *parse.Value) bool {
	return n.key != nil && (n.key.Shape == nil || n.key.Shape(value))
}

func (s *Scan) applyKey(at *node, entry Entry) {
	if s.Stopped(entry.File) {
		return
	}
	switch {
	case at == nil && entry.Table.Other != nil:
		entry.Table.Other(s, entry)
	case at == nil:
		s.UnknownKey(entry, "is not a key that we know")
	case !at.accepts(entry.Value):
		s.UnknownKey(entry, "has a value that we do not know")
	case at.key.Add != nil:
		at.key.Add(s, entry)
	case at.key.Kind == Inert && entry.Value.ContainsText(substitutes):
		s.UnknownKey(entry, "takes its value from a variable or a file")
	case at.key.Kind == Inert && entry.Value.ContainsText(hides):
		s.UnknownKey(entry, "holds hidden characters")
	default:
		item := entry.Item(at.key.Kind)
		if at.key.Merge != nil {
			item = entry.Merged(at.key.Kind)
		}
		if at.key.Says != "" {
			item.Notes = []string{at.key.Says}
		}
		s.Add(entry.File, item)
	}
}

// UnknownKey adds a key that we cannot judge.
func (s *Scan) UnknownKey(entry Entry, why string) {
	item := entry.Item(Unknown)
	item.Summary = why + ": " + entry.Shown()
	s.Add(entry.File, item.Reaches(s.namedFiles(entry)))
}

// substitutes reports whether some agent would replace part of a string with a variable, a file or a command's output.
func substitutes(text string) bool {
	if _, after, found := strings.Cut(text, "$"); found && strings.Trim(after, "$ ") != "" && text != "$schema" {
		return true
	}
	return strings.Contains(text, "{env:") || strings.Contains(text, "{file:")
}

func hides(text string) bool { return len(parse.Hidden(text)) > 0 }

// Merge gives a setting for each of the table's keys that has a Merge. Items of other tables are passed over.
func (t *Table) Merge(user, project []Item) Settings {
	type values struct {
		key           *Key
		user, project []*parse.Value
		sources       []string
	}
	byName := map[string]*values{}
	for i, item := range slices.Concat(user, project) {
		if item.Table != t.Name {
			continue
		}
		at := t.find(item.Key)
		if at == nil || at.key == nil || at.key.Merge == nil {
			continue
		}
		name := at.key.Setting
		if name == "" {
			name = KeyName(item.Key)
		}
		if byName[name] == nil {
			byName[name] = &values{key: at.key}
		}
		if v := byName[name]; i < len(user) {
			v.user = append(v.user, item.Value)
		} else {
			v.project, v.sources = append(v.project, item.Value), append(v.sources, item.ID)
		}
	}
	settings := Settings{}
	for name, v := range byName {
		settings[name] = Setting{Value: v.key.Merge(v.user, v.project), Sources: v.sources}
	}
	return settings
}

// Select returns the items of one table whose key matches a dotted path, in which * is any one name.
func Select(items []Item, table, path string) []Item {
	parts := strings.Split(path, ".")
	var selected []Item
	for _, item := range items {
		if item.Table == table && slices.EqualFunc(item.Key, parts, func(name, part string) bool { return part == "*" || name == part }) {
			selected = append(selected, item)
		}
	}
	return selected
}
