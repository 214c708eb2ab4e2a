package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const qwenHome = "${QWEN_HOME:-~/.qwen}"

var qwen = Manifest{
	Name:     "qwen",
	Commands: []string{"qwen"},
	Packages: []string{"@qwen-code/qwen-code"},
	Variables: []string{
		"QWEN_HOME", "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH",
		"QWEN_CODE_TRUSTED_FOLDERS_PATH", "QWEN_CODE_MCP_APPROVALS_PATH",
	},
	Config: []Config{{Path: ".qwen/settings.json", Format: "jsonc", User: qwenHome + "/settings.json", Keys: qwenKeys}},
	Files: []Files{
		{Globs: []string{"**/.qwen", "**/.agents"}, ReadAs: "folder"},
		{Globs: []string{"**/QWEN.md", "**/AGENTS.md"}, Kind: "instructions", Imports: true},
		{Globs: []string{".mcp.json"}, ReadAs: "mcp"},
		{Globs: []string{".qwenignore"}, ReadAs: "ignore"},
		{Globs: []string{".env"}, ReadAs: "dotenv"},
	},
	Arguments: Arguments{
		Subcommands: []string{
			"auth", "board", "channel", "extensions", "hooks", "mcp", "review", "sandbox", "serve", "sessions",
			"update",
		},
		Switches: []string{"-d", "--debug", "-y", "--yolo", "-c", "--continue"},
		Values: []string{
			"-p", "--prompt", "-i", "--prompt-interactive", "-m", "--model", "-o", "--output-format",
			"--approval-mode", "--auth-type",
		},
		Folders:  []string{"--include-directories", "--add-dir"},
		Config:   []string{"--mcp-config"},
		Checkout: []string{"--worktree"},
		Server:   []string{"serve", "--acp", "--experimental-acp"},
	},
	Seal: Seal{
		Folders: []string{".qwen", ".agents"},
		Reserve: []string{
			qwenHome + "/commands/", qwenHome + "/agents/", qwenHome + "/skills/",
		},
		ReadOnly: []string{
			qwenHome + "/settings.json", qwenHome + "/extensions", qwenHome + "/.env", qwenHome + "/QWEN.md",
		},
	},
	Internal: agentinfo.Facts{
		CoveredBy:   "other",
		ConfigNames: []string{"settings.json"},
		Launch: agentinfo.Launch{
			Settings: []agentinfo.SettingFlag{
				{Names: []string{"--approval-mode"}, Key: "tools.approvalMode"},
				{Names: []string{"-y", "--yolo"}, Key: "tools.approvalMode", Value: "yolo"},
				{Names: []string{"--allowed-tools"}, Key: "tools.allowed", Many: true},
			},
		},
		EditorSettings: []string{"qwen-code"},
		Settings: agentinfo.Settings{
			Defaults:   "${QWEN_CODE_SYSTEM_DEFAULTS_PATH:-/etc/qwen-code/system-defaults.json}",
			VersionKey: "$version",
			Versions:   []string{"1", "2", "3", "4"},
			Renamed:    qwenRenamed,
		},
		Install: agentinfo.Install{Gaps: []string{onlyTheShim}},
		Extensions: agentinfo.Extensions{
			Servers: []agentinfo.Section{{File: qwenHome + "/settings.json", Key: "mcpServers"}},
			Plugins: []string{qwenHome + "/extensions/*"},
			Skills:  []string{qwenHome + "/skills", "~/.agents/skills"},
		},
	},
}

var qwenKeys = []Key{
	// auto-edit is in no order with auto: it asks for every command, and for no edit.
	{Paths: []string{"tools.approvalMode"}, Kind: "permission", Type: "string",
		Order: []string{"plan", "default", "auto", "yolo"}, Default: "auto"},
	{Paths: []string{
		"permissions.deny", "permissions.ask", "tools.exclude", "tools.disabled", "mcp.excluded",
	},
		Kind: "permission", Set: "guards"},
	{Paths: []string{"permissions.allow", "context.includeDirectories"}, Kind: "permission", Set: "grants"},
	{Paths: []string{"tools.allowed"}, Kind: "permission", Set: "grants", Replace: true},
	{Paths: []string{"tools.autoAccept"}, Kind: "permission", Type: "boolean",
		Order: []string{"false", "true"}, Default: "false"},
	{Paths: []string{"context.fileFiltering.respectGitIgnore", "context.fileFiltering.respectQwenIgnore"},
		Kind: "permission", Type: "boolean", Order: []string{"true", "false"}, Default: "true"},
	{Paths: []string{"privacy.usageStatisticsEnabled"}, Kind: "redirect", Type: "boolean",
		Order: []string{"false", "true"}, Default: "true"},
	{Kind: "permission", Paths: []string{
		"tools.core", "tools.sandbox", "mcp.allowed", "permissions.autoMode", "security.folderTrust",
		"security.auth",
		"disableAllHooks",
	}},
	{Paths: []string{"model.name", "model.baseUrl", "modelProviders", "telemetry"}, Kind: "redirect"},
	{Paths: []string{"ui.theme"}, Kind: "inert", Type: "string"},
	{Kind: "inert", Type: "boolean", Paths: []string{
		"general.vimMode", "general.enableAutoUpdate", "general.disableAutoUpdate", "general.disableUpdateNag",
		"general.terminalBell", "general.showSessionRecap", "ui.hideTips", "ui.hideBanner", "ui.hideWindowTitle",
		"ui.showStatusInTitle", "ui.showLineNumbers", "ui.showCitations", "ui.compactMode",
		"ui.enableWelcomeBack", "ui.enableUserFeedback", "ui.accessibility.screenReader",
		"ui.accessibility.enableLoadingPhrases", "ui.accessibility.disableLoadingPhrases",
		"context.fileFiltering.enableRecursiveFileSearch", "context.fileFiltering.enableFuzzySearch",
		"context.fileFiltering.disableFuzzySearch", "model.generationConfig.enableCacheControl",
		"model.generationConfig.disableCacheControl", "tools.shell.showColor", "general.gitCoAuthor",
		"general.gitCoAuthor.commit", "general.gitCoAuthor.pr",
	}},
}

