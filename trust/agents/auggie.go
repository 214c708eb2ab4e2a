package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

var auggie = Manifest{
	Name:     "auggie",
	Commands: []string{"auggie"},
	Packages: []string{"@augmentcode/auggie"},
	Config: []Config{
		{Path: ".augment/settings.json", Format: "jsonc", Keys: auggieKeys},
		{Path: ".augment/settings.local.json", Format: "jsonc", Keys: auggieKeys},
	},
	Files: []Files{
		{Globs: []string{"**/.augment", "**/.agents"}, ReadAs: "folder"},
		{Globs: []string{"**/AGENTS.md", "CLAUDE.md"}, Kind: "instructions", Imports: true},
		{Globs: []string{".augment-guidelines", ".claude/agents/**/*.md", ".claude/commands/**/*.md"}, Kind: "instructions"},
		{Globs: []string{".claude/skills/**/SKILL.md"}, ReadAs: "skill"},
		{Globs: []string{".augmentignore"}, ReadAs: "ignore"},
	},
	Arguments: Arguments{
		Subcommands: []string{
			"login", "logout", "token", "session", "model", "account", "context", "upgrade", "command", "mcp",
			"tools",
		},
		Switches: []string{"-p", "--print", "-q", "--quiet", "-a", "--ask", "-c", "--continue"},
		Values:   []string{"-i", "--instruction", "-m", "--model", "--output-format", "--permission"},
		Folder:   []string{"-w", "--workspace-root"},
		Folders:  []string{"--add-workspace"},
		Config: []string{
			"--mcp-config", "--plugin-dir", "--rules", "--startup-script-file", "--augment-cache-dir",
		},
		Server: []string{"--acp", "--mcp"},
	},
	Seal: Seal{
		Folders: []string{".augment", ".agents"},
		Reserve: []string{
			"~/.augment/commands/", "~/.augment/rules/", "~/.augment/skills/", "~/.augment/agents/",
		},
		ReadOnly: []string{"~/.augment/settings.json", "~/.augment/plugins"},
	},
	Internal: agentinfo.Facts{
		CoveredBy: "other",
		Install:   agentinfo.Install{Gaps: []string{onlyTheShim}},
		Extensions: agentinfo.Extensions{
			Servers: []agentinfo.Section{{File: "~/.augment/settings.json", Key: "mcpServers"}},
			Skills:  []string{"~/.augment/skills", "~/.claude/skills", "~/.agents/skills"},
			Code:    []string{"~/.augment/plugins/marketplaces/*"},
		},
	},
}

var auggieKeys = []Key{
	{Paths: []string{"toolPermissions", "removedTools"}, Kind: "permission"},
	{Paths: []string{"startupScript"}, Kind: "code"},
	{Paths: []string{"theme"}, Kind: "inert", Type: "string"},
}
