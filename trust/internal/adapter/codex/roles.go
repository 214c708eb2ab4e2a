package codex

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const roleName = "codex role"

// role describes a sub-agent's file, which is a config layer of its own. Its sandbox and approval policy are
// merged; any other setting needs review whenever it comes, changes or goes.
var role = &adapter.Table{Name: "codex role keys", Keys: func() []adapter.Key {
	keys := commonKeys()
	for i, key := range keys {
		if key.Merge != nil {
			keys[i] = adapter.Binding(key.Paths, key.Kind)
		}
	}
	return append(keys,
		adapter.Words("name description nickname_candidates developer_instructions sandbox_mode default_permissions approval_policy"),
		adapter.Binding("agents.* shell_environment_policy.filters", adapter.Permission),
		adapter.Custom("mcp_servers.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := s.ServerItem(entry)
			// An entry that starts nothing may narrow one of the session's servers.
			item.Table, item.Guard = "", item.Command == nil && item.URL == ""
			s.Add(entry.File, item)
		}))
}}

// loadRole adds a sub-agent's file. Declared is the name that config gives it, if any.
func loadRole(s *adapter.Scan, file adapter.File, declared string) {
	if _, err := s.Decode(file, adapter.TOML); err != nil && s.OfUser {
		// Codex only warns of a role that it cannot read.
		return
	}
	doc, ok := s.Parse(file, configDialect)
	if !ok {
		return
	}
	pick := func(names string) []parse.Field {
		var fields []parse.Field
		for name := range strings.FieldsSeq(names) {
			fields = append(fields, parse.Field{Key: name, Value: doc.Root.Get(name)})
		}
		return fields
	}
	name := cmp.Or(strings.TrimSpace(doc.Root.Get("name").Str()), declared, strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path)))
	title, limits := fmt.Sprintf("agent %q", name), parse.NewObject(pick("sandbox_mode default_permissions approval_policy")...)
	item := adapter.Item{Kind: adapter.Permission, Key: []string{"(sandbox)"}, Title: "sandbox of " + title, Table: roleName, ByMerge: true,
		Value: adapter.Overlay(limits, parse.NewObject(parse.Field{Key: "name", Value: parse.NewString(name)})), Summary: "is the session's"}
	if !limits.IsEmpty() {
		item.Line, item.Summary = limits.Members()[0].Value.Line, "is set to "+adapter.Brief(limits.String())
	}
	s.Add(file, item)
	if !s.OfUser {
		s.ProseValue(adapter.Entry{Doc: doc, Value: parse.NewObject(pick("name description nickname_candidates developer_instructions")...)}, title)
		s.Apply(doc.Top(role))
	}
}

// declareRole adds an [agents.NAME] table, and the file that it names.
func declareRole(s *adapter.Scan, entry adapter.Entry) {
	name := entry.Value.Get("config_file").Str()
	if name == "" {
		s.ProseValue(entry, fmt.Sprintf("agent %q", entry.Name()))
		return
	}
	item := entry.Item(adapter.Instructions)
	item.Title, item.Summary = fmt.Sprintf("agent %q", entry.Name()), "is defined in "+adapter.Brief(name)
	switch file := s.Read(entry.File, resolve(s, entry, name)); file.State {
	case snapshot.Regular:
		loadRole(s, file, entry.Name())
	case snapshot.Unreadable:
		s.Usable(file)
	case snapshot.Outside:
		item.Kind, item.Notes = adapter.Permission, []string{"that file is outside the workspace, and is not read"}
	}
	s.Add(entry.File, item)
}
