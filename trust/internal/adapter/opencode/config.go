package opencode

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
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
	openCodeConfig = &adapter.Table{Name: configTable, Keys: func() []adapter.Key { return openCode.keys() }}
	kiloConfig     = &adapter.Table{Name: configTable, Keys: func() []adapter.Key { return kilo.keys() }, DropsOnBadValue: true}
)

func (f fork) table() *adapter.Table {
	if f == kilo {
		return kiloConfig
	}
	return openCodeConfig
}

func (f fork) keys() []adapter.Key {
	return slices.Concat(f.codeKeys(), f.permissionKeys(), f.dataKeys(), cosmeticKeys())
}

// by turns one of the loader's methods into a table's function.
func (f fork) by(method func(loader, adapter.Entry)) func(*adapter.Scan, adapter.Entry) {
	return func(s *adapter.Scan, entry adapter.Entry) { method(loader{Scan: s, fork: f}, entry) }
}

func (f fork) codeKeys() []adapter.Key {
	serverShape, skillsShape := adapter.Shape(adapter.IsObject), adapter.Either(adapter.IsObject, adapter.IsStrings)
	if f == kilo {
		serverShape, skillsShape = isServer, adapter.IsObject
	}
	return []adapter.Key{
		adapter.Custom("plugin", adapter.ListOf(isPlugin), plugins),
		adapter.Custom("plugins", adapter.IsList, plugins),
		adapter.Custom("mcp.*", serverShape, server),
		adapter.Custom("lsp", adapter.Either(adapter.IsBool, adapter.MapOf(isLanguageServer)), programs("language server")),
		adapter.Custom("formatter", adapter.Either(adapter.IsBool, adapter.MapOf(isFormatter)), programs("formatter")),
		adapter.Custom("shell", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			item := s.CommandItem(entry, parse.NewList(entry.Value.Text))
			item.Summary += " for every shell command"
			s.Add(entry.File, item)
		}),
		adapter.Custom("provider.* providers.*", f.nullable(adapter.IsObject), provider),
		adapter.Custom("command.* commands.*", isCommand, f.by(loader.commandEntry)),
		adapter.Custom("instructions", adapter.IsStrings, f.by(loader.instructionList)),
		adapter.Custom("skills", skillsShape, f.by(loader.skillSources)),
		// The terminal UI moves these to tui.json by itself.
		adapter.Custom("theme keybinds", nil, looks),
		adapter.Custom("tui", nil, nestedTerminal),
	}
}

func (f fork) permissionKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("permission", f.isPermission, rules),
		adapter.Custom("tools", isSwitches, rules),
		adapter.Custom("agent.* mode.*", f.isAgent, f.by(loader.agentEntry)),
		adapter.Custom("agents.*", adapter.IsObject, f.by(loader.agentEntry)),
		adapter.Custom("default_agent", literal(f.nullable(adapter.IsString)), func(s *adapter.Scan, entry adapter.Entry) {
			s.Add(entry.File, Exactly(entry.Merged(adapter.Permission)))
		}),
		adapter.Bounded("subagent_depth", adapter.Permission, isCount, 1, false),
		adapter.Custom("experimental.subagent_depth experimental.policies", nil, func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Item(adapter.Permission)
			item.Guard = true
			s.Add(entry.File, item)
		}),
		adapter.Custom("references.* reference.*", adapter.Either(adapter.IsString, adapter.IsObject), func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Item(adapter.Permission)
			item.Title, item.Summary = fmt.Sprintf("reference %q", entry.Name()), "lets the model reach, without a prompt, "+entry.Shown()
			s.Add(entry.File, item)
		}),
		adapter.Switch("snapshot", adapter.Permission, true, true).Saying("decides whether the agent's edits can be undone"),
		adapter.Guarding("experimental.primary_tools", adapter.Permission, adapter.Replace).Shaped(literal(adapter.IsStrings)),
		adapter.Switch(`experimental.continue_loop_on_deny experimental.batch_tool web_search experimental.image_generation
			experimental.native_notebook_tools experimental.task_model_selection experimental.code_mode`, adapter.Permission, false, false),
		adapter.Switch("shared_agent_board", adapter.Permission, true, false),
		// Kilo 7.7 ignores a project that loosens its sandbox. Earlier releases obeyed the experimental keys.
		adapter.Switch("sandbox.enabled experimental.sandbox", adapter.Permission, false, true),
		adapter.Switch("experimental.sandbox_restrict_network", adapter.Permission, true, true),
		adapter.Ranked("sandbox.network", adapter.Permission, "deny", "deny < allow"),
		adapter.Granting("sandbox.allowed_hosts sandbox.writable_paths experimental.sandbox_writable_paths", adapter.Permission, adapter.Replace),
		adapter.Unordered("server.port server.hostname server.mdns server.mdnsDomain server.cors", adapter.Permission, nil).
			Saying("decides who can reach the agent's own server"),
	}
}

