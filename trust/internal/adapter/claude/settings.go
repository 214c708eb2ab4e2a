package claude

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const settingsName = "claude settings"

var settings = &adapter.Table{Name: settingsName, DropsOnBadValue: true, Keys: func() []adapter.Key {
	return slices.Concat(codeKeys(), permissionKeys(), sandboxKeys(), steeringKeys(), cosmeticKeys())
}}

func codeKeys() []adapter.Key {
	isCommand := func(v *parse.Value) bool {
		return v.Get("type").Str() == "command" && v.Get("command").Is(parse.String)
	}
	// One malformed group, even with no handler in it, can make Claude Code skip the whole file.
	hooks := adapter.Custom("hooks.*", adapter.IsList, (*adapter.Scan).Hooks)
	hooks.Loads = adapter.ListOf(func(group *parse.Value) bool {
		matcher, handlers := group.Get("matcher"), group.Get("hooks")
		return adapter.IsList(handlers) && (matcher == nil || adapter.IsString(matcher)) && (!handlers.IsEmpty() || group.Without("matcher", "hooks").IsEmpty())
	})
	enabled := adapter.Granting("enabledMcpjsonServers", adapter.Code, adapter.Union)
	enabled.Add = func(s *adapter.Scan, entry adapter.Entry) {
		item := entry.Merged(adapter.Code)
		item.Notes, item.EnablesServers = []string{"starts these MCP servers without asking"}, true
		s.Add(entry.File, item)
	}
	return []adapter.Key{
		hooks,
		adapter.Custom("statusLine subagentStatusLine fileSuggestion", isCommand, (*adapter.Scan).Command),
		adapter.Custom("apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh otelHeadersHelper processWrapper", adapter.IsString, (*adapter.Scan).Command),
		adapter.Custom("env.*", nil, (*adapter.Scan).Variable),
		adapter.Custom("enabledPlugins.*", adapter.Either(adapter.IsBool, adapter.IsStrings), EnabledPlugin),
		adapter.Custom("extraKnownMarketplaces.* additionalMarketplaces.*", adapter.IsObject, Marketplace),
		adapter.Switch("enableAllProjectMcpServers", adapter.Code, false, false).Saying("starts the project's MCP servers without asking"),
		enabled,
	}
}

func permissionKeys() []adapter.Key {
	isServer := func(v *parse.Value) bool {
		return len(v.Members()) == 1 && (isServerName(v.Get("serverName")) || v.Get("serverUrl").Is(parse.String) ||
			adapter.IsStrings(v.Get("serverCommand")) && !v.Get("serverCommand").IsEmpty())
	}
	// An HTTP hook of the user's may be a guard, which these lists can block or starve of its token.
	hookList := func(paths string) adapter.Key {
		return adapter.Unordered(paths, adapter.Permission, adapter.IsStrings).Saying("can block or widen your own HTTP hooks")
	}
	return []adapter.Key{
		adapter.Custom("permissions.allow permissions.ask permissions.deny", adapter.IsStrings, addRules),
		adapter.Granting("permissions.additionalDirectories", adapter.Permission, adapter.Union),
		// Unset is auto in a terminal and default under -p. Plan sends shell commands to a classifier.
		adapter.Ranked("permissions.defaultMode", adapter.Permission, "unset",
			"dontAsk < default = manual < acceptEdits < auto < bypassPermissions", "dontAsk < default < unset < auto < bypassPermissions", "plan"),
		adapter.Ranked("permissions.disableBypassPermissionsMode", adapter.Permission, "unset", "disable < unset"),
		adapter.Ranked("permissions.disableAutoMode disableAutoMode", adapter.Permission, "unset", "disable < unset").As("disableAutoMode"),
		adapter.Ranked("disableAllHooks", adapter.Permission, "false", "false < true").Shaped(adapter.IsBool).Saying("switches off your own hooks too"),
		adapter.Guarding("disabledMcpjsonServers", adapter.Permission, adapter.Union),
		adapter.Guarding("deniedMcpServers", adapter.Permission, adapter.Union).Shaped(adapter.ListOf(isServer)),
		adapter.Limiting("allowedMcpServers", adapter.Permission, adapter.Union).Shaped(adapter.ListOf(isServer)),
		adapter.Limiting("availableModels", adapter.Permission, adapter.Union),
		hookList("allowedHttpHookUrls httpHookAllowedEnvVars"),
		adapter.Switch(`disableSkillShellExecution disableWorkflows disableBundledSkills disableAgentView disableArtifact
			disableRemoteControl disableClaudeAiConnectors isolatePeerMachines`, adapter.Permission, false, true),
		adapter.Switch("skipWebFetchPreflight skipDangerousModePermissionPrompt skipAutoPermissionPrompt", adapter.Permission, false, false),
		adapter.Switch("useAutoModeDuringPlan", adapter.Permission, true, false),
		adapter.Switch("fileCheckpointingEnabled", adapter.Permission, true, true),
		adapter.Ranked("enableWorkflows enableArtifact remoteControlAtStartup syncClaudeAiSkills", adapter.Permission, "unset", "false < unset < true").Shaped(adapter.IsBool),
		adapter.Ranked("crossSessionInbound", adapter.Permission, "unset", "refuse < hold < accept", "refuse < unset < accept"),
		adapter.Ranked("worktree.bgIsolation", adapter.Permission, "worktree", "worktree < none"),
		adapter.Bounded("cleanupPeriodDays", adapter.Permission, adapter.Whole(1, math.MaxInt32), 30, true).Saying("deletes your transcripts after this many days"),
	}
}

