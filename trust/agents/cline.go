package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const clineHome = "${CLINE_DIR:-~/.cline}"

var cline = Manifest{
	Name:     "cline",
	Commands: []string{"cline"},
	Packages: []string{"cline"},
	Variables: []string{
		"CLINE_DIR", "CLINE_DATA_DIR", "CLINE_HOOKS_DIR", "CLINE_MCP_SETTINGS_PATH", "CLINE_GLOBAL_SETTINGS_PATH",
		"CLINE_PROVIDER_SETTINGS_PATH",
	},
	// By default it hands its work to a shared hub, if one is running.
	Env: []string{"CLINE_SESSION_BACKEND_MODE=local"},
	Files: []Files{
		{Globs: []string{"**/.cline", "**/.clinerules", "**/.agents"}, ReadAs: "folder"},
		{Globs: []string{"**/AGENTS.md"}, Kind: "instructions", Imports: true},
		{Globs: []string{".clinerules", ".cursorrules", ".windsurfrules", ".cursor/rules/**"}, Kind: "instructions"},
		{Globs: []string{".claude/skills/**/SKILL.md"}, ReadAs: "skill"},
		{Globs: []string{".clineignore"}, ReadAs: "ignore"},
	},
	Arguments: Arguments{
		Subcommands: []string{
			"auth", "config", "plugin", "skill", "connect", "mcp", "doctor", "history", "hook", "schedule", "hub",
			"update", "version", "kanban",
		},
		Switches: []string{"-p", "--plan", "-y", "--yolo", "--json", "-i", "--tui", "-v", "--verbose"},
		Values: []string{
			"-P", "--provider", "-k", "--key", "-m", "--model", "-s", "--system", "-t", "--timeout", "--id",
			"--auto-approve",
		},
		Folder:    []string{"-c", "--cwd"},
		Config:    []string{"--config", "--data-dir", "--hooks-dir"},
		Checkout:  []string{"--worktree"},
		Server:    []string{"--acp", "--kanban", "kanban", "hub", "connect"},
		Elsewhere: []string{"-z", "--zen", "schedule"},
	},
	Seal: Seal{
		Folders: []string{".cline", ".clinerules", ".agents"},
		Reserve: []string{
			clineHome + "/hooks/", clineHome + "/plugins/", clineHome + "/skills/", clineHome + "/rules/",
		},
		ReadOnly: []string{clineHome + "/data/settings/cline_mcp_settings.json", "~/Documents/Cline"},
	},
	Internal: agentinfo.Facts{
		CoveredBy:      "other",
		EditorSettings: []string{"cline"},
		Launch:         agentinfo.Launch{VersionFlag: "-V"},
		Install:        agentinfo.Install{Gaps: []string{onlyTheShim}},
		Extensions: agentinfo.Extensions{
			Servers: []agentinfo.Section{
				{File: "${CLINE_MCP_SETTINGS_PATH:-" + clineHome + "/data/settings/cline_mcp_settings.json}", Key: "mcpServers"},
			},
			Skills: []string{clineHome + "/skills", "~/.agents/skills"},
			Code:   []string{clineHome + "/plugins/*"},
		},
	},
}
