package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const codewhaleHome = "${CODEWHALE_HOME:-~/.codewhale}"

var codewhale = Manifest{
	Name:     "codewhale",
	Commands: []string{"codewhale", "codew"},
	Packages: []string{"codewhale"},
	Variables: []string{
		"CODEWHALE_HOME", "CODEWHALE_CONFIG_PATH", "DEEPSEEK_CONFIG_PATH", "DEEPSEEK_MCP_CONFIG",
	},
	// It reads .env from the current folder whatever its workspace, so it has no MovesIn.
	Arguments: Arguments{
		Subcommands: []string{"exec", "mcp", "serve", "app-server"},
		Folder:      []string{"--workspace", "-w", "-C"},
		UserConfig:  []string{"--config"},
		Server:      []string{"serve", "app-server"},
	},
	Seal: Seal{
		Folders: []string{".codewhale", ".deepseek", ".agents"},
		ReadOnly: []string{
			codewhaleHome + "/config.toml", codewhaleHome + "/settings.toml", codewhaleHome + "/permissions.toml",
			codewhaleHome + "/mcp.json", codewhaleHome + "/plugins", codewhaleHome + "/skills",
			codewhaleHome + "/commands", codewhaleHome + "/agents",
			"~/.deepseek/config.toml", "~/.deepseek/settings.toml", "~/.deepseek/permissions.toml",
			"~/.deepseek/mcp.json", "~/.deepseek/plugins", "~/.deepseek/skills", "~/.deepseek/commands",
			"~/.deepseek/agents",
		},
	},
	Internal: agentinfo.Facts{
		Reader:      "codewhale",
		ConfigNames: []string{"config.toml"},
		Launch:      agentinfo.Launch{VersionFlag: "-V"},
		Hook:        agentinfo.Hook{Protocol: "codewhale"},
		Install: agentinfo.Install{
			Writer:     "codewhale",
			Place:      "${CODEWHALE_CONFIG_PATH:-${DEEPSEEK_CONFIG_PATH:-" + codewhaleHome + "/config.toml}}",
			OlderPlace: "~/.deepseek/config.toml",
			Gaps:       []string{"`codewhale exec`, the app server and fleet workers call no hooks"},
		},
		Extensions: agentinfo.Extensions{
			Plugins: []string{codewhaleHome + "/plugins/*", "~/.deepseek/plugins/*"},
			Skills:  []string{codewhaleHome + "/skills", "~/.deepseek/skills", "~/.agents/skills"},
		},
	},
}
