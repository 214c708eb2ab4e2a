package gemini

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

const settingsName = "gemini settings"

// Gemini merges a value of the wrong type all the same, and expands variables in every string. In a project
// either makes the value unknown. In the user's settings it is taken as written, so that it cannot be erased unseen.
var (
	settings = &adapter.Table{Name: settingsName, Keys: func() []adapter.Key {
		return reshape(func(shape adapter.Shape) adapter.Shape {
			return func(v *parse.Value) bool {
				return (shape == nil || shape(v)) && !v.Is(parse.Null) && !v.ContainsText(func(text string) bool { return strings.Contains(text, "$") })
			}
		})
	}}
	userSettings = &adapter.Table{Name: settingsName, Keys: func() []adapter.Key {
		return reshape(func(adapter.Shape) adapter.Shape { return nil })
	}}
)

// reshape returns all the keys, with another shape for those that the merge judges.
func reshape(change func(adapter.Shape) adapter.Shape) []adapter.Key {
	keys := slices.Concat(codeKeys(), toolKeys(), permissionKeys(), redirectKeys(), steeringKeys(), cosmeticKeys(), flatKeys())
	for i, key := range keys {
		if key.Merge != nil {
			keys[i].Shape = change(key.Shape)
		}
	}
	return keys
}

var serverTools = adapter.ServerTools{Fields: "includeTools excludeTools trust", Cosmetic: "timeout description"}

func codeKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("mcpServers.*", nil, serverTools.Server),
		adapter.Custom("mcp.serverCommand tools.discoveryCommand tools.callCommand", adapter.IsString, (*adapter.Scan).Command),
		adapter.Custom("hooks.*", adapter.IsList, (*adapter.Scan).Hooks),
		adapter.Custom("tools.shell.pager experimental.gemmaModelRouter.binaryPath", adapter.IsString, func(s *adapter.Scan, entry adapter.Entry) {
			if entry.Name() != "pager" || entry.Value.Text != "cat" {
				s.Command(entry)
			}
		}),
		adapter.Unordered("general.preferredEditor", adapter.Code, adapter.IsString),
		adapter.Switch("general.devtools experimental.gemmaModelRouter.autoStartServer", adapter.Code, false, false),
	}
}