func (f fork) dataKeys() []adapter.Key {
	modelShape := adapter.Either(adapter.IsString, adapter.IsObject)
	if f == kilo {
		modelShape = f.nullable(adapter.IsString)
	}
	// Kilo ignores this key in the user's own config, so the user's value excuses nothing.
	indexing := adapter.Switch("indexing.enabled", adapter.Redirect, false, false).Saying("sends your source code to an embedding service")
	switched := indexing.Merge
	indexing.Merge = func(_, project []*parse.Value) policy.Value { return switched(nil, project) }
	telemetry := adapter.Switch("experimental.openTelemetry", adapter.Redirect, f == kilo, false)
	if f == kilo {
		telemetry = telemetry.Saying("any experimental object that lacks this key switches it on")
	}
	return []adapter.Key{
		adapter.ProviderModel("model", modelShape),
		adapter.ProviderModel("small_model subagent_model", f.nullable(adapter.IsString)),
		adapter.Unordered("subagent_variant subagent_variant_overrides.*", adapter.Redirect, f.nullable(adapter.IsString)),
		adapter.Unordered(`enterprise.url experimental.speech_to_text_model experimental.speech_to_text_base_url
			experimental.speech_to_text_api_key experimental.image_generation_model`, adapter.Redirect, adapter.IsString),
		adapter.Limiting("enabled_providers", adapter.Redirect, adapter.Replace).Shaped(literal(adapter.IsStrings)),
		adapter.Guarding("disabled_providers", adapter.Redirect, adapter.Replace).Shaped(literal(adapter.IsStrings)),
		adapter.Ranked("share", adapter.Redirect, "manual", "disabled < manual < auto"),
		adapter.Switch("autoshare remote_control retention.enabled", adapter.Redirect, false, false),
		adapter.Ranked("autoupdate", adapter.Redirect, "true", "false < notify < true").Shaped(adapter.Either(adapter.IsBool, adapter.OneOf("notify"))),
		adapter.Switch("hide_prompt_training_models privacy_mode", adapter.Redirect, false, true),
		adapter.Unordered("retention.maxAgeDays", adapter.Redirect, adapter.IsNumber),
		adapter.Unordered("indexing.*", adapter.Redirect, nil),
		adapter.Unordered("commit_message.prompt", adapter.Instructions, adapter.IsString),
		indexing, telemetry,
	}
}