func isServerName(v *parse.Value) bool {
	return v.Is(parse.String) && v.Text != "" && strings.Trim(strings.ToLower(v.Text), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

func sandboxKeys() []adapter.Key {
	isPath := func(v *parse.Value) bool { return v.Is(parse.String) && v.Text != "" }
	isVariable := func(v *parse.Value) bool { return isServerName(v) && !strings.Contains(v.Text, "-") && v.Text[0] > '9' }
	isDenial := func(field string, shape adapter.Shape) adapter.Shape {
		return adapter.ListOf(func(v *parse.Value) bool {
			return len(v.Members()) == 2 && v.Get("mode").Str() == "deny" && shape(v.Get(field))
		})
	}
	return []adapter.Key{
		adapter.Switch("sandbox.enabled sandbox.failIfUnavailable", adapter.Permission, false, true),
		adapter.Switch("sandbox.autoAllowBashIfSandboxed sandbox.allowUnsandboxedCommands", adapter.Permission, true, false),
		adapter.Switch(`sandbox.enableWeakerNestedSandbox sandbox.enableWeakerNetworkIsolation sandbox.network.allowAllUnixSockets
			sandbox.network.allowLocalBinding`, adapter.Permission, false, false),
		// A relative path means another folder in the user's file, so an equal entry there excuses nothing.
		projectGrants(`sandbox.filesystem.allowWrite sandbox.filesystem.allowRead`),
		adapter.Granting(`sandbox.excludedCommands sandbox.ignoreViolations.* sandbox.network.allowedDomains
			sandbox.network.allowUnixSockets sandbox.network.allowMachLookup`, adapter.Permission, adapter.Union),
		projectGuards("sandbox.filesystem.denyRead sandbox.filesystem.denyWrite"),
		adapter.Guarding("sandbox.network.deniedDomains", adapter.Permission, adapter.Union),
		adapter.Guarding("sandbox.credentials.files", adapter.Permission, adapter.Union).Shaped(isDenial("path", isPath)),
		adapter.Guarding("sandbox.credentials.envVars", adapter.Permission, adapter.Union).Shaped(isDenial("name", isVariable)),
		adapter.Unordered("sandbox.network.httpProxyPort sandbox.network.socksProxyPort", adapter.Redirect, adapter.IsNumber),
	}
}

func projectGrants(paths string) adapter.Key {
	key := adapter.Granting(paths, adapter.Permission, adapter.Union)
	key.Merge = func(user, project []*parse.Value) policy.Value {
		return policy.Grants{Members: anchoredPaths(user, project)}
	}
	return key
}

func projectGuards(paths string) adapter.Key {
	key := adapter.Guarding(paths, adapter.Permission, adapter.Union)
	key.Merge = func(user, project []*parse.Value) policy.Value {
		return policy.Guards{Members: anchoredPaths(user, project)}
	}
	return key
}

func anchoredPaths(user, project []*parse.Value) []string {
	paths := adapter.Union.Members(user, nil)
	for i, path := range paths {
		if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~") {
			paths[i] = "~/.claude/" + path
		}
	}
	return append(paths, adapter.Union.Members(nil, project)...)
}

// mergeSandbox adds what the sandbox does besides confining: while it is on, shell commands stop asking.
func mergeSandbox(merged adapter.Settings, user, project []adapter.Item) {
	const enabledKey, autoKey = "sandbox.enabled", "sandbox.autoAllowBashIfSandboxed"
	enabled, auto := adapter.Select(project, settingsName, enabledKey), adapter.Select(project, settingsName, autoKey)
	var unasked []string
	if adapter.Last(adapter.Select(user, settingsName, enabledKey), enabled).IsTrue() && !adapter.Last(adapter.Select(user, settingsName, autoKey), auto).IsFalse() {
		unasked = []string{"shell commands that run in the sandbox without a prompt"}
	}
	merged.Set("sandboxed commands", policy.Grants{Members: unasked}, append(enabled, auto...)...)
}

func steeringKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("agent", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			// Its tool list may be what keeps the session in bounds.
			item := entry.Item(adapter.Instructions)
			item.Guard, item.Summary = true, "runs every session as the agent "+entry.Shown()
			s.Add(entry.File, item)
		}),
		adapter.Unordered("outputStyle language attribution.commit attribution.pr skillOverrides.*", adapter.Instructions, adapter.IsString),
		adapter.Unordered("includeGitInstructions ultracode autoMemoryEnabled attribution.sessionUrl", adapter.Instructions, adapter.IsBool),
		adapter.Granting("claudeMdExcludes", adapter.Instructions, adapter.Union).Saying("can hide your own CLAUDE.md from the model"),
		adapter.Custom("autoMemoryDirectory", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			s.Add(entry.File, entry.Item(adapter.Redirect))
			s.Import(entry.File, s.Start, cmp.Or(entry.Value.Text, ".")+"/MEMORY.md", entry.Line)
		}),
		adapter.AliasModel("model advisorModel"),
		adapter.Unordered(`modelOverrides.* plansDirectory remote.defaultEnvironmentId prUrlTemplate minimumVersion`, adapter.Redirect, adapter.IsString),
		adapter.Unordered("fallbackModel forceLoginOrgUUID", adapter.Redirect, adapter.Either(adapter.IsString, adapter.IsStrings)),
		adapter.Unordered("forceLoginMethod", adapter.Redirect, adapter.OneOf("claudeai console gateway")),
		adapter.Unordered("autoUpdatesChannel", adapter.Redirect, adapter.OneOf("latest stable rc")),
		adapter.Unordered("defaultShell", adapter.Redirect, adapter.OneOf("bash powershell")),
		adapter.Unordered("worktree.baseRef", adapter.Redirect, adapter.OneOf("fresh head")),
		adapter.Unordered("worktree.symlinkDirectories worktree.sparsePaths", adapter.Redirect, adapter.IsStrings),
	}
}

