package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const copilotHome = "${COPILOT_HOME:-~/.copilot}"

var copilot = Manifest{
	Name:     "copilot",
	Commands: []string{"copilot"},
	Packages: []string{"@github/copilot"},
	Variables: []string{
		"COPILOT_HOME", "COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "COPILOT_SKILLS_DIRS", "COPILOT_CACHE_HOME",
		"COPILOT_PKG_CACHE_HOME", "COPILOT_CLI_DIST_DIR",
	},
	Arguments: Arguments{
		Subcommands: []string{"mcp", "plugin", "help"},
		Folder:      []string{"-C"},
		Folders:     []string{"--add-dir"},
		Config:      []string{"--additional-mcp-config", "--plugin-dir", "--config-dir"},
		Checkout:    []string{"-w", "--worktree"},
		Server:      []string{"--acp"},
	},
	Seal: Seal{
		Folders: []string{".agents"},
		ReadOnly: []string{
			copilotHome + "/settings.json", copilotHome + "/mcp-config.json",
			copilotHome + "/permissions-config.json", copilotHome + "/hooks", copilotHome + "/extensions",
		},
	},
	Internal: agentinfo.Facts{
		Reader:      "copilot",
		Traced:      "1.0.102",
		ConfigNames: []string{"settings.json"},
		Launch: agentinfo.Launch{
			Settings: []agentinfo.SettingFlag{
				{Names: []string{"--model"}, Key: "model"},
				{Names: []string{"--additional-mcp-config"}, Form: agentinfo.Document},
			},
		},
		Hook: agentinfo.Hook{Protocol: "copilot"},
		Install: agentinfo.Install{
			Writer: "copilot",
			Place:  copilotHome,
			File:   "hooks/trust.json",

			ManagedHooks:   "github-copilot/policy.d/trustgate.json",
			ManagedServers: "github-copilot/managed-settings.json",

			// Both the command line and VS Code know these names.
			Events: []string{"SessionStart", "UserPromptSubmit", "PreToolUse"},
			Editor: "code",
			Gaps:   []string{"VS Code starts project servers and tasks before the hook", projectSwitchesHookOff},
		},
		Extensions: agentinfo.Extensions{
			Record:       agentinfo.CopilotRecord,
			RecordIn:     copilotHome,
			Marketplaces: []agentinfo.Section{{File: copilotHome + "/settings.json", Key: "extraKnownMarketplaces"}},
			Plugins:      []string{copilotHome + "/installed-plugins/*/*"},
			Skills:       []string{copilotHome + "/skills", "~/.agents/skills", "~/.claude/skills"},
			Code:         []string{copilotHome + "/extensions/*"},
			Editing:      []string{"mcp add", "mcp remove", "plugin install", "plugin uninstall", "plugin marketplace"},
		},
	},
}