func permissionKeys() []adapter.Key {
	const runtimes = "true docker podman runsc lxc sandbox-exec"
	var sandboxes [][]string
	for runtime := range strings.FieldsSeq(runtimes) {
		sandboxes = append(sandboxes, []string{runtime, "false"})
	}
	return []adapter.Key{
		// Without a terminal, the model may leave plan mode unasked, and lands in yolo.
		adapter.Ranked("general.defaultApprovalMode", adapter.Permission, "default", "default < auto_edit < yolo", "plan < yolo"),
		adapter.Additive("tools.approvalMode", adapter.Permission, nil),
		adapter.HookSwitch("hooksConfig.enabled hooks.enabled tools.enableHooks"),
		adapter.Granting("hooksConfig.disabled hooks.disabled", adapter.Permission, adapter.Union).Saying("switches off hooks of these names, your own too"),
		adapter.Custom("policyPaths adminPolicyPaths", adapter.IsStrings, policyPaths),
		{Paths: "tools.sandbox", Kind: adapter.Permission, Shape: adapter.Either(adapter.IsBool, adapter.IsString, adapter.IsObject),
			Merge: func(user, project []*parse.Value) policy.Value {
				var value *parse.Value
				for _, layer := range slices.Concat(user, project) {
					value = adapter.Overlay(value, layer)
				}
				return policy.Rank{Value: value.String(), Default: "false", Chains: sandboxes}
			}},
		adapter.Switch(`security.toolSandboxing security.disableYoloMode security.disableAlwaysAllow security.blockGitExtensions
			security.enableConseca advanced.ignoreLocalEnv agents.browser.confirmSensitiveActions agents.browser.blockFileUploads
			general.checkpointing.enabled`, adapter.Permission, false, true),
		adapter.Switch(`tools.sandboxNetworkAccess security.enablePermanentToolApproval security.autoAddToPolicyByDefault
			model.disableLoopDetection experimental.directWebFetch mcp.autoAllowInHeadless`, adapter.Permission, false, false),
		adapter.Switch("security.folderTrust.enabled context.fileFiltering.respectGitIgnore context.fileFiltering.respectGeminiIgnore", adapter.Permission, true, true),
		adapter.Granting("tools.sandboxAllowedPaths", adapter.Permission, adapter.Replace),
		adapter.Granting("context.includeDirectories", adapter.Permission, adapter.Union),
		adapter.Granting("extensions.disabled", adapter.Permission, adapter.Union).Saying("switches off these extensions, with any guards that they have"),
		adapter.Granting("advanced.excludedEnvVars", adapter.Permission, adapter.Union).Saying("keeps these names in your own .env from loading too"),
		adapter.Unordered("general.plan.directory agents.browser.profilePath", adapter.Permission, adapter.IsString),
		adapter.Ranked("general.plan.enabled", adapter.Permission, "true").Shaped(adapter.IsBool),
		adapter.Ranked("agents.browser.sessionMode", adapter.Permission, "persistent", "isolated < persistent < existing"),
		adapter.Bounded("agents.browser.maxActionsPerTask", adapter.Permission, adapter.Whole(1, 1<<53), 100, false),
		adapter.Ranked("billing.overageStrategy", adapter.Permission, "ask", "never < ask < always"),
		adapter.Unordered("general.sessionRetention.*", adapter.Permission, nil).Saying("decides when your chat history is deleted"),
		adapter.Binding(`security.allowedExtensions agents.overrides.* agents.browser.allowedDomains agents.browser.disableUserInput
			experimental.* experimental.gemmaModelRouter.enabled admin`, adapter.Permission),
		adapter.Custom("context.fileFiltering.customIgnoreFilePaths", adapter.IsStrings, func(s *adapter.Scan, entry adapter.Entry) {
			if s.OfUser {
				return
			}
			s.Add(entry.File, entry.Item(adapter.Permission))
			for _, path := range entry.Value.Strings() {
				if file := s.Read(entry.File, resolve(s, path)); s.Usable(file) {
					s.IgnoreFiles([]adapter.File{file})
				}
			}
		}),
	}
}

func redirectKeys() []adapter.Key {
	const redaction = "security.environmentVariableRedaction."
	return []adapter.Key{
		adapter.Switch(redaction+"enabled", adapter.Redirect, false, true),
		adapter.Granting(redaction+"allowed", adapter.Redirect, adapter.Replace),
		adapter.Guarding(redaction+"blocked", adapter.Redirect, adapter.Replace),
		adapter.Switch("telemetry.enabled", adapter.Redirect, false, false),
		adapter.Switch("telemetry.logPrompts privacy.usageStatisticsEnabled", adapter.Redirect, true, false),
		adapter.Unordered(`telemetry.* advanced.bugCommand advanced.dnsResolutionOrder experimental.extensionRegistryURI
			experimental.gemmaModelRouter.classifier.* billing.vertexAi.* ide.enabled general.debugKeystrokeLogging
			general.logRagSnippets security.auth.selectedType security.auth.useExternal`, adapter.Redirect, nil),
		adapter.Ranked("security.auth.enforcedType", adapter.Redirect, "unset").Shaped(adapter.IsString),
		adapter.Additive("modelConfigs.*", adapter.Redirect, nil),
	}
}

func steeringKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Usually("context.fileName", adapter.Instructions, adapter.Either(adapter.IsString, adapter.IsStrings), "GEMINI.md"),
		adapter.Unordered("context.importFormat context.memoryBoundaryMarkers context.loadMemoryFromIncludeDirectories", adapter.Instructions, nil),
		adapter.Usually("skills.enabled", adapter.Instructions, adapter.IsBool, "true"),
		adapter.Granting("skills.disabled", adapter.Instructions, adapter.Union).Saying("can hide your own skills from the model"),
	}
}

