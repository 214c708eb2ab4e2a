package claude

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const settingsName = "claude settings"

var settings = &agent.Table{Name: settingsName, DropsOnBadValue: true, Keys: func() []agent.Key {
	return slices.Concat(codeKeys(), permissionKeys(), sandboxKeys(), steeringKeys(), cosmeticKeys())
}}

func codeKeys() []agent.Key {
	isCommand := func(v *parse.Value) bool {
		return v.Get("type").Str() == "command" && v.Get("command").Is(parse.String)
	}
	// One malformed group, even with no handler in it, can make Claude Code skip the whole file.
	hooks := agent.Custom("hooks.*", agent.IsList, (*agent.Scan).Hooks)
	hooks.Loads = agent.ListOf(func(group *parse.Value) bool {
		matcher, handlers := group.Get("matcher"), group.Get("hooks")
		return agent.IsList(handlers) && (matcher == nil || agent.IsString(matcher)) && (!handlers.IsEmpty() || group.Without("matcher", "hooks").IsEmpty())
	})
	return []agent.Key{
		hooks,
		agent.Custom("statusLine subagentStatusLine fileSuggestion", isCommand, (*agent.Scan).Command),
		agent.Custom("apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh otelHeadersHelper processWrapper", agent.IsString, (*agent.Scan).Command),
		agent.Custom("env.*", nil, (*agent.Scan).Variable),
		agent.Custom("enabledPlugins.*", agent.Either(agent.IsBool, agent.IsStrings), EnabledPlugin),
		agent.Custom("extraKnownMarketplaces.* additionalMarketplaces.*", agent.IsObject, Marketplace),
		agent.Switch("enableAllProjectMcpServers", agent.Code, false, false).Saying("starts the project's MCP servers without asking"),
		agent.Granting("enabledMcpjsonServers", agent.Code, agent.Union).Saying("starts these MCP servers without asking"),
	}
}

func permissionKeys() []agent.Key {
	isServer := func(v *parse.Value) bool {
		return len(v.Members()) == 1 && (isServerName(v.Get("serverName")) || v.Get("serverUrl").Is(parse.String) ||
			agent.IsStrings(v.Get("serverCommand")) && !v.Get("serverCommand").IsEmpty())
	}
	// An HTTP hook of the user's may be a guard, which these lists can block or starve of its token.
	hookList := func(paths string) agent.Key {
		return agent.Unordered(paths, agent.Permission, agent.IsStrings).Saying("can block or widen your own HTTP hooks")
	}
	return []agent.Key{
		agent.Custom("permissions.allow permissions.ask permissions.deny", agent.IsStrings, addRules),
		agent.Granting("permissions.additionalDirectories", agent.Permission, agent.Union),
		// Unset is auto in a terminal and default under -p. Plan sends shell commands to a classifier.
		agent.Ranked("permissions.defaultMode", agent.Permission, "unset",
			"dontAsk < default = manual < acceptEdits < auto < bypassPermissions", "dontAsk < default < unset < auto < bypassPermissions", "plan"),
		agent.Ranked("permissions.disableBypassPermissionsMode", agent.Permission, "unset", "disable < unset"),
		agent.Ranked("permissions.disableAutoMode disableAutoMode", agent.Permission, "unset", "disable < unset").As("disableAutoMode"),
		agent.Ranked("disableAllHooks", agent.Permission, "false", "false < true").Shaped(agent.IsBool).Saying("switches off your own hooks too"),
		agent.Guarding("disabledMcpjsonServers", agent.Permission, agent.Union),
		agent.Guarding("deniedMcpServers", agent.Permission, agent.Union).Shaped(agent.ListOf(isServer)),
		agent.Limiting("allowedMcpServers", agent.Permission, agent.Union).Shaped(agent.ListOf(isServer)),
		agent.Limiting("availableModels", agent.Permission, agent.Union),
		hookList("allowedHttpHookUrls httpHookAllowedEnvVars"),
		agent.Switch(`disableSkillShellExecution disableWorkflows disableBundledSkills disableAgentView disableArtifact
			disableRemoteControl disableClaudeAiConnectors isolatePeerMachines`, agent.Permission, false, true),
		agent.Switch("skipWebFetchPreflight skipDangerousModePermissionPrompt skipAutoPermissionPrompt", agent.Permission, false, false),
		agent.Switch("useAutoModeDuringPlan", agent.Permission, true, false),
		agent.Switch("fileCheckpointingEnabled", agent.Permission, true, true),
		agent.Ranked("enableWorkflows enableArtifact remoteControlAtStartup syncClaudeAiSkills", agent.Permission, "unset", "false < unset < true").Shaped(agent.IsBool),
		agent.Ranked("crossSessionInbound", agent.Permission, "unset", "refuse < hold < accept", "refuse < unset < accept"),
		agent.Ranked("worktree.bgIsolation", agent.Permission, "worktree", "worktree < none"),
		agent.Bounded("cleanupPeriodDays", agent.Permission, agent.Whole(1, math.MaxInt32), 30, true).Saying("deletes your transcripts after this many days"),
	}
}

