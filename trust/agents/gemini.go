package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const geminiHome = "${GEMINI_CLI_HOME:-~}/.gemini"

var gemini = Manifest{
	Name:     "gemini",
	Commands: []string{"gemini"},
	Packages: []string{"@google/gemini-cli"},
	Variables: []string{
		"GEMINI_CLI_HOME", "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
		"GEMINI_CLI_TRUSTED_FOLDERS_PATH",
	},
	Arguments: Arguments{
		Subcommands: []string{
			"mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models",
		},
		Folders:  []string{"--include-directories"},
		Configs:  []string{"--policy", "--admin-policy"},
		Checkout: []string{"-w", "--worktree"},
		Server:   []string{"--acp", "--experimental-acp"},
	},
	Seal: Seal{
		Folders: []string{".gemini", ".agents"},
		Reserve: []string{
			geminiHome + "/settings.json", geminiHome + "/policies/", geminiHome + "/commands/",
			geminiHome + "/agents/", geminiHome + "/skills/", geminiHome + "/extensions/",
		},
		ReadOnly: []string{geminiHome + "/.env", geminiHome + "/GEMINI.md"},
	},
	Internal: agentinfo.Facts{
		Reader:      "gemini",
		Traced:      "0.72.0",
		ConfigNames: []string{"settings.json"},
		Launch: agentinfo.Launch{
			Settings: []agentinfo.SettingFlag{
				{Names: []string{"--approval-mode"}, Key: "general.defaultApprovalMode"},
				{Names: []string{"-y", "--yolo"}, Key: "general.defaultApprovalMode", Value: "yolo"},
				{Names: []string{"--allowed-tools"}, Key: "tools.allowed", Many: true},
				{Names: []string{"--no-sandbox"}, Key: "tools.sandbox", Value: "false"},
				{Names: []string{"--include-directories"}, Key: "context.includeDirectories", Many: true},
				{Names: []string{"-m", "--model"}, Key: "model.name"},
			},
		},
		Hook: agentinfo.Hook{
			Protocol: "gemini", ShowsMessages: true,
			LooksLikeSuccess: "when the hook blocks `gemini -p`, it exits 0; in scripts, use `trust run -- gemini -p`",
		},
		Install: agentinfo.Install{
			Writer: "gemini",
			Place:  geminiHome,
			File:   "settings.json",

			ManagedHooks: "gemini-cli/settings.json",

			Events: []string{"SessionStart", "BeforeAgent", "BeforeTool"},
			Gaps: []string{
				"started without the shim, it runs project commands and servers before the hook",
				projectSwitchesHookOff,
			},
		},
		Extensions: agentinfo.Extensions{
			Plugins: []string{geminiHome + "/extensions/*"},
			Skills:  []string{geminiHome + "/skills", "${GEMINI_CLI_HOME:-~}/.agents/skills"},
			Editing: []string{"mcp add", "mcp remove", "extensions install", "extensions uninstall", "skills uninstall"},
		},
	},
}