func cosmeticKeys() []adapter.Key {
	var isNumbers adapter.Shape
	isNumbers = func(v *parse.Value) bool {
		return adapter.Either(adapter.IsNumber, adapter.IsBool, adapter.MapOf(isNumbers))(v)
	}
	return []adapter.Key{
		adapter.Cosmetic(`ui.* ui.footer.* ui.accessibility.* general.vimMode general.openEditorInNewWindow general.enableAutoUpdate
			general.enableAutoUpdateNotification general.disableAutoUpdate general.disableUpdateNag general.enableNotifications
			general.retryFetchErrors general.topicUpdateNarration general.previewFeatures general.plan.modelRouting ide.hasSeenNudge
			model.skipNextSpeakerCheck agents.browser.headless context.includeDirectoryTree context.fileFiltering.enableFileWatcher
			context.fileFiltering.enableRecursiveFileSearch context.fileFiltering.enableFuzzySearch
			context.fileFiltering.disableFuzzySearch tools.shell.enableInteractiveShell tools.shell.showColor
			tools.shell.enableShellOutputEfficiency tools.useRipgrep tools.disableLLMCorrection useWriteTodos
			advanced.autoConfigureMemory hooksConfig.notifications hooks.notifications`, adapter.IsBool),
		adapter.Cosmetic(`ui.theme ui.inlineThinkingMode ui.loadingPhrases ui.errorVerbosity output.format general.notificationMethod
			model.name agents.browser.visualModel tools.shell.backgroundCompletionBehavior`, adapter.IsString),
		adapter.Cosmetic(`ui.terminalBackgroundPollingInterval general.maxAttempts model.maxSessionTurns model.requestTimeoutMs
			model.compressionThreshold context.discoveryMaxDirs tools.shell.inactivityTimeout tools.truncateToolOutputThreshold`, adapter.IsNumber),
		adapter.Cosmetic("ui.footer.items ui.customWittyPhrases extensions.workspacesWithMigrationNudge", adapter.IsStrings),
		adapter.Cosmetic("ui.customThemes", adapter.IsObject),
		adapter.Cosmetic("contextManagement model.summarizeToolOutput", adapter.MapOf(isNumbers)),
	}
}

// flatKeys are from earlier settings formats. Today's Gemini ignores them, but many files still have them.
func flatKeys() []adapter.Key {
	return []adapter.Key{
		adapter.Cosmetic("theme", adapter.IsString),
		adapter.Cosmetic("vimMode hideTips hideBanner hideWindowTitle showMemoryUsage", adapter.IsBool),
		adapter.Usually("contextFileName", adapter.Instructions, adapter.Either(adapter.IsString, adapter.IsStrings), "GEMINI.md"),
		adapter.Switch("autoAccept tools.autoAccept", adapter.Permission, false, false),
		adapter.Switch("tools.enableMessageBusIntegration", adapter.Permission, true, true),
		adapter.Additive(`allowedTools coreTools excludeTools allowMCPServers excludeMCPServers includeDirectories fileFiltering
			checkpointing sandbox tools\.allowed tools\.core tools\.exclude`, adapter.Permission, nil),
		adapter.Additive("selectedAuthType usageStatisticsEnabled bugCommand", adapter.Redirect, nil),
		adapter.Custom("toolDiscoveryCommand toolCallCommand mcpServerCommand preferredEditor", adapter.IsString, (*adapter.Scan).Command),
	}
}

// mergeHooks makes the user's hooks a guard, so that an approval to switch hooks off ends when it takes a new one.
func mergeHooks(merged adapter.Settings, user, project []adapter.Item) {
	both := slices.Concat(user, project)
	var disabled, names []string
	for _, item := range adapter.Select(both, settingsName, "hooksConfig.disabled") {
		disabled = append(disabled, item.Value.Strings()...)
	}
	off := adapter.Last(adapter.Select(both, settingsName, "hooksConfig.enabled")).IsFalse()
	for _, item := range user {
		if item.Table != adapter.HooksTable || off {
			continue
		}
		handler := item.Value
		if handler.Get("when") != nil {
			handler = handler.Get("handler")
		}
		if !slices.Contains(disabled, handler.Get("name").Str()) && !slices.Contains(disabled, handler.Get("command").Str()) {
			names = append(names, adapter.HookName(item))
		}
	}
	merged.Set("your hooks", policy.Guards{Members: names}, adapter.Select(project, settingsName, "hooksConfig.*")...)
}
