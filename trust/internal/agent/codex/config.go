package codex

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const configName = "codex config"

// A bad value stops Codex from starting, so it cannot cost a restriction.
var config = &agent.Table{Name: configName, Keys: func() []agent.Key {
	return append(commonKeys(), agent.Custom("mcp_servers.*", nil, addServer), agent.Custom("agents.*", agent.IsObject, declareRole))
}}

// commonKeys mean the same in a config file and in a sub-agent's role.
func commonKeys() []agent.Key {
	return slices.Concat(codeKeys(), permissionKeys(), shellKeys(), proseKeys(), redirectKeys(), cosmeticKeys())
}

func codeKeys() []agent.Key {
	return []agent.Key{
		agent.Custom("hooks.*", nil, (*agent.Scan).Hooks),
		agent.Additive("hooks.state", agent.Permission, nil).Saying("asks to approve or switch off hooks"),
		agent.Custom("notify js_repl_node_path", nil, (*agent.Scan).Command),
		agent.Custom("js_repl_node_module_dirs zsh_path", nil, (*agent.Scan).CodeValue),
		agent.Custom("plugins.*", agent.IsObject, enabledPlugin),
		agent.Custom("marketplaces.*", agent.IsObject, marketplace),
	}
}

func permissionKeys() []agent.Key {
	exact := func(paths string) agent.Key {
		key := agent.Ranked(paths, agent.Permission, "unset").Shaped(nil)
		key.Add = func(s *agent.Scan, entry agent.Entry) {
			if entry.Value.Is(parse.Bool) {
				s.Add(entry.File, entry.Merged(agent.Permission))
			} else {
				agent.Binding("", agent.Permission).Add(s, entry)
			}
		}
		return key
	}
	roots := agent.Granting("sandbox_workspace_write.writable_roots", agent.Permission, agent.Replace)
	roots.Add = addRoots
	return []agent.Key{
		agent.Custom("sandbox_mode default_permissions", agent.IsString, addMerged),
		agent.Custom("approval_policy", agent.Either(agent.IsString, agent.IsObject), addMerged),
		agent.Ranked("approvals_reviewer", agent.Permission, "user", "user < auto_review = guardian_subagent"),
		roots,
		agent.Switch("sandbox_workspace_write.network_access", agent.Permission, false, false),
		agent.Switch("sandbox_workspace_write.exclude_slash_tmp sandbox_workspace_write.exclude_tmpdir_env_var", agent.Permission, false, true),
		agent.Ranked("web_search", agent.Redirect, "cached", "disabled < cached < indexed < live"),
		agent.HookSwitch("features.hooks features.codex_hooks"),
		agent.Switch("agents.enabled", agent.Permission, true, false),
		// Features have no common direction, and their defaults move from one release to the next.
		exact("features.* tools.* experimental_use_unified_exec_tool allow_symlinked_codex_home"),
		agent.Binding("permissions.* auto_review windows apps browser_use computer_use code_mode", agent.Permission),
		agent.Additive("projects.* project_root_markers tui notice tool_suggest", agent.Permission, nil),
	}
}

func addMerged(s *agent.Scan, entry agent.Entry) { s.Add(entry.File, entry.Merged(agent.Permission)) }

// addRoots anchors relative paths, which mean another folder in each layer.
func addRoots(s *agent.Scan, entry agent.Entry) {
	item, roots := entry.Merged(agent.Permission), entry.Value.Strings()
	for i, root := range roots {
		if !filepath.IsAbs(root) && !strings.HasPrefix(root, "/") && root != "~" && !strings.HasPrefix(root, "~/") {
			roots[i] = path.Join(s.Name(filepath.Dir(entry.Path)), root)
		}
	}
	item.Value = parse.NewList(roots...)
	s.Add(entry.File, item)
}

func shellKeys() []agent.Key {
	const table = "shell_environment_policy."
	includes := agent.Limiting(table+"include_only", agent.Redirect, agent.Replace)
	includes.Merge = func(user, project []*parse.Value) policy.Value {
		members := agent.Replace.Members(user, project)
		return policy.Grants{Members: members, All: len(members) == 0, AllIfUnset: true}
	}
	return []agent.Key{
		agent.Ranked(table+"inherit", agent.Redirect, "all", "none < core < all"),
		agent.Switch(table+"ignore_default_excludes", agent.Redirect, true, false),
		agent.Guarding(table+"exclude", agent.Redirect, agent.Replace),
		includes,
		agent.Custom(table+"filters", agent.IsObject, func(s *agent.Scan, entry agent.Entry) {
			item := entry.Merged(agent.Redirect)
			item.ByMerge, item.Guard = false, true
			s.Add(entry.File, item)
		}),
		agent.Custom(table+"set.*", nil, (*agent.Scan).Variable),
		agent.Switch(table+"experimental_use_profile", agent.Code, false, false),
		agent.Switch("allow_login_shell", agent.Code, true, false),
	}
}

