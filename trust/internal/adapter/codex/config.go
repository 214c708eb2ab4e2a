package codex

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const configName = "codex config"

// A bad value stops Codex from starting, so it cannot cost a restriction.
var config = &adapter.Table{Name: configName, Keys: func() []adapter.Key {
	return append(commonKeys(), adapter.Custom("mcp_servers.*", nil, addServer), adapter.Custom("agents.*", adapter.IsObject, declareRole))
}}

// commonKeys mean the same in a config file and in a sub-agent's role.
func commonKeys() []adapter.Key {
	return slices.Concat(codeKeys(), permissionKeys(), shellKeys(), proseKeys(), redirectKeys(), cosmeticKeys())
}

func codeKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("hooks.*", nil, (*adapter.Scan).Hooks),
		adapter.Additive("hooks.state", adapter.Permission, nil).Saying("asks to approve or switch off hooks"),
		adapter.Custom("notify js_repl_node_path", nil, (*adapter.Scan).Command),
		adapter.Custom("js_repl_node_module_dirs zsh_path", nil, (*adapter.Scan).CodeValue),
		adapter.Custom("plugins.*", adapter.IsObject, enabledPlugin),
		adapter.Custom("marketplaces.*", adapter.IsObject, marketplace),
	}
}

func permissionKeys() []adapter.Key {
	exact := func(paths string) adapter.Key {
		key := adapter.Ranked(paths, adapter.Permission, "unset").Shaped(nil)
		key.Add = func(s *adapter.Scan, entry adapter.Entry) {
			if entry.Value.Is(parse.Bool) {
				s.Add(entry.File, entry.Merged(adapter.Permission))
			} else {
				adapter.Binding("", adapter.Permission).Add(s, entry)
			}
		}
		return key
	}
	roots := adapter.Granting("sandbox_workspace_write.writable_roots", adapter.Permission, adapter.Replace)
	roots.Add = addRoots
	return []adapter.Key{
		adapter.Custom("sandbox_mode default_permissions", adapter.IsString, addMerged),
		adapter.Custom("approval_policy", adapter.Either(adapter.IsString, adapter.IsObject), addMerged),
		adapter.Ranked("approvals_reviewer", adapter.Permission, "user", "user < auto_review = guardian_subagent"),
		roots,
		adapter.Switch("sandbox_workspace_write.network_access", adapter.Permission, false, false),
		adapter.Switch("sandbox_workspace_write.exclude_slash_tmp sandbox_workspace_write.exclude_tmpdir_env_var", adapter.Permission, false, true),
		adapter.Ranked("web_search", adapter.Redirect, "cached", "disabled < cached < indexed < live"),
		adapter.HookSwitch("features.hooks features.codex_hooks"),
		adapter.Switch("agents.enabled", adapter.Permission, true, false),
		// Features have no common direction, and their defaults move from one release to the next.
		exact("features.* tools.* experimental_use_unified_exec_tool allow_symlinked_codex_home"),
		adapter.Binding("permissions.* auto_review windows apps browser_use computer_use code_mode", adapter.Permission),
		adapter.Additive("projects.* project_root_markers tui notice tool_suggest", adapter.Permission, nil),
	}
}

func addMerged(s *adapter.Scan, entry adapter.Entry) {
	s.Add(entry.File, entry.Merged(adapter.Permission))
}

// addRoots anchors relative paths, which mean another folder in each layer.
func addRoots(s *adapter.Scan, entry adapter.Entry) {
	item, roots := entry.Merged(adapter.Permission), entry.Value.Strings()
	for i, root := range roots {
		if !filepath.IsAbs(root) && !strings.HasPrefix(root, "/") && root != "~" && !strings.HasPrefix(root, "~/") {
			roots[i] = path.Join(s.Name(filepath.Dir(entry.Path)), root)
		}
	}
	item.Value = parse.NewList(roots...)
	s.Add(entry.File, item)
}

func shellKeys() []adapter.Key {
	const table = "shell_environment_policy."
	includes := adapter.Limiting(table+"include_only", adapter.Redirect, adapter.Replace)
	includes.Merge = func(user, project []*parse.Value) policy.Value {
		members := adapter.Replace.Members(user, project)
		return policy.Grants{Members: members, All: len(members) == 0, AllIfUnset: true}
	}
	return []adapter.Key{
		adapter.Ranked(table+"inherit", adapter.Redirect, "all", "none < core < all"),
		adapter.Switch(table+"ignore_default_excludes", adapter.Redirect, true, false),
		adapter.Guarding(table+"exclude", adapter.Redirect, adapter.Replace),
		includes,
		adapter.Custom(table+"filters", adapter.IsObject, func(s *adapter.Scan, entry adapter.Entry) {
			item := entry.Merged(adapter.Redirect)
			item.ByMerge, item.Guard = false, true
			s.Add(entry.File, item)
		}),
		adapter.Custom(table+"set.*", nil, (*adapter.Scan).Variable),
		adapter.Switch(table+"experimental_use_profile", adapter.Code, false, false),
		adapter.Switch("allow_login_shell", adapter.Code, true, false),
	}
}

func proseKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom(`instructions developer_instructions compact_prompt experimental_realtime_start_instructions
			experimental_realtime_ws_backend_prompt experimental_realtime_ws_startup_context`, adapter.IsString,
			func(s *adapter.Scan, entry adapter.Entry) { s.ProseValue(entry, "") }),
		adapter.Custom("model_instructions_file experimental_instructions_file experimental_compact_prompt_file", adapter.IsString,
			func(s *adapter.Scan, entry adapter.Entry) {
				s.Add(entry.File, entry.Item(adapter.Instructions))
				s.Import(entry.File, filepath.Dir(entry.Path), entry.Value.Text, entry.Line)
			}),
		adapter.Custom("model_catalog_json", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			follower := s.Follow(entry.File, nil)
			follower.File(resolve(s, entry, entry.Value.Text))
			s.Add(entry.File, entry.Item(adapter.Instructions).Reaches(follower))
		}),
		adapter.Unordered(`project_doc_max_bytes project_doc_fallback_filenames personality skills memories include_apps_instructions
			include_collaboration_mode_instructions include_environment_context include_environment_context_time
			include_permissions_instructions`, adapter.Instructions, nil),
	}
}

// resolve finds a path as Codex does: from the folder of the file that names it.
func resolve(s *adapter.Scan, from adapter.Entry, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(s.Env.Home, rest)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(from.Path), name)
}

// Today's Codex drops some of these from a project, but earlier releases obeyed them.
func redirectKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Usually("model_provider", adapter.Redirect, adapter.IsString, "openai"),
		adapter.Unordered(`openai_base_url chatgpt_base_url apps_mcp_product_sku responses_api_metadata profile log_dir sqlite_home
			experimental_realtime_ws_base_url experimental_realtime_ws_model experimental_realtime_webrtc_call_base_url
			mcp_oauth_callback_url mcp_oauth_callback_port mcp_oauth_credentials_store cli_auth_credentials_store
			forced_login_method forced_chatgpt_workspace_id mcp_enterprise_managed_auth experimental_thread_store
			experimental_thread_store_endpoint rollout_trace history.max_bytes oss_provider cloud realtime responses
			orchestrator ghost_snapshot`, adapter.Redirect, nil),
		adapter.Ranked("history.persistence", adapter.Redirect, "save-all", "none < save-all"),
		adapter.Ranked("analytics.enabled feedback.enabled", adapter.Redirect, "unset", "false < unset < true").Shaped(adapter.IsBool),
		// These can name commands too.
		adapter.Binding("model_providers.* otel", adapter.Redirect),
		adapter.Binding("profiles.*", adapter.Permission),
	}
}

func cosmeticKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Cosmetic(`model review_model model_reasoning_effort model_reasoning_summary plan_mode_reasoning_effort model_verbosity
			service_tier file_opener model_auto_compact_token_limit_scope agents.default_subagent_model
			agents.default_subagent_reasoning_effort`, adapter.IsString),
		adapter.Cosmetic(`model_context_window model_auto_compact_token_limit model_post_turn_compact_threshold_percent
			tool_output_token_limit background_terminal_max_timeout mcp_optional_startup_grace_ms agents.max_threads
			agents.max_concurrent_threads_per_session agents.max_depth agents.job_max_runtime_seconds`, adapter.IsNumber),
		adapter.Cosmetic(`hide_agent_reasoning show_raw_agent_reasoning disable_paste_burst check_for_update_on_startup
			model_supports_reasoning_summaries suppress_unstable_features_warning agents.interrupt_message`, adapter.IsBool),
	}
}

var serverTools = adapter.ServerTools{
	Fields:    "enabled enabled_tools disabled_tools default_tools_approval_mode tools",
	Cosmetic:  "required startup_timeout_sec startup_timeout_ms tool_timeout_sec supports_parallel_tool_calls",
	Fieldwise: true,
}

// applyLayer adds one project layer, and returns the servers defined so far. A server is judged together with
// the outer layers' fields, since one layer's command can run another's arguments.
func applyLayer(s *adapter.Scan, doc adapter.Doc, outer *parse.Value) *parse.Value {
	own := doc.Root.Get("mcp_servers")
	if !own.Is(parse.Object) {
		s.Apply(doc.Top(config))
		return outer
	}
	rest := doc
	rest.Root = doc.Root.Without("mcp_servers")
	s.Apply(rest.Top(config))
	var launches []parse.Field
	for _, entry := range doc.Top(config).Child(parse.Field{Key: "mcp_servers", Value: own}).Children() {
		if launch, ok := serverTools.Split(s, entry); ok {
			launch.Value = adapter.Overlay(outer.Get(entry.Name()), launch.Value)
			addLaunch(s, launch)
			launches = append(launches, parse.Field{Key: entry.Name(), Value: launch.Value})
		}
	}
	return adapter.Overlay(outer, parse.NewObject(launches...))
}

func addServer(s *adapter.Scan, entry adapter.Entry) {
	if launch, ok := serverTools.Split(s, entry); ok {
		addLaunch(s, launch)
	}
}

func addLaunch(s *adapter.Scan, entry adapter.Entry) {
	item := s.ServerItem(entry)
	if entry.Value.Is(parse.Object) && entry.Value.Get("command") == nil && entry.Value.Get("url") == nil {
		item.Kind, item.Summary = adapter.Code, "changes how your own server of this name starts: "+entry.Shown()
	}
	s.Add(entry.File, item)
}