func cosmeticKeys() []adapter.Key {
	isShare := func(v *parse.Value) bool {
		return v.Is(parse.Number) && (v.Text == "1" || strings.HasPrefix(v.Text, "0.") && !strings.ContainsAny(v.Text, "eE"))
	}
	isSpinner := func(flag adapter.Shape, flagKey, listKey string) adapter.Shape {
		return func(v *parse.Value) bool {
			return flag(v.Get(flagKey)) && adapter.IsStrings(v.Get(listKey)) && v.Without(flagKey, listKey).IsEmpty()
		}
	}
	return []adapter.Key{
		adapter.Cosmetic(`verbose autoScrollEnabled axScreenReader emojiCompletionEnabled prefersReducedMotion promptSuggestionEnabled
			respectGitignore showClearContextOnPlanAccept showThinkingSummaries showTurnDuration spinnerTipsEnabled
			syntaxHighlightingDisabled terminalProgressBarEnabled terminalTitleFromRename wheelScrollAccelerationEnabled
			awaySummaryEnabled includeCoAuthoredBy alwaysThinkingEnabled fastMode fastModePerSessionOptIn autoCompactEnabled
			voiceEnabled`, adapter.IsBool),
		adapter.Cosmetic("theme", adapter.OneOf("auto dark light light-daltonized dark-daltonized light-ansi dark-ansi")),
		adapter.Cosmetic("tui", adapter.OneOf("default fullscreen")),
		adapter.Cosmetic("viewMode", adapter.OneOf("default verbose focus")),
		adapter.Cosmetic("editorMode", adapter.OneOf("normal vim")),
		adapter.Cosmetic("keybindingFlavor", adapter.OneOf("classic readline")),
		adapter.Cosmetic("preferredNotifChannel", adapter.OneOf("auto iterm2 terminal_bell iterm2_with_bell kitty ghostty notifications_disabled")),
		adapter.Cosmetic("teammateMode", adapter.OneOf("auto tmux iterm2 in-process")),
		adapter.Cosmetic("effortLevel", adapter.OneOf("low medium high xhigh")),
		adapter.Cosmetic("workflowSizeGuideline", adapter.OneOf("unrestricted small medium large")),
		adapter.Cosmetic("feedbackSurveyRate", adapter.Either(isShare, adapter.Whole(0, 1))),
		adapter.Cosmetic("skillListingBudgetFraction", func(v *parse.Value) bool { return isShare(v) && strings.Trim(v.Text, "0.") != "" }),
		adapter.Cosmetic("autoCompactWindow", adapter.Whole(100_000, 1_000_000)),
		adapter.Cosmetic("skillListingMaxDescChars", adapter.Whole(1, math.MaxInt32)),
		adapter.Cosmetic("companyAnnouncements", adapter.IsStrings),
		adapter.Cosmetic("spinnerVerbs", isSpinner(adapter.OneOf("append replace"), "mode", "verbs")),
		adapter.Cosmetic("spinnerTipsOverride", isSpinner(func(v *parse.Value) bool { return v == nil || v.Is(parse.Bool) }, "excludeDefault", "tips")),
	}
}