func isServerName(v *parse.Value) bool {
	return v.Is(parse.String) && v.Text != "" && strings.Trim(strings.ToLower(v.Text), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

func sandboxKeys() []agent.Key {
	isPath := func(v *parse.Value) bool { return v.Is(parse.String) && v.Text != "" }
	isVariable := func(v *parse.Value) bool { return isServerName(v) && !strings.Contains(v.Text, "-") && v.Text[0] > '9' }
	isDenial := func(field string, shape agent.Shape) agent.Shape {
		return agent.ListOf(func(v *parse.Value) bool {
			return len(v.Members()) == 2 && v.Get("mode").Str() == "deny" && shape(v.Get(field))
		})
	}
	return []agent.Key{
		agent.Switch("sandbox.enabled sandbox.failIfUnavailable", agent.Permission, false, true),
		agent.Switch("sandbox.autoAllowBashIfSandboxed sandbox.allowUnsandboxedCommands", agent.Permission, true, false),
		agent.Switch(`sandbox.enableWeakerNestedSandbox sandbox.enableWeakerNetworkIsolation sandbox.network.allowAllUnixSockets
			sandbox.network.allowLocalBinding`, agent.Permission, false, false),
		// A relative path means another folder in the user's file, so an equal entry there excuses nothing.
		projectGrants(`sandbox.filesystem.allowWrite sandbox.filesystem.allowRead`),
		agent.Granting(`sandbox.excludedCommands sandbox.ignoreViolations.* sandbox.network.allowedDomains
			sandbox.network.allowUnixSockets sandbox.network.allowMachLookup`, agent.Permission, agent.Union),
		projectGuards("sandbox.filesystem.denyRead sandbox.filesystem.denyWrite"),
		agent.Guarding("sandbox.network.deniedDomains", agent.Permission, agent.Union),
		agent.Guarding("sandbox.credentials.files", agent.Permission, agent.Union).Shaped(isDenial("path", isPath)),
		agent.Guarding("sandbox.credentials.envVars", agent.Permission, agent.Union).Shaped(isDenial("name", isVariable)),
		agent.Unordered("sandbox.network.httpProxyPort sandbox.network.socksProxyPort", agent.Redirect, agent.IsNumber),
	}
}

func projectGrants(paths string) agent.Key {
	key := agent.Granting(paths, agent.Permission, agent.Union)
	key.Merge = func(user, project []*parse.Value) policy.Value {
		return policy.Grants{Members: anchoredPaths(user, project)}
	}
	return key
}

func projectGuards(paths string) agent.Key {
	key := agent.Guarding(paths, agent.Permission, agent.Union)
	key.Merge = func(user, project []*parse.Value) policy.Value {
		return policy.Guards{Members: anchoredPaths(user, project)}
	}
	return key
}

func anchoredPaths(user, project []*parse.Value) []string {
	paths := agent.Union.Members(user, nil)
	for i, path := range paths {
		if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~") {
			paths[i] = "~/.claude/" + path
		}
	}
	return append(paths, agent.Union.Members(nil, project)...)
}

// mergeSandbox adds what the sandbox does besides confining: while it is on, shell commands stop asking.
func mergeSandbox(merged agent.Settings, user, project []agent.Item) {
	const enabledKey, autoKey = "sandbox.enabled", "sandbox.autoAllowBashIfSandboxed"
	enabled, auto := agent.Select(project, settingsName, enabledKey), agent.Select(project, settingsName, autoKey)
	var unasked []string
	if agent.Last(agent.Select(user, settingsName, enabledKey), enabled).IsTrue() && !agent.Last(agent.Select(user, settingsName, autoKey), auto).IsFalse() {
		unasked = []string{"shell commands that run in the sandbox without a prompt"}
	}
	merged.Set("sandboxed commands", policy.Grants{Members: unasked}, append(enabled, auto...)...)
}

func steeringKeys() []agent.Key {
	return []agent.Key{
		agent.Custom("agent", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			// Its tool list may be what keeps the session in bounds.
			item := entry.Item(agent.Instructions)
			item.Guard, item.Summary = true, "runs every session as the agent "+entry.Shown()
			s.Add(entry.File, item)
		}),
		agent.Unordered("outputStyle language attribution.commit attribution.pr skillOverrides.*", agent.Instructions, agent.IsString),
		agent.Unordered("includeGitInstructions ultracode autoMemoryEnabled attribution.sessionUrl", agent.Instructions, agent.IsBool),
		agent.Granting("claudeMdExcludes", agent.Instructions, agent.Union).Saying("can hide your own CLAUDE.md from the model"),
		agent.Custom("autoMemoryDirectory", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			s.Add(entry.File, entry.Item(agent.Redirect))
			s.Import(entry.File, s.Start, cmp.Or(entry.Value.Text, ".")+"/MEMORY.md", entry.Line)
		}),
		agent.Unordered(`model advisorModel modelOverrides.* plansDirectory remote.defaultEnvironmentId prUrlTemplate minimumVersion`, agent.Redirect, agent.IsString),
		agent.Unordered("fallbackModel forceLoginOrgUUID", agent.Redirect, agent.Either(agent.IsString, agent.IsStrings)),
		agent.Unordered("forceLoginMethod", agent.Redirect, agent.OneOf("claudeai console gateway")),
		agent.Unordered("autoUpdatesChannel", agent.Redirect, agent.OneOf("latest stable rc")),
		agent.Unordered("defaultShell", agent.Redirect, agent.OneOf("bash powershell")),
		agent.Unordered("worktree.baseRef", agent.Redirect, agent.OneOf("fresh head")),
		agent.Unordered("worktree.symlinkDirectories worktree.sparsePaths", agent.Redirect, agent.IsStrings),
	}
}

