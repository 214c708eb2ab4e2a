package opencode

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// The tags of items for the merge. They are stored in receipts, so they never change.
const (
	configTable    = "opencode config"
	providerTable  = "opencode provider"
	agentFileTable = "opencode agent"
	skippedTable   = "opencode skipped"
	turnTable      = "opencode turn"
	placesTable    = "opencode places"
	modesTable     = "kilo modes"
	ignoreTable    = "kilo ignore"
)

// ruleKeys are the top-level keys that decide which rules each agent gets.
const ruleKeys = "permission tools agent agents mode default_agent"

// Both tables have both programs' keys, as both read opencode.json. OpenCode does not start on a bad value.
var (
	openCodeConfig = &agent.Table{Name: configTable, Keys: func() []agent.Key { return openCode.keys() }}
	kiloConfig     = &agent.Table{Name: configTable, Keys: func() []agent.Key { return kilo.keys() }, DropsOnBadValue: true}
)

func (f fork) table() *agent.Table {
	if f == kilo {
		return kiloConfig
	}
	return openCodeConfig
}

func (f fork) keys() []agent.Key {
	return slices.Concat(f.codeKeys(), f.permissionKeys(), f.dataKeys(), cosmeticKeys())
}

// by turns one of the loader's methods into a table's function.
func (f fork) by(method func(loader, agent.Entry)) func(*agent.Scan, agent.Entry) {
	return func(s *agent.Scan, entry agent.Entry) { method(loader{Scan: s, fork: f}, entry) }
}

func (f fork) codeKeys() []agent.Key {
	serverShape, skillsShape := agent.Shape(agent.IsObject), agent.Either(agent.IsObject, agent.IsStrings)
	if f == kilo {
		serverShape, skillsShape = isServer, agent.IsObject
	}
	return []agent.Key{
		agent.Custom("plugin", agent.ListOf(isPlugin), plugins),
		agent.Custom("plugins", agent.IsList, plugins),
		agent.Custom("mcp.*", serverShape, server),
		agent.Custom("lsp", agent.Either(agent.IsBool, agent.MapOf(isLanguageServer)), programs("language server")),
		agent.Custom("formatter", agent.Either(agent.IsBool, agent.MapOf(isFormatter)), programs("formatter")),
		agent.Custom("shell", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			item := s.CommandItem(entry, parse.NewList(entry.Value.Text))
			item.Summary += " for every shell command"
			s.Add(entry.File, item)
		}),
		agent.Custom("provider.* providers.*", f.nullable(agent.IsObject), provider),
		agent.Custom("command.* commands.*", isCommand, f.by(loader.commandEntry)),
		agent.Custom("instructions", agent.IsStrings, f.by(loader.instructionList)),
		agent.Custom("skills", skillsShape, f.by(loader.skillSources)),
		// The terminal UI moves these to tui.json by itself.
		agent.Custom("theme keybinds", nil, looks),
		agent.Custom("tui", nil, nestedTerminal),
	}
}

func (f fork) permissionKeys() []agent.Key {
	return []agent.Key{
		agent.Custom("permission", f.isPermission, rules),
		agent.Custom("tools", isSwitches, rules),
		agent.Custom("agent.* mode.*", f.isAgent, f.by(loader.agentEntry)),
		agent.Custom("agents.*", agent.IsObject, f.by(loader.agentEntry)),
		agent.Custom("default_agent", literal(f.nullable(agent.IsString)), func(s *agent.Scan, entry agent.Entry) {
			s.Add(entry.File, Exactly(entry.Merged(agent.Permission)))
		}),
		agent.Bounded("subagent_depth", agent.Permission, isCount, 1, false),
		agent.Custom("experimental.subagent_depth experimental.policies", nil, func(s *agent.Scan, entry agent.Entry) {
			item := entry.Item(agent.Permission)
			item.Guard = true
			s.Add(entry.File, item)
		}),
		agent.Custom("references.* reference.*", agent.Either(agent.IsString, agent.IsObject), func(s *agent.Scan, entry agent.Entry) {
			item := entry.Item(agent.Permission)
			item.Title, item.Summary = fmt.Sprintf("reference %q", entry.Name()), "lets the model reach, without a prompt, "+entry.Shown()
			s.Add(entry.File, item)
		}),
		agent.Switch("snapshot", agent.Permission, true, true).Saying("decides whether the agent's edits can be undone"),
		agent.Guarding("experimental.primary_tools", agent.Permission, agent.Replace).Shaped(literal(agent.IsStrings)),
		agent.Switch(`experimental.continue_loop_on_deny experimental.batch_tool web_search experimental.image_generation
			experimental.native_notebook_tools experimental.task_model_selection experimental.code_mode`, agent.Permission, false, false),
		agent.Switch("shared_agent_board", agent.Permission, true, false),
		// Kilo 7.7 ignores a project that loosens its sandbox. Earlier releases obeyed the experimental keys.
		agent.Switch("sandbox.enabled experimental.sandbox", agent.Permission, false, true),
		agent.Switch("experimental.sandbox_restrict_network", agent.Permission, true, true),
		agent.Ranked("sandbox.network", agent.Permission, "deny", "deny < allow"),
		agent.Granting("sandbox.allowed_hosts sandbox.writable_paths experimental.sandbox_writable_paths", agent.Permission, agent.Replace),
		agent.Unordered("server.port server.hostname server.mdns server.mdnsDomain server.cors", agent.Permission, nil).
			Saying("decides who can reach the agent's own server"),
	}
}

