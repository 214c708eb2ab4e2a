package declared

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// addKey adds a key that is neither inert nor compared, and so needs review whenever it is new or changed.
func (c *Config) addKey(s *adapter.Scan, k agents.Key, entry adapter.Entry) {
	switch kind, role := adapter.Kind(k.Kind), adapter.Role(k.Role); {
	case k.Command != "" || k.URL != "":
		c.addLaunches(s, k, entry)
	case kind == adapter.Instructions:
		s.ProseValue(entry, adapter.KeyName(entry.Key))
	case role == adapter.RoleHook && adapter.ListOf(adapter.IsObject)(entry.Value):
		s.Hooks(entry)
	case role == adapter.RolePlugin:
		s.Add(entry.File, pluginItem(s, entry))
	case role == adapter.RoleServer && entry.Value.Is(parse.Object):
		s.Server(entry)
	case kind == adapter.Code && (entry.Value.Is(parse.String) || adapter.IsStrings(entry.Value)):
		// A list may be one command's arguments or several command lines.
		item, follower := s.CommandItem(entry, entry.Value), s.Follow(entry.File, entry.Vars)
		if len(entry.Value.List) > 1 {
			for _, line := range entry.Value.Strings() {
				follower.Shell(line)
			}
			item = item.Reaches(follower)
		}
		item.Role = role
		s.Add(entry.File, item)
	default:
		item := withNamedFiles(s, entry, entry.Item(kind), entry.Value)
		// With no order, the value may be holding the agent back.
		item.Role, item.Guard = role, kind == adapter.Permission
		s.Add(entry.File, item)
	}
}

// withNamedFiles covers the scripts that a value names, for one whose meaning the manifest does not give.
func withNamedFiles(s *adapter.Scan, entry adapter.Entry, item adapter.Item, value *parse.Value) adapter.Item {
	follower := s.Follow(entry.File, entry.Vars)
	value.ContainsText(func(text string) bool {
		follower.Mentions(text)
		return false
	})
	if result := follower.Result(); len(result.Covers) == 0 && result.Problem == nil {
		return item
	}
	return item.Reaches(follower)
}

// addLaunches adds an entry with a command or an address in its fields, or a list of such entries.
func (c *Config) addLaunches(s *adapter.Scan, k agents.Key, entry adapter.Entry) {
	if !entry.Value.Is(parse.List) {
		s.Add(entry.File, c.launchItem(s, k, entry))
		return
	}
	for _, element := range entry.Value.List {
		name := cmp.Or(element.Get("name").Str(), adapter.Label(adapter.ValueDigest(element)))
		s.Add(entry.File, c.launchItem(s, k, entry.Child(parse.Field{Key: name, Value: element, Line: element.Line})))
	}
}

// launchItem reads the entry under the usual names of its fields. The whole of it counts, declared fields or not.
func (c *Config) launchItem(s *adapter.Scan, k agents.Key, entry adapter.Entry) adapter.Item {
	written, usual := entry.Value, entry
	var fields []parse.Field
	for _, names := range [][2]string{{"command", k.Command}, {"args", k.Args}, {"env", k.Env}, {"url", k.URL}} {
		if value := written.Get(names[1]); names[1] != "" && value != nil {
			fields = append(fields, parse.Field{Key: names[0], Value: value})
		}
	}
	rest := written.Without(k.Command, k.Args, k.Env, k.URL)
	if written.Is(parse.Object) {
		usual.Value = parse.NewObject(fields...)
		usual.Value = parse.NewObject(slices.Concat(fields, rest.Without(usual.Value.Keys()...).Members())...)
	} else {
		usual.Value, rest = parse.NewObject(parse.Field{Key: "command", Value: written}), parse.NewObject()
	}
	var item adapter.Item
	switch role := adapter.Role(k.Role); role {
	case adapter.RoleHook:
		item = s.HookItem(usual, entry.Key[max(0, min(1, len(entry.Key)-1))], "")
	case adapter.RolePlugin:
		item = s.ServerItem(usual)
		item.Role, item.Table, item.Title = role, "", "plugin "+adapter.KeyName(entry.Key)
	default:
		item = s.ServerItem(usual)
	}
	// A command with shell syntax in it is meant for a shell.
	if line := usual.Value.Get("command"); line.Is(parse.String) && strings.ContainsAny(line.Text, ";&|`(<>\n") && k.Role != "hook" {
		follower := s.Follow(entry.File, entry.Vars)
		follower.Shell(line.Text)
		item = item.Reaches(follower)
	}
	if item.Value = written; item.URL == "" && k.Kind == "code" {
		item.Kind = adapter.Code
	}
	if others := rest.Without("cwd", "name", "description", "timeout").Keys(); c.Agent.File != "" && len(others) > 0 {
		item.OpenBecause = append(item.OpenBecause, "it has the field "+adapter.Brief(others[0])+", which the manifest does not explain")
	}
	return withNamedFiles(s, entry, item, rest)
}

// pluginItem covers the files and folders that an entry names as code. Agents differ in where such a path starts.
func pluginItem(s *adapter.Scan, entry adapter.Entry) adapter.Item {
	follower := s.Follow(entry.File, entry.Vars)
	entry.Value.ContainsText(func(text string) bool {
		if name, ok := strings.CutPrefix(text, "npm:"); ok {
			follower.Installed([]string{"npx", name})
		}
		for _, dir := range slices.Compact([]string{filepath.Dir(entry.Path), s.Start}) {
			if filepath.IsAbs(text) || text == "" || s.OfUser {
				continue
			}
			for _, match := range s.ViewOf(entry.File).Find(dir, filepath.ToSlash(filepath.Clean(text))) {
				if follower.Code(match.Path); match.State == snapshot.Folder && match.Real != s.Root {
					for _, file := range s.ViewOf(entry.File).Glob(match.Path, "**") {
						follower.Script(file.File)
					}
				}
			}
		}
		return false
	})
	item := entry.Item(adapter.Code)
	item.Role, item.Summary = adapter.RolePlugin, "loads "+entry.Shown()+" as code"
	return item.Reaches(follower)
}
