package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const claudeHome = "${CLAUDE_CONFIG_DIR:-~/.claude}"

const claudePlugins = "${CLAUDE_CODE_PLUGIN_CACHE_DIR:-" + claudeHome + "/plugins}"

var claude = Manifest{
	Name:     "claude",
	Commands: []string{"claude"},
	Packages: []string{"@anthropic-ai/claude-code"},
	Variables: []string{
		"CLAUDE_CONFIG_DIR", "ANTHROPIC_CONFIG_DIR", "CLAUDE_CODE_MANAGED_SETTINGS_PATH",
		"CLAUDE_CODE_PLUGIN_DIRS", "CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_CODE_PLUGIN_SEED_DIR", "CLAUDE_ENV_FILE",
	},
	Arguments: Arguments{
		Subcommands: []string{
			"accept-program", "agents", "attach", "auth", "auto-mode", "doctor", "gateway", "import", "install",
			"logs", "mcp", "plugin", "plugins", "purge", "remote-control", "respawn", "rm", "setup-token", "stop",
			"kill", "ultrareview", "update", "upgrade",
		},
		Switches:  []string{"-p", "--print", "-c", "--continue", "--verbose", "--dangerously-skip-permissions"},
		Values:    []string{"--model", "--permission-mode", "--output-format", "--input-format"},
		Folders:   []string{"--add-dir"},
		Config:    []string{"--settings", "--agents", "--plugin-dir"},
		Configs:   []string{"--mcp-config"},
		Checkout:  []string{"-w", "--worktree", "--teleport"},
		Elsewhere: []string{"--bg", "--background", "--desktop", "agents", "attach", "respawn"},
	},
	Restrict: Restrict{
		Args: []string{"--setting-sources=user"},
		Ignores: []string{
			".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/settings.json",
			".claude/settings.local.json", ".claude/rules/", ".claude/skills/", ".claude/commands/",
			".claude/agents/",
		},
	},
	Seal: Seal{
		Folders: []string{".claude"},
		Reserve: []string{
			claudeHome + "/settings.json", claudeHome + "/skills/", claudeHome + "/commands/",
			claudeHome + "/agents/",
		},
		ReadOnly: []string{
			claudeHome + "/CLAUDE.md", claudeHome + "/rules", claudeHome + "/output-styles", claudeHome + "/hooks",
			claudeHome + "/plugins",
		},
	},
	Internal: agentinfo.Facts{
		Reader:      "claude",
		Traced:      "2.1.358",
		ConfigNames: []string{"settings.json"},
		Launch: agentinfo.Launch{
			Settings: []agentinfo.SettingFlag{
				{Names: []string{"--permission-mode"}, Key: "permissions.defaultMode"},
				{Names: []string{"--dangerously-skip-permissions", "--allow-dangerously-skip-permissions"}, Key: "permissions.defaultMode", Value: "bypassPermissions"},
				{Names: []string{"--allowed-tools"}, Key: "permissions.allow", Many: true},
				{Names: []string{"--add-dir"}, Key: "permissions.additionalDirectories", Many: true},
				{Names: []string{"--model", "--fallback-model"}, Key: "model"},
				{Names: []string{"--settings"}, Form: agentinfo.Document},
				{Names: []string{"--mcp-config"}, Form: agentinfo.Document, Many: true},
			},
			Anywhere: []string{
				"auth status", "auth status --json", "auth status --text", "auth login", "auth logout", "setup-token",
				"update", "upgrade",
			},
			InPlace:       []string{"mcp remove *", "mcp remove * -s *", "mcp remove * --scope *", "mcp remove -s * *", "mcp remove --scope * *"},
			WorktreeFlags: []string{"-w", "--worktree"},
		},
		Pins: agentinfo.Pins{Wrap: agentinfo.Wrap{
			Form: agentinfo.ShellPrefix, Flag: "--settings", Variable: "CLAUDE_CODE_SHELL_PREFIX", Files: []string{".json"},
		}},
		Hook: agentinfo.Hook{
			Protocol: "claude", ShowsMessages: true, StartVariable: "CLAUDE_PROJECT_DIR",
			LooksLikeSuccess: "when the hook blocks `claude -p`, it exits 0; in scripts, use `trust run -- claude -p`",
		},
		Install: agentinfo.Install{
			Writer: "claude",
			Place:  claudeHome,
			File:   "settings.json",

			ManagedHooks:   "claude-code/managed-settings.d/trustgate-hooks.json",
			ManagedServers: "claude-code/managed-settings.d/trustgate.json",

			Events: []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "ConfigChange"},
			Gaps: []string{
				"the editor extensions, the desktop app and the SDK start project hooks and servers before ours",
				projectSwitchesHookOff,
			},
		},
		Extensions: agentinfo.Extensions{
			Record:       agentinfo.ClaudeRecord,
			RecordIn:     claudePlugins,
			Marketplaces: []agentinfo.Section{{File: claudePlugins + "/known_marketplaces.json"}},
			Skills:       []string{claudeHome + "/skills"},
			Editing: []string{
				"mcp add", "mcp add-json", "mcp remove", "plugin install", "plugin uninstall", "plugin update",
				"plugin marketplace",
			},
		},
	},
}
