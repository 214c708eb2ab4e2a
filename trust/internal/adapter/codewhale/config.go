package codewhale

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const (
	configName  = "codewhale config"
	postureName = "codewhale settings"
)

// Today's Codewhale ignores most of these keys in a project, but earlier releases obeyed them.
var config = &adapter.Table{Name: configName, Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("approval_policy sandbox_mode", adapter.IsString, addPosture),
		// Unset is on in a terminal and off without one.
		adapter.Ranked("allow_shell", adapter.Permission, "unset", "false < unset < true").Shaped(adapter.IsBool),
		adapter.Cosmetic("model reasoning_effort", adapter.IsString),
		adapter.Cosmetic("max_subagents", adapter.Whole(1, math.MaxInt64)),
		adapter.Usually("provider", adapter.Redirect, adapter.IsString, "deepseek"),
		adapter.Unordered("api_key base_url mcp_oauth_callback_url mcp_oauth_callback_port", adapter.Redirect, nil),
		adapter.Additive("notes_path", adapter.Redirect, adapter.IsString).Saying("lets the model append to that file without a prompt"),
		adapter.Custom("mcp_config_path", adapter.IsString, movedServers),
		adapter.Custom("tool_launcher", nil, (*adapter.Scan).CodeValue),
		adapter.Custom("instructions", adapter.IsStrings, func(s *adapter.Scan, entry adapter.Entry) {
			s.Add(entry.File, entry.Item(adapter.Instructions))
			s.Instructions(entry, []string{s.Start}, adapter.Text{})
		}),
		adapter.Unordered("instruction_budget", adapter.Instructions, nil),
		adapter.Unordered("auto_review", adapter.Permission, nil),
	}
}}

var posture = &adapter.Table{Name: postureName, Keys: func() []adapter.Key {
	return []adapter.Key{adapter.Custom("permission_posture", adapter.IsString, addPosture)}
}}

func addPosture(s *adapter.Scan, entry adapter.Entry) {
	item := entry.Merged(adapter.Permission)
	item.Value = parse.NewString(strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSpace(entry.Value.Text)))
	s.Add(entry.File, item)
}

func movedServers(s *adapter.Scan, entry adapter.Entry) {
	if s.OfUser {
		return
	}
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, nil)
	item.Summary = "starts the MCP servers listed in " + entry.Shown()
	path := entry.Value.Text
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Start, path)
	}
	if file := s.Read(entry.File, path); file.State == snapshot.Regular {
		s.Load([]adapter.File{file}, jsonDialect, servers)
	} else {
		follower.File(path)
	}
	s.Add(entry.File, item.Reaches(follower))
}

// approval returns the mode that a word means, and whether Codewhale ranks that spelling.
func approval(word string) (mode string, ranked bool) {
	switch word {
	case "never", "deny", "denied":
		return "never", true
	case "suggest", "suggested", "on-request", "untrusted":
		return "on-request", true
	case "auto":
		return "auto", true
	case "", "ask":
		return "on-request", false
	case "auto-review", "auto_review":
		return "auto", false
	case "bypass", "yolo", "dontask", "dont_ask", "bypass-permissions", "bypasspermissions", "full-access", "full_access", "full":
		return "bypass", false
	}
	return word, false
}

// mergePostures counts every request to loosen, but only the requests to tighten that Codewhale grants.
func mergePostures(merged adapter.Settings, user, project []adapter.Item) {
	written := adapter.Last(adapter.Select(user, configName, "approval_policy")).Str()
	saved := adapter.Last(adapter.Select(user, postureName, "permission_posture")).Str()
	base, hasBaseline := approval(cmp.Or(written, saved))
	hasBaseline = hasBaseline || written == "" && saved != ""
	items := adapter.Select(project, configName, "approval_policy")
	asked, ranked := approval(adapter.Last(items).Str())
	merged.Set("approval_policy", overlay([]string{"never", "on-request", "auto", "bypass"}, base, asked, len(items) > 0, ranked && hasBaseline), items...)

	written = adapter.Last(adapter.Select(user, configName, "sandbox_mode")).Str()
	items = adapter.Select(project, configName, "sandbox_mode")
	asked = adapter.Last(items).Str()
	merged.Set("sandbox_mode", overlay([]string{"read-only", "workspace-write", "external-sandbox", "danger-full-access"},
		cmp.Or(written, "workspace-write"), asked, len(items) > 0, written != "" && asked != "external-sandbox"), items...)
}

// overlay applies a request to a base. The tightest value is always granted, and other tighter ones only if taken.
func overlay(chain []string, base, asked string, isAsked, taken bool) policy.Rank {
	at := slices.Index(chain, asked)
	if !isAsked || !taken && at > 0 && at < slices.Index(chain, base) {
		asked = base
	}
	return policy.Rank{Value: asked, Default: base, Chains: [][]string{chain}}
}

var serverTools = adapter.ServerTools{
	Fields:        "enabled disabled enabled_tools disabled_tools",
	Cosmetic:      "required lazy connect_timeout execute_timeout read_timeout",
	EmptyListsAll: true,
}

var servers = &adapter.Table{Name: "codewhale servers", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("servers.* mcpServers.*", nil, func(s *adapter.Scan, entry adapter.Entry) {
			if entry.Root.Get("servers") != nil && entry.Root.Get("mcpServers") != nil {
				entry.Doc = s.Drop(entry.Doc, 1, "has both servers and mcpServers")
			}
			serverTools.Server(s, entry)
		}),
		adapter.Cosmetic("timeouts", adapter.MapOf(adapter.Whole(0, math.MaxInt64))),
	}
}}

var hooks = &adapter.Table{Name: "codewhale hooks", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("hooks", adapter.IsList, addHooks),
		// Codewhale ignores these in a project. Each would apply to the user's hooks too.
		adapter.Custom("enabled", adapter.IsBool, func(s *adapter.Scan, entry adapter.Entry) {
			if entry.Value.IsFalse() {
				s.Add(entry.File, entry.Item(adapter.Permission))
			}
		}),
		adapter.Additive("default_timeout_secs working_dir", adapter.Permission, nil),
	}
}}

func addHooks(s *adapter.Scan, list adapter.Entry) {
	var events []parse.Field
	places := map[string]int{}
	for _, hook := range list.Value.List {
		event := cmp.Or(hook.Get("event").Str(), "unnamed")
		if _, seen := places[event]; !seen {
			places[event], events = len(events), append(events, parse.Field{Key: event, Value: parse.NewList(), Line: hook.Line})
		}
		handlers := events[places[event]].Value
		handlers.List = append(handlers.List, hook)
	}
	for _, event := range events {
		s.Hooks(list.Child(event))
	}
}
