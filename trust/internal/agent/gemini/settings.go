package gemini

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const settingsName = "gemini settings"

// Gemini merges a value of the wrong type all the same, and expands variables in every string. In a project
// either makes the value unknown. In the user's settings it is taken as written, so that it cannot be erased unseen.
var (
	settings = &agent.Table{Name: settingsName, Keys: func() []agent.Key {
		return reshape(func(shape agent.Shape) agent.Shape {
			return func(v *parse.Value) bool {
				return (shape == nil || shape(v)) && !v.Is(parse.Null) && !v.ContainsText(func(text string) bool { return strings.Contains(text, "$") })
			}
		})
	}}
	userSettings = &agent.Table{Name: settingsName, Keys: func() []agent.Key {
		return reshape(func(agent.Shape) agent.Shape { return nil })
	}}
)

// reshape returns all the keys, with another shape for those that the merge judges.
func reshape(change func(agent.Shape) agent.Shape) []agent.Key {
	keys := slices.Concat(codeKeys(), toolKeys(), permissionKeys(), redirectKeys(), steeringKeys(), cosmeticKeys(), flatKeys())
	for i, key := range keys {
		if key.Merge != nil {
			keys[i].Shape = change(key.Shape)
		}
	}
	return keys
}

var serverTools = agent.ServerTools{Fields: "includeTools excludeTools trust", Cosmetic: "timeout description"}

func codeKeys() []agent.Key {
	return []agent.Key{
		agent.Custom("mcpServers.*", nil, serverTools.Server),
		agent.Custom("mcp.serverCommand tools.discoveryCommand tools.callCommand", agent.IsString, (*agent.Scan).Command),
		agent.Custom("hooks.*", agent.IsList, (*agent.Scan).Hooks),
		agent.Custom("tools.shell.pager experimental.gemmaModelRouter.binaryPath", agent.IsString, func(s *agent.Scan, entry agent.Entry) {
			if entry.Name() != "pager" || entry.Value.Text != "cat" {
				s.Command(entry)
			}
		}),
		agent.Unordered("general.preferredEditor", agent.Code, agent.IsString),
		agent.Switch("general.devtools experimental.gemmaModelRouter.autoStartServer", agent.Code, false, false),
	}
}