var qwenRenamed = [][2]string{
	{"accessibility", "ui.accessibility"}, {"allowMCPServers", "mcp.allowed"}, {"allowedTools", "tools.allowed"},
	{"approvalMode", "tools.approvalMode"}, {"autoAccept", "tools.autoAccept"},
	{"autoConfigureMaxOldSpaceSize", "advanced.autoConfigureMemory"}, {"bugCommand", "advanced.bugCommand"},
	{"chatCompression", "model.chatCompression"}, {"checkpointing", "general.checkpointing"},
	{"contentGenerator", "model.generationConfig"}, {"contextFileName", "context.fileName"},
	{"coreTools", "tools.core"}, {"customThemes", "ui.customThemes"},
	{"customWittyPhrases", "ui.customWittyPhrases"}, {"debugKeystrokeLogging", "general.debugKeystrokeLogging"},
	{"disableAutoUpdate", "general.disableAutoUpdate"},
	{"disableCacheControl", "model.generationConfig.disableCacheControl"},
	{"disableFuzzySearch", "context.fileFiltering.disableFuzzySearch"},
	{"disableLoadingPhrases", "ui.accessibility.disableLoadingPhrases"},
	{"disableUpdateNag", "general.disableUpdateNag"}, {"dnsResolutionOrder", "advanced.dnsResolutionOrder"},
	{"enableOpenAILogging", "model.enableOpenAILogging"}, {"enableWelcomeBack", "ui.enableWelcomeBack"},
	{"enforcedAuthType", "security.auth.enforcedType"}, {"excludeMCPServers", "mcp.excluded"},
	{"excludeTools", "tools.exclude"}, {"excludedProjectEnvVars", "advanced.excludedEnvVars"},
	{"fileFiltering", "context.fileFiltering"}, {"folderTrust", "security.folderTrust.enabled"},
	{"folderTrustFeature", "security.folderTrust.featureEnabled"},
	{"hasSeenIdeIntegrationNudge", "ide.hasSeenNudge"}, {"hideTips", "ui.hideTips"},
	{"hideWindowTitle", "ui.hideWindowTitle"}, {"ideMode", "ide.enabled"},
	{"includeDirectories", "context.includeDirectories"},
	{"loadMemoryFromIncludeDirectories", "context.loadFromIncludeDirectories"},
	{"maxSessionTurns", "model.maxSessionTurns"}, {"mcpServerCommand", "mcp.serverCommand"},
	{"memoryImportFormat", "context.importFormat"}, {"model", "model.name"},
	{"preferredEditor", "general.preferredEditor"}, {"sandbox", "tools.sandbox"},
	{"selectedAuthType", "security.auth.selectedType"}, {"sessionTokenLimit", "model.sessionTokenLimit"},
	{"shellPager", "tools.shell.pager"}, {"shellShowColor", "tools.shell.showColor"},
	{"shouldUseNodePtyShell", "tools.shell.enableInteractiveShell"}, {"showCitations", "ui.showCitations"},
	{"showLineNumbers", "ui.showLineNumbers"}, {"showStatusInTitle", "ui.showStatusInTitle"},
	{"skipLoopDetection", "model.skipLoopDetection"}, {"skipNextSpeakerCheck", "model.skipNextSpeakerCheck"},
	{"skipStartupContext", "model.skipStartupContext"}, {"tavilyApiKey", "advanced.tavilyApiKey"},
	{"theme", "ui.theme"}, {"toolCallCommand", "tools.callCommand"},
	{"toolDiscoveryCommand", "tools.discoveryCommand"},
	{"usageStatisticsEnabled", "privacy.usageStatisticsEnabled"}, {"useExternalAuth", "security.auth.useExternal"},
	{"useRipgrep", "tools.useRipgrep"}, {"vimMode", "general.vimMode"},
}