func cosmeticKeys() []adapter.Key {
	isPercent := func(v *parse.Value) bool {
		number, _ := strconv.ParseFloat(v.Str(), 64)
		return isNull(v) || v.Is(parse.Number) && number > 0 && number <= 100
	}
	return []adapter.Key{
		adapter.Cosmetic("logLevel", adapter.OneOf("DEBUG INFO WARN ERROR")),
		adapter.Cosmetic("username", adapter.IsString),
		adapter.Cosmetic("layout", adapter.OneOf("auto stretch")),
		adapter.Cosmetic("watcher.ignore", adapter.IsStrings),
		adapter.Cosmetic("compaction.auto compaction.prune attachment.image.auto_resize experimental.disable_paste_summary auto_collapse_reasoning", adapter.IsBool),
		adapter.Cosmetic("compaction.tail_turns compaction.preserve_recent_tokens compaction.reserved", isCount),
		adapter.Cosmetic("compaction.threshold_percent", isPercent),
		adapter.Cosmetic(`attachment.image.max_width attachment.image.max_height attachment.image.max_base64_bytes tool_output.max_lines
			tool_output.max_bytes experimental.mcp_timeout`, isPositive),
		adapter.Cosmetic("console.context_sidebar_width", adapter.Whole(250, 800)),
		adapter.Cosmetic("console.diff_style", adapter.OneOf("unified split")),
		adapter.Cosmetic("reasoning_display", adapter.OneOf("expanded preview headline")),
		adapter.Cosmetic("terminal_command_display code_edit_display mcp_tool_display", adapter.OneOf("expanded collapsed")),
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
func Exactly(item adapter.Item) adapter.Item {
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
func rules(s *adapter.Scan, entry adapter.Entry) {
	s.SpendOnProfiles(entry.File, 0, entry.Value.Count()/2)
	item := entry.Merged(adapter.Permission)
	item.Ordered, item.Title, item.Summary = true, "permission rules", "are set to "+adapter.Brief(spell(entry.Value))
	if tools := entry.Value.Keys(); entry.Name() == "tools" {
		item.Title = "tool switches"
	} else if len(tools) > 0 && len(tools) <= 2 && strings.Trim(strings.Join(tools, ""), "abcdefghijklmnopqrstuvwxyz_") == "" {
		item.Title = strings.Join(tools, " and ") + " rules"
	}
	s.Add(entry.File, Exactly(item))
}

// server adds one entry of mcp.
func server(s *adapter.Scan, entry adapter.Entry) {
	value := entry.Value
	isLeaf := func(v *parse.Value) bool { return v != nil && !v.Is(parse.Object) }
	switch {
	case len(entry.Key) == 2 && entry.Name() == "servers" && !isLeaf(value.Get("type")) && !isLeaf(value.Get("enabled")):
		// The next generation's spelling nests them.
		for _, child := range entry.Children() {
			s.Server(child)
		}
	case len(value.Members()) == 1 && value.Get("enabled").IsFalse():
		item := entry.Merged(adapter.Permission)
		item.Title, item.Summary = fmt.Sprintf("MCP server %q", entry.Name()), "is switched off"
		s.Add(entry.File, Exactly(item))
	default:
		entry = withoutSwitch(s, entry)
		item := s.ServerItem(entry)
		if item.Command == nil && item.URL == "" {
			item.Kind, item.Summary = adapter.Code, "switches on or changes your own server of this name: "+entry.Shown()
		}
		s.Add(entry.File, item)
	}
}

// withoutSwitch adds a whole server's "enabled" for the merge to judge, and returns what the server runs.
// So switching an approved server off, or giving it more time, asks for nothing.
func withoutSwitch(s *adapter.Scan, entry adapter.Entry) adapter.Entry {
	rest := entry.Value.Without("enabled")
	if !isServer(rest) || !optional(entry.Value, "enabled", adapter.IsBool) || !isExact(parse.NewList(entry.Key...)) {
		return entry
	}
	for _, child := range entry.Children() {
		if child.Name() == "enabled" {
			item := child.Merged(adapter.Permission)
			item.Title, item.Value = fmt.Sprintf("switch of MCP server %q", entry.Name()), only(entry.Value, "enabled")
			s.Add(entry.File, item)
		}
	}
	entry.Value = rest.Without("timeout")
	return entry
}

// programs adds lsp or formatter. Any value but false also switches on the built-in programs.
func programs(noun string) func(*adapter.Scan, adapter.Entry) {
	return func(s *adapter.Scan, entry adapter.Entry) {
		item := entry.Merged(adapter.Code)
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
var terminal = &adapter.Table{Name: "opencode terminal", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("plugin plugins", adapter.IsList, plugins),
		adapter.Additive("plugin_enabled.*", adapter.Code, nil).Saying("switches a plugin of the terminal UI"),
		adapter.Custom("tui", nil, nestedTerminal),
		adapter.Custom("theme keybinds leader_timeout attention prompt scroll_speed scroll_acceleration diff_style cursor mouse title_icon vim", nil, looks),
	}
}}

// looks passes over a setting of the terminal UI, unless a token decides its value.
func looks(s *adapter.Scan, entry adapter.Entry) {
	if entry.Value.ContainsText(hasToken) {
		s.UnknownKey(entry, "takes its value from a variable or a file")
	}
}

func nestedTerminal(s *adapter.Scan, entry adapter.Entry) {
	for _, child := range entry.Children() {
		switch child.Name() {
		case "plugin", "plugins":
			plugins(s, child)
		case "plugin_enabled":
			s.Add(child.File, child.Item(adapter.Code))
		default:
			looks(s, child)
		}
	}
}