func cosmeticKeys() []agent.Key {
	isShare := func(v *parse.Value) bool {
		return v.Is(parse.Number) && (v.Text == "1" || strings.HasPrefix(v.Text, "0.") && !strings.ContainsAny(v.Text, "eE"))
	}
	isSpinner := func(flag agent.Shape, flagKey, listKey string) agent.Shape {
		return func(v *parse.Value) bool {
			return flag(v.Get(flagKey)) && agent.IsStrings(v.Get(listKey)) && v.Without(flagKey, listKey).IsEmpty()
		}
	}
	return []agent.Key{
		agent.Cosmetic(`verbose autoScrollEnabled axScreenReader emojiCompletionEnabled prefersReducedMotion promptSuggestionEnabled
			respectGitignore showClearContextOnPlanAccept showThinkingSummaries showTurnDuration spinnerTipsEnabled
			syntaxHighlightingDisabled terminalProgressBarEnabled terminalTitleFromRename wheelScrollAccelerationEnabled
			awaySummaryEnabled includeCoAuthoredBy alwaysThinkingEnabled fastMode fastModePerSessionOptIn autoCompactEnabled
			voiceEnabled`, agent.IsBool),
		agent.Cosmetic("theme", agent.OneOf("auto dark light light-daltonized dark-daltonized light-ansi dark-ansi")),
		agent.Cosmetic("tui", agent.OneOf("default fullscreen")),
		agent.Cosmetic("viewMode", agent.OneOf("default verbose focus")),
		agent.Cosmetic("editorMode", agent.OneOf("normal vim")),
		agent.Cosmetic("keybindingFlavor", agent.OneOf("classic readline")),
		agent.Cosmetic("preferredNotifChannel", agent.OneOf("auto iterm2 terminal_bell iterm2_with_bell kitty ghostty notifications_disabled")),
		agent.Cosmetic("teammateMode", agent.OneOf("auto tmux iterm2 in-process")),
		agent.Cosmetic("effortLevel", agent.OneOf("low medium high xhigh")),
		agent.Cosmetic("workflowSizeGuideline", agent.OneOf("unrestricted small medium large")),
		agent.Cosmetic("feedbackSurveyRate", agent.Either(isShare, agent.Whole(0, 1))),
		agent.Cosmetic("skillListingBudgetFraction", func(v *parse.Value) bool { return isShare(v) && strings.Trim(v.Text, "0.") != "" }),
		agent.Cosmetic("autoCompactWindow", agent.Whole(100_000, 1_000_000)),
		agent.Cosmetic("skillListingMaxDescChars", agent.Whole(1, math.MaxInt32)),
		agent.Cosmetic("companyAnnouncements", agent.IsStrings),
		agent.Cosmetic("spinnerVerbs", isSpinner(agent.OneOf("append replace"), "mode", "verbs")),
		agent.Cosmetic("spinnerTipsOverride", isSpinner(func(v *parse.Value) bool { return v == nil || v.Is(parse.Bool) }, "excludeDefault", "tips")),
	}
}