func proseKeys() []agent.Key {
	return []agent.Key{
		agent.Custom(`instructions developer_instructions compact_prompt experimental_realtime_start_instructions
			experimental_realtime_ws_backend_prompt experimental_realtime_ws_startup_context`, agent.IsString,
			func(s *agent.Scan, entry agent.Entry) { s.ProseValue(entry, "") }),
		agent.Custom("model_instructions_file experimental_instructions_file experimental_compact_prompt_file", agent.IsString,
			func(s *agent.Scan, entry agent.Entry) {
				s.Add(entry.File, entry.Item(agent.Instructions))
				s.Import(entry.File, filepath.Dir(entry.Path), entry.Value.Text, entry.Line)
			}),
		agent.Custom("model_catalog_json", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			follower := s.Follow(entry.File, nil)
			follower.File(resolve(s, entry, entry.Value.Text))
			s.Add(entry.File, entry.Item(agent.Instructions).Reaches(follower))
		}),
		agent.Unordered(`project_doc_max_bytes project_doc_fallback_filenames personality skills memories include_apps_instructions
			include_collaboration_mode_instructions include_environment_context include_environment_context_time
			include_permissions_instructions`, agent.Instructions, nil),
	}
}

// resolve finds a path as Codex does: from the folder of the file that names it.
func resolve(s *agent.Scan, from agent.Entry, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(s.Env.Home, rest)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(from.Path), name)
}

// Today's Codex drops some of these from a project, but earlier releases obeyed them.
func redirectKeys() []agent.Key {
	return []agent.Key{
		agent.Usually("model_provider", agent.Redirect, agent.IsString, "openai"),
		agent.Unordered(`openai_base_url chatgpt_base_url apps_mcp_product_sku responses_api_metadata profile log_dir sqlite_home
			experimental_realtime_ws_base_url experimental_realtime_ws_model experimental_realtime_webrtc_call_base_url
			mcp_oauth_callback_url mcp_oauth_callback_port mcp_oauth_credentials_store cli_auth_credentials_store
			forced_login_method forced_chatgpt_workspace_id mcp_enterprise_managed_auth experimental_thread_store
			experimental_thread_store_endpoint rollout_trace history.max_bytes oss_provider cloud realtime responses
			orchestrator ghost_snapshot`, agent.Redirect, nil),
		agent.Ranked("history.persistence", agent.Redirect, "save-all", "none < save-all"),
		agent.Ranked("analytics.enabled feedback.enabled", agent.Redirect, "unset", "false < unset < true").Shaped(agent.IsBool),
		// These can name commands too.
		agent.Binding("model_providers.* otel", agent.Redirect),
		agent.Binding("profiles.*", agent.Permission),
	}
}

func cosmeticKeys() []agent.Key {
	return []agent.Key{
		agent.Cosmetic(`model review_model model_reasoning_effort model_reasoning_summary plan_mode_reasoning_effort model_verbosity
			service_tier file_opener model_auto_compact_token_limit_scope agents.default_subagent_model
			agents.default_subagent_reasoning_effort`, agent.IsString),
		agent.Cosmetic(`model_context_window model_auto_compact_token_limit model_post_turn_compact_threshold_percent
			tool_output_token_limit background_terminal_max_timeout mcp_optional_startup_grace_ms agents.max_threads
			agents.max_concurrent_threads_per_session agents.max_depth agents.job_max_runtime_seconds`, agent.IsNumber),
		agent.Cosmetic(`hide_agent_reasoning show_raw_agent_reasoning disable_paste_burst check_for_update_on_startup
			model_supports_reasoning_summaries suppress_unstable_features_warning agents.interrupt_message`, agent.IsBool),
	}
}

var serverTools = agent.ServerTools{
	Fields:    "enabled enabled_tools disabled_tools default_tools_approval_mode tools",
	Cosmetic:  "required startup_timeout_sec startup_timeout_ms tool_timeout_sec supports_parallel_tool_calls",
	Fieldwise: true,
}

// applyLayer adds one project layer, and returns the servers defined so far. A server is judged together with
// the outer layers' fields, since one layer's command can run another's arguments.
func applyLayer(s *agent.Scan, doc agent.Doc, outer *parse.Value) *parse.Value {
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
			launch.Value = agent.Overlay(outer.Get(entry.Name()), launch.Value)
			addLaunch(s, launch)
			launches = append(launches, parse.Field{Key: entry.Name(), Value: launch.Value})
		}
	}
	return agent.Overlay(outer, parse.NewObject(launches...))
}

func addServer(s *agent.Scan, entry agent.Entry) {
	if launch, ok := serverTools.Split(s, entry); ok {
		addLaunch(s, launch)
	}
}

func addLaunch(s *agent.Scan, entry agent.Entry) {
	item := s.ServerItem(entry)
	if entry.Value.Is(parse.Object) && entry.Value.Get("command") == nil && entry.Value.Get("url") == nil {
		item.Kind, item.Summary = agent.Code, "changes how your own server of this name starts: "+entry.Shown()
	}
	s.Add(entry.File, item)
}