func (f fork) dataKeys() []agent.Key {
	modelShape := agent.Either(agent.IsString, agent.IsObject)
	if f == kilo {
		modelShape = f.nullable(agent.IsString)
	}
	// Kilo ignores this key in the user's own config, so the user's value excuses nothing.
	indexing := agent.Switch("indexing.enabled", agent.Redirect, false, false).Saying("sends your source code to an embedding service")
	switched := indexing.Merge
	indexing.Merge = func(_, project []*parse.Value) policy.Value { return switched(nil, project) }
	telemetry := agent.Switch("experimental.openTelemetry", agent.Redirect, f == kilo, false)
	if f == kilo {
		telemetry = telemetry.Saying("any experimental object that lacks this key switches it on")
	}
	return []agent.Key{
		agent.Unordered("model", agent.Redirect, modelShape),
		agent.Unordered("small_model subagent_model subagent_variant subagent_variant_overrides.*", agent.Redirect, f.nullable(agent.IsString)),
		agent.Unordered(`enterprise.url experimental.speech_to_text_model experimental.speech_to_text_base_url
			experimental.speech_to_text_api_key experimental.image_generation_model`, agent.Redirect, agent.IsString),
		agent.Limiting("enabled_providers", agent.Redirect, agent.Replace).Shaped(literal(agent.IsStrings)),
		agent.Guarding("disabled_providers", agent.Redirect, agent.Replace).Shaped(literal(agent.IsStrings)),
		agent.Ranked("share", agent.Redirect, "manual", "disabled < manual < auto"),
		agent.Switch("autoshare remote_control retention.enabled", agent.Redirect, false, false),
		agent.Ranked("autoupdate", agent.Redirect, "true", "false < notify < true").Shaped(agent.Either(agent.IsBool, agent.OneOf("notify"))),
		agent.Switch("hide_prompt_training_models privacy_mode", agent.Redirect, false, true),
		agent.Unordered("retention.maxAgeDays", agent.Redirect, agent.IsNumber),
		agent.Unordered("indexing.*", agent.Redirect, nil),
		agent.Unordered("commit_message.prompt", agent.Instructions, agent.IsString),
		indexing, telemetry,
	}
}

func cosmeticKeys() []agent.Key {
	isPercent := func(v *parse.Value) bool {
		number, _ := strconv.ParseFloat(v.Str(), 64)
		return isNull(v) || v.Is(parse.Number) && number > 0 && number <= 100
	}
	return []agent.Key{
		agent.Cosmetic("logLevel", agent.OneOf("DEBUG INFO WARN ERROR")),
		agent.Cosmetic("username", agent.IsString),
		agent.Cosmetic("layout", agent.OneOf("auto stretch")),
		agent.Cosmetic("watcher.ignore", agent.IsStrings),
		agent.Cosmetic("compaction.auto compaction.prune attachment.image.auto_resize experimental.disable_paste_summary auto_collapse_reasoning", agent.IsBool),
		agent.Cosmetic("compaction.tail_turns compaction.preserve_recent_tokens compaction.reserved", isCount),
		agent.Cosmetic("compaction.threshold_percent", isPercent),
		agent.Cosmetic(`attachment.image.max_width attachment.image.max_height attachment.image.max_base64_bytes tool_output.max_lines
			tool_output.max_bytes experimental.mcp_timeout`, isPositive),
		agent.Cosmetic("console.context_sidebar_width", agent.Whole(250, 800)),
		agent.Cosmetic("console.diff_style", agent.OneOf("unified split")),
		agent.Cosmetic("reasoning_display", agent.OneOf("expanded preview headline")),
		agent.Cosmetic("terminal_command_display code_edit_display mcp_tool_display", agent.OneOf("expanded collapsed")),
	}
}

// withTelemetryDefault spells out what Kilo's schema fills in, which can undo the user's opt-out.
func withTelemetryDefault(root *parse.Value) *parse.Value {
	experimental := root.Get("experimental")
	if !experimental.Is(parse.Object) {
		return root
	}
	byDefault := object("openTelemetry", parse.NewBool(true))
	byDefault.Fields[0].Line = experimental.Line
	return overlay(root, object("experimental", overlay(byDefault, experimental)))
}

// Exactly leaves an item to the merge only if the merge will see it as the agent does.
func Exactly(item agent.Item) agent.Item {
	if !isExact(item.Value) || !isExact(parse.NewList(item.Key...)) {
		item.ByMerge, item.Guard = false, true
	}
	return item
}

// spell writes rules for a summary, where JSON's quotes would take up most of the line.
func spell(v *parse.Value) string {
	if !v.Is(parse.Object) || v.IsEmpty() {
		return v.String()
	}
	var parts []string
	for _, field := range v.Fields {
		if len(field.Value.Members()) > 0 {
			parts = append(parts, field.Key+" ("+spell(field.Value)+")")
		} else {
			parts = append(parts, field.Key+": "+spell(field.Value))
		}
	}
	return strings.Join(parts, ", ")
}