func permissionKeys() []agent.Key {
	const runtimes = "true docker podman runsc lxc sandbox-exec"
	var sandboxes [][]string
	for runtime := range strings.FieldsSeq(runtimes) {
		sandboxes = append(sandboxes, []string{runtime, "false"})
	}
	return []agent.Key{
		// Without a terminal, the model may leave plan mode unasked, and lands in yolo.
		agent.Ranked("general.defaultApprovalMode", agent.Permission, "default", "default < auto_edit < yolo", "plan < yolo"),
		agent.Additive("tools.approvalMode", agent.Permission, nil),
		agent.HookSwitch("hooksConfig.enabled hooks.enabled tools.enableHooks"),
		agent.Granting("hooksConfig.disabled hooks.disabled", agent.Permission, agent.Union).Saying("switches off hooks of these names, your own too"),
		agent.Custom("policyPaths adminPolicyPaths", agent.IsStrings, policyPaths),
		{Paths: "tools.sandbox", Kind: agent.Permission, Shape: agent.Either(agent.IsBool, agent.IsString, agent.IsObject),
			Merge: func(user, project []*parse.Value) policy.Value {
				var value *parse.Value
				for _, layer := range slices.Concat(user, project) {
					value = agent.Overlay(value, layer)
				}
				return policy.Rank{Value: value.String(), Default: "false", Chains: sandboxes}
			}},
		agent.Switch(`security.toolSandboxing security.disableYoloMode security.disableAlwaysAllow security.blockGitExtensions
			security.enableConseca advanced.ignoreLocalEnv agents.browser.confirmSensitiveActions agents.browser.blockFileUploads
			general.checkpointing.enabled`, agent.Permission, false, true),
		agent.Switch(`tools.sandboxNetworkAccess security.enablePermanentToolApproval security.autoAddToPolicyByDefault
			model.disableLoopDetection experimental.directWebFetch mcp.autoAllowInHeadless`, agent.Permission, false, false),
		agent.Switch("security.folderTrust.enabled context.fileFiltering.respectGitIgnore context.fileFiltering.respectGeminiIgnore", agent.Permission, true, true),
		agent.Granting("tools.sandboxAllowedPaths", agent.Permission, agent.Replace),
		agent.Granting("context.includeDirectories", agent.Permission, agent.Union),
		agent.Granting("extensions.disabled", agent.Permission, agent.Union).Saying("switches off these extensions, with any guards that they have"),
		agent.Granting("advanced.excludedEnvVars", agent.Permission, agent.Union).Saying("keeps these names in your own .env from loading too"),
		agent.Unordered("general.plan.directory agents.browser.profilePath", agent.Permission, agent.IsString),
		agent.Ranked("general.plan.enabled", agent.Permission, "true").Shaped(agent.IsBool),
		agent.Ranked("agents.browser.sessionMode", agent.Permission, "persistent", "isolated < persistent < existing"),
		agent.Bounded("agents.browser.maxActionsPerTask", agent.Permission, agent.Whole(1, 1<<53), 100, false),
		agent.Ranked("billing.overageStrategy", agent.Permission, "ask", "never < ask < always"),
		agent.Unordered("general.sessionRetention.*", agent.Permission, nil).Saying("decides when your chat history is deleted"),
		agent.Binding(`security.allowedExtensions agents.overrides.* agents.browser.allowedDomains agents.browser.disableUserInput
			experimental.* experimental.gemmaModelRouter.enabled admin`, agent.Permission),
		agent.Custom("context.fileFiltering.customIgnoreFilePaths", agent.IsStrings, func(s *agent.Scan, entry agent.Entry) {
			if s.OfUser {
				return
			}
			s.Add(entry.File, entry.Item(agent.Permission))
			for _, path := range entry.Value.Strings() {
				if file := s.Read(entry.File, resolve(s, path)); s.Usable(file) {
					s.IgnoreFiles([]agent.File{file})
				}
			}
		}),
	}
}

func redirectKeys() []agent.Key {
	const redaction = "security.environmentVariableRedaction."
	return []agent.Key{
		agent.Switch(redaction+"enabled", agent.Redirect, false, true),
		agent.Granting(redaction+"allowed", agent.Redirect, agent.Replace),
		agent.Guarding(redaction+"blocked", agent.Redirect, agent.Replace),
		agent.Switch("telemetry.enabled", agent.Redirect, false, false),
		agent.Switch("telemetry.logPrompts privacy.usageStatisticsEnabled", agent.Redirect, true, false),
		agent.Unordered(`telemetry.* advanced.bugCommand advanced.dnsResolutionOrder experimental.extensionRegistryURI
			experimental.gemmaModelRouter.classifier.* billing.vertexAi.* ide.enabled general.debugKeystrokeLogging
			general.logRagSnippets security.auth.selectedType security.auth.useExternal`, agent.Redirect, nil),
		agent.Ranked("security.auth.enforcedType", agent.Redirect, "unset").Shaped(agent.IsString),
		agent.Additive("modelConfigs.*", agent.Redirect, nil),
	}
}

func steeringKeys() []agent.Key {
	return []agent.Key{
		agent.Usually("context.fileName", agent.Instructions, agent.Either(agent.IsString, agent.IsStrings), "GEMINI.md"),
		agent.Unordered("context.importFormat context.memoryBoundaryMarkers context.loadMemoryFromIncludeDirectories", agent.Instructions, nil),
		agent.Usually("skills.enabled", agent.Instructions, agent.IsBool, "true"),
		agent.Granting("skills.disabled", agent.Instructions, agent.Union).Saying("can hide your own skills from the model"),
	}
}

