package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

var cursor = Manifest{
	Name:      "cursor",
	Commands:  []string{"cursor-agent", "agent"},
	Variables: []string{"CURSOR_CONFIG_DIR"},
	Arguments: Arguments{
		Subcommands: []string{"mcp", "plugin", "acp"},
		Folder:      []string{"--workspace"},
		Folders:     []string{"--add-dir"},
		Config:      []string{"--plugin-dir"},
		Checkout:    []string{"-w", "--worktree"},
		Server:      []string{"acp"},
	},
	Seal: Seal{
		Folders: []string{".cursor", ".agents"},
		ReadOnly: []string{
			"~/.cursor/hooks.json", "~/.cursor/mcp.json", "~/.cursor/permissions.json", "~/.cursor/sandbox.json",
		},
	},
	Internal: agentinfo.Facts{
		Reader:      "cursor",
		ConfigNames: []string{"cli-config.json"},
		Hook:        agentinfo.Hook{Protocol: "cursor"},
		Install: agentinfo.Install{
			Writer:        "cursor",
			Place:         "~/.cursor",
			File:          "hooks.json",
			Events:        []string{"beforeSubmitPrompt", "preToolUse"},
			SharedCommand: "agent",
			Gaps: []string{
				"the editor runs project hooks and tasks before ours",
				"a project hook's allow may outrank our block",
			},
		},
		Extensions: agentinfo.Extensions{
			// It also takes the plugins that Claude Code has installed.
			Record:        agentinfo.ClaudeRecord,
			RecordIn:      claudePlugins,
			Marketplaces:  []agentinfo.Section{{File: claudePlugins + "/known_marketplaces.json"}},
			Plugins:       []string{"~/.cursor/plugins/local/*", "~/.cursor/plugins/cache/*/*/{version}"},
			Skills:        []string{"~/.cursor/skills", "~/.agents/skills", "~/.claude/skills", "~/.codex/skills"},
			BundledSkills: ".system",
		},
	},
}