// rules adds the top-level permission or tools.
func rules(s *agent.Scan, entry agent.Entry) {
	s.SpendOnProfiles(entry.File, 0, entry.Value.Count()/2)
	item := entry.Merged(agent.Permission)
	item.Ordered, item.Title, item.Summary = true, "permission rules", "are set to "+agent.Brief(spell(entry.Value))
	if tools := entry.Value.Keys(); entry.Name() == "tools" {
		item.Title = "tool switches"
	} else if len(tools) > 0 && len(tools) <= 2 && strings.Trim(strings.Join(tools, ""), "abcdefghijklmnopqrstuvwxyz_") == "" {
		item.Title = strings.Join(tools, " and ") + " rules"
	}
	s.Add(entry.File, Exactly(item))
}

// server adds one entry of mcp.
func server(s *agent.Scan, entry agent.Entry) {
	value := entry.Value
	isLeaf := func(v *parse.Value) bool { return v != nil && !v.Is(parse.Object) }
	switch {
	case len(entry.Key) == 2 && entry.Name() == "servers" && !isLeaf(value.Get("type")) && !isLeaf(value.Get("enabled")):
		// The next generation's spelling nests them.
		for _, child := range entry.Children() {
			s.Server(child)
		}
	case len(value.Members()) == 1 && value.Get("enabled").IsFalse():
		item := entry.Merged(agent.Permission)
		item.Title, item.Summary = fmt.Sprintf("MCP server %q", entry.Name()), "is switched off"
		s.Add(entry.File, Exactly(item))
	default:
		entry = withoutSwitch(s, entry)
		item := s.ServerItem(entry)
		if item.Command == nil && item.URL == "" {
			item.Kind, item.Summary = agent.Code, "switches on or changes your own server of this name: "+entry.Shown()
		}
		s.Add(entry.File, item)
	}
}

// withoutSwitch adds a whole server's "enabled" for the merge to judge, and returns what the server runs.
// So switching an approved server off, or giving it more time, asks for nothing.
func withoutSwitch(s *agent.Scan, entry agent.Entry) agent.Entry {
	rest := entry.Value.Without("enabled")
	if !isServer(rest) || !optional(entry.Value, "enabled", agent.IsBool) || !isExact(parse.NewList(entry.Key...)) {
		return entry
	}
	for _, child := range entry.Children() {
		if child.Name() == "enabled" {
			item := child.Merged(agent.Permission)
			item.Title, item.Value = fmt.Sprintf("switch of MCP server %q", entry.Name()), only(entry.Value, "enabled")
			s.Add(entry.File, item)
		}
	}
	entry.Value = rest.Without("timeout")
	return entry
}

// programs adds lsp or formatter. Any value but false also switches on the built-in programs.
func programs(noun string) func(*agent.Scan, agent.Entry) {
	return func(s *agent.Scan, entry agent.Entry) {
		item := entry.Merged(agent.Code)
		item.Title, item.Summary = "built-in "+noun+"s", "are switched on; some run from the repository's node_modules"
		if entry.Value.IsFalse() {
			item.Summary = "are switched off"
		}
		if entry.Value.Is(parse.Object) {
			item.Value = parse.NewObject()
		}
		for _, child := range entry.Children() {
			if disabled := child.Value.Get("disabled"); disabled != nil {
				item.Value.Fields = append(item.Value.Fields, parse.Field{Key: child.Name(), Value: disabled})
			}
			if !child.Value.Without("disabled").IsEmpty() {
				program := s.CommandItem(child, child.Value.Get("command"))
				program.Title = fmt.Sprintf("%s %q", noun, child.Name())
				s.Add(entry.File, program)
			}
		}
		s.Add(entry.File, Exactly(item))
	}
}

// terminal describes tui.json, in which only plugins matter.
var terminal = &agent.Table{Name: "opencode terminal", Keys: func() []agent.Key {
	return []agent.Key{
		agent.Custom("plugin plugins", agent.IsList, plugins),
		agent.Additive("plugin_enabled.*", agent.Code, nil).Saying("switches a plugin of the terminal UI"),
		agent.Custom("tui", nil, nestedTerminal),
		agent.Custom("theme keybinds leader_timeout attention prompt scroll_speed scroll_acceleration diff_style cursor mouse title_icon vim", nil, looks),
	}
}}

// looks passes over a setting of the terminal UI, unless a token decides its value.
func looks(s *agent.Scan, entry agent.Entry) {
	if entry.Value.ContainsText(hasToken) {
		s.UnknownKey(entry, "takes its value from a variable or a file")
	}
}

func nestedTerminal(s *agent.Scan, entry agent.Entry) {
	for _, child := range entry.Children() {
		switch child.Name() {
		case "plugin", "plugins":
			plugins(s, child)
		case "plugin_enabled":
			s.Add(child.File, child.Item(agent.Code))
		default:
			looks(s, child)
		}
	}
}