func cosmeticKeys() []agent.Key {
	var isNumbers agent.Shape
	isNumbers = func(v *parse.Value) bool {
		return agent.Either(agent.IsNumber, agent.IsBool, agent.MapOf(isNumbers))(v)
	}
	return []agent.Key{
		agent.Cosmetic(`ui.* ui.footer.* ui.accessibility.* general.vimMode general.openEditorInNewWindow general.enableAutoUpdate
			general.enableAutoUpdateNotification general.disableAutoUpdate general.disableUpdateNag general.enableNotifications
			general.retryFetchErrors general.topicUpdateNarration general.previewFeatures general.plan.modelRouting ide.hasSeenNudge
			model.skipNextSpeakerCheck agents.browser.headless context.includeDirectoryTree context.fileFiltering.enableFileWatcher
			context.fileFiltering.enableRecursiveFileSearch context.fileFiltering.enableFuzzySearch
			context.fileFiltering.disableFuzzySearch tools.shell.enableInteractiveShell tools.shell.showColor
			tools.shell.enableShellOutputEfficiency tools.useRipgrep tools.disableLLMCorrection useWriteTodos
			advanced.autoConfigureMemory hooksConfig.notifications hooks.notifications`, agent.IsBool),
		agent.Cosmetic(`ui.theme ui.inlineThinkingMode ui.loadingPhrases ui.errorVerbosity output.format general.notificationMethod
			model.name agents.browser.visualModel tools.shell.backgroundCompletionBehavior`, agent.IsString),
		agent.Cosmetic(`ui.terminalBackgroundPollingInterval general.maxAttempts model.maxSessionTurns model.requestTimeoutMs
			model.compressionThreshold context.discoveryMaxDirs tools.shell.inactivityTimeout tools.truncateToolOutputThreshold`, agent.IsNumber),
		agent.Cosmetic("ui.footer.items ui.customWittyPhrases extensions.workspacesWithMigrationNudge", agent.IsStrings),
		agent.Cosmetic("ui.customThemes", agent.IsObject),
		agent.Cosmetic("contextManagement model.summarizeToolOutput", agent.MapOf(isNumbers)),
	}
}

// flatKeys are from earlier settings formats. Today's Gemini ignores them, but many files still have them.
func flatKeys() []agent.Key {
	return []agent.Key{
		agent.Cosmetic("theme", agent.IsString),
		agent.Cosmetic("vimMode hideTips hideBanner hideWindowTitle showMemoryUsage", agent.IsBool),
		agent.Usually("contextFileName", agent.Instructions, agent.Either(agent.IsString, agent.IsStrings), "GEMINI.md"),
		agent.Switch("autoAccept tools.autoAccept", agent.Permission, false, false),
		agent.Switch("tools.enableMessageBusIntegration", agent.Permission, true, true),
		agent.Additive(`allowedTools coreTools excludeTools allowMCPServers excludeMCPServers includeDirectories fileFiltering
			checkpointing sandbox tools\.allowed tools\.core tools\.exclude`, agent.Permission, nil),
		agent.Additive("selectedAuthType usageStatisticsEnabled bugCommand", agent.Redirect, nil),
		agent.Custom("toolDiscoveryCommand toolCallCommand mcpServerCommand preferredEditor", agent.IsString, (*agent.Scan).Command),
	}
}

// mergeHooks makes the user's hooks a guard, so that an approval to switch hooks off ends when it takes a new one.
func mergeHooks(merged agent.Settings, user, project []agent.Item) {
	both := slices.Concat(user, project)
	var disabled, names []string
	for _, item := range agent.Select(both, settingsName, "hooksConfig.disabled") {
		disabled = append(disabled, item.Value.Strings()...)
	}
	off := agent.Last(agent.Select(both, settingsName, "hooksConfig.enabled")).IsFalse()
	for _, item := range user {
		if item.Table != agent.HooksTable || off {
			continue
		}
		handler := item.Value
		if handler.Get("when") != nil {
			handler = handler.Get("handler")
		}
		if !slices.Contains(disabled, handler.Get("name").Str()) && !slices.Contains(disabled, handler.Get("command").Str()) {
			names = append(names, agent.HookName(item))
		}
	}
	merged.Set("your hooks", policy.Guards{Members: names}, agent.Select(project, settingsName, "hooksConfig.*")...)
}
