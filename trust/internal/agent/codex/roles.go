package codex

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const roleName = "codex role"

// role describes a sub-agent's file, which is a config layer of its own. Its sandbox and approval policy are
// merged; any other setting needs review whenever it comes, changes or goes.
var role = &agent.Table{Name: "codex role keys", Keys: func() []agent.Key {
	keys := commonKeys()
	for i, key := range keys {
		if key.Merge != nil {
			keys[i] = agent.Binding(key.Paths, key.Kind)
		}
	}
	return append(keys,
		agent.Words("name description nickname_candidates developer_instructions sandbox_mode default_permissions approval_policy"),
		agent.Binding("agents.* shell_environment_policy.filters", agent.Permission),
		agent.Custom("mcp_servers.*", nil, func(s *agent.Scan, entry agent.Entry) {
			item := s.ServerItem(entry)
			// An entry that starts nothing may narrow one of the session's servers.
			item.Table, item.Guard = "", item.Command == nil && item.URL == ""
			s.Add(entry.File, item)
		}))
}}

// loadRole adds a sub-agent's file. Declared is the name that config gives it, if any.
func loadRole(s *agent.Scan, file agent.File, declared string) {
	if _, err := s.Decode(file, agent.TOML); err != nil && s.OfUser {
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
	item := agent.Item{Kind: agent.Permission, Key: []string{"(sandbox)"}, Title: "sandbox of " + title, Table: roleName, ByMerge: true,
		Value: agent.Overlay(limits, parse.NewObject(parse.Field{Key: "name", Value: parse.NewString(name)})), Summary: "is the session's"}
	if !limits.IsEmpty() {
		item.Line, item.Summary = limits.Members()[0].Value.Line, "is set to "+agent.Brief(limits.String())
	}
	s.Add(file, item)
	if !s.OfUser {
		s.ProseValue(agent.Entry{Doc: doc, Value: parse.NewObject(pick("name description nickname_candidates developer_instructions")...)}, title)
		s.Apply(doc.Top(role))
	}
}

// declareRole adds an [agents.NAME] table, and the file that it names.
func declareRole(s *agent.Scan, entry agent.Entry) {
	name := entry.Value.Get("config_file").Str()
	if name == "" {
		s.ProseValue(entry, fmt.Sprintf("agent %q", entry.Name()))
		return
	}
	item := entry.Item(agent.Instructions)
	item.Title, item.Summary = fmt.Sprintf("agent %q", entry.Name()), "is defined in "+agent.Brief(name)
	switch file := s.Read(entry.File, resolve(s, entry, name)); file.State {
	case snapshot.Regular:
		loadRole(s, file, entry.Name())
	case snapshot.Unreadable:
		s.Usable(file)
	case snapshot.Outside:
		item.Kind, item.Notes = agent.Permission, []string{"that file is outside the workspace, and is not read"}
	}
	s.Add(entry.File, item)
}
