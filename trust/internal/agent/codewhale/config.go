package codewhale

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const (
	configName  = "codewhale config"
	postureName = "codewhale settings"
)

// Today's Codewhale ignores most of these keys in a project, but earlier releases obeyed them.
var config = &agent.Table{Name: configName, Keys: func() []agent.Key {
	return []agent.Key{
		agent.Custom("approval_policy sandbox_mode", agent.IsString, addPosture),
		// Unset is on in a terminal and off without one.
		agent.Ranked("allow_shell", agent.Permission, "unset", "false < unset < true").Shaped(agent.IsBool),
		agent.Cosmetic("model reasoning_effort", agent.IsString),
		agent.Cosmetic("max_subagents", agent.Whole(1, math.MaxInt64)),
		agent.Usually("provider", agent.Redirect, agent.IsString, "deepseek"),
		agent.Unordered("api_key base_url mcp_oauth_callback_url mcp_oauth_callback_port", agent.Redirect, nil),
		agent.Additive("notes_path", agent.Redirect, agent.IsString).Saying("lets the model append to that file without a prompt"),
		agent.Custom("mcp_config_path", agent.IsString, movedServers),
		agent.Custom("tool_launcher", nil, (*agent.Scan).CodeValue),
		agent.Custom("instructions", agent.IsStrings, func(s *agent.Scan, entry agent.Entry) {
			s.Add(entry.File, entry.Item(agent.Instructions))
			s.Instructions(entry, []string{s.Start}, agent.Text{})
		}),
		agent.Unordered("instruction_budget", agent.Instructions, nil),
		agent.Unordered("auto_review", agent.Permission, nil),
	}
}}

var posture = &agent.Table{Name: postureName, Keys: func() []agent.Key {
	return []agent.Key{agent.Custom("permission_posture", agent.IsString, addPosture)}
}}

func addPosture(s *agent.Scan, entry agent.Entry) {
	item := entry.Merged(agent.Permission)
	item.Value = parse.NewString(strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSpace(entry.Value.Text)))
	s.Add(entry.File, item)
}

func movedServers(s *agent.Scan, entry agent.Entry) {
	if s.OfUser {
		return
	}
	item, follower := entry.Item(agent.Code), s.Follow(entry.File, nil)
	item.Summary = "starts the MCP servers listed in " + entry.Shown()
	path := entry.Value.Text
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Start, path)
	}
	if file := s.Read(entry.File, path); file.State == snapshot.Regular {
		s.Load([]agent.File{file}, jsonDialect, servers)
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
func mergePostures(merged agent.Settings, user, project []agent.Item) {
	written := agent.Last(agent.Select(user, configName, "approval_policy")).Str()
	saved := agent.Last(agent.Select(user, postureName, "permission_posture")).Str()
	base, hasBaseline := approval(cmp.Or(written, saved))
	hasBaseline = hasBaseline || written == "" && saved != ""
	items := agent.Select(project, configName, "approval_policy")
	asked, ranked := approval(agent.Last(items).Str())
	merged.Set("approval_policy", overlay([]string{"never", "on-request", "auto", "bypass"}, base, asked, len(items) > 0, ranked && hasBaseline), items...)

	written = agent.Last(agent.Select(user, configName, "sandbox_mode")).Str()
	items = agent.Select(project, configName, "sandbox_mode")
	asked = agent.Last(items).Str()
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

var serverTools = agent.ServerTools{
	Fields:        "enabled disabled enabled_tools disabled_tools",
	Cosmetic:      "required lazy connect_timeout execute_timeout read_timeout",
	EmptyListsAll: true,
}

var servers = &agent.Table{Name: "codewhale servers", Keys: func() []agent.Key {
	return []agent.Key{
		agent.Custom("servers.* mcpServers.*", nil, func(s *agent.Scan, entry agent.Entry) {
			if entry.Root.Get("servers") != nil && entry.Root.Get("mcpServers") != nil {
				entry.Doc = s.Drop(entry.Doc, 1, "has both servers and mcpServers")
			}
			serverTools.Server(s, entry)
		}),
		agent.Cosmetic("timeouts", agent.MapOf(agent.Whole(0, math.MaxInt64))),
	}
}}

var hooks = &agent.Table{Name: "codewhale hooks", Keys: func() []agent.Key {
	return []agent.Key{
		agent.Custom("hooks", agent.IsList, addHooks),
		// Codewhale ignores these in a project. Each would apply to the user's hooks too.
		agent.Custom("enabled", agent.IsBool, func(s *agent.Scan, entry agent.Entry) {
			if entry.Value.IsFalse() {
				s.Add(entry.File, entry.Item(agent.Permission))
			}
		}),
		agent.Additive("default_timeout_secs working_dir", agent.Permission, nil),
	}
}}

func addHooks(s *agent.Scan, list agent.Entry) {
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
