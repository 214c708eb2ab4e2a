package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const ampHome = "${XDG_CONFIG_HOME}/amp"

var amp = Manifest{
	Name:      "amp",
	Commands:  []string{"amp"},
	Packages:  []string{"@ampcode/cli", "@sourcegraph/amp"},
	Variables: []string{"AMP_SETTINGS_FILE"},
	Config: []Config{
		{Path: ".amp/settings.json", Format: "jsonc", Keys: ampKeys},
		{Path: ".amp/settings.jsonc", Format: "jsonc", Keys: ampKeys},
	},
	Files: []Files{
		{Globs: []string{"**/.amp", "**/.agents"}, ReadAs: "folder"},
		{Globs: []string{"**/AGENTS.md", "AGENT.md", "CLAUDE.md"}, Kind: "instructions", Imports: true},
		{Globs: []string{".claude/skills/**/SKILL.md"}, ReadAs: "skill"},
	},
	Arguments: Arguments{
		Subcommands: []string{
			"version", "login", "logout", "last", "threads", "tools", "plugins", "skill", "permissions", "mcp",
			"config", "usage", "update", "runner",
		},
		Values: []string{
			"-m", "--mode", "--log-level", "--log-file", "--visibility", "--title", "-l", "--label",
		},
		Folders:    []string{"--runner-dir"},
		Config:     []string{"--mcp-config"},
		UserConfig: []string{"--settings-file"},
		Server:     []string{"--no-tui"},
		Elsewhere:  []string{"--executor", "--orb-execute"},
	},
	Seal: Seal{
		Folders:  []string{".amp", ".agents"},
		Reserve:  []string{ampHome + "/plugins/", "~/.agents/skills/", "${XDG_CONFIG_HOME}/agents/skills/"},
		ReadOnly: []string{ampHome + "/settings.json", ampHome + "/settings.jsonc", ampHome + "/skills", "${AMP_SETTINGS_FILE}"},
	},
	Internal: agentinfo.Facts{
		CoveredBy:      "other",
		ConfigNames:    []string{"settings.json"},
		EditorSettings: []string{"amp"},
		Install:        agentinfo.Install{Gaps: []string{onlyTheShim}},
		Extensions: agentinfo.Extensions{
			Servers: []agentinfo.Section{{File: "${AMP_SETTINGS_FILE:-" + ampHome + "/settings.json}", Key: "amp.mcpServers"}},
			Skills:  []string{ampHome + "/skills", "${XDG_CONFIG_HOME}/agents/skills", "~/.agents/skills", "~/.claude/skills"},
			Code:    []string{ampHome + "/plugins/*"},
		},
	},
}

// How a workspace's permissions combine with the user's is not known, so none is compared.
var ampKeys = []Key{
	{Kind: "permission", Paths: []string{
		`amp\.permissions`, `amp\.dangerouslyAllowAll`, `amp\.guardedFiles\.allowlist`, `amp\.tools\.disable`,
		`amp\.tools\.enable`,
	}},
	{Paths: []string{`amp\.url`, `amp\.proxy`, `amp\.defaultVisibility`}, Kind: "redirect"},
	{Kind: "inert", Type: "boolean", Paths: []string{
		`amp\.showCosts`, `amp\.notifications\.enabled`, `amp\.notifications\.system\.enabled`,
		`amp\.terminal\.animation`, `amp\.terminal\.detailsExpandedByDefault`,
		`amp\.git\.commit\.coauthor\.enabled`,
	}},
}
