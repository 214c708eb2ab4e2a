package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const openCodeHome, kiloHome = "${XDG_CONFIG_HOME}/opencode", "${XDG_CONFIG_HOME}/kilo"

var openCode = Manifest{
	Name:     "opencode",
	Commands: []string{"opencode"},
	Packages: []string{"opencode-ai"},
	Variables: []string{
		"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_TUI_CONFIG", "OPENCODE_MODELS_PATH",
		"OPENCODE_GIT_BASH_PATH", "OPENCODE_TEST_HOME", "OPENCODE_TEST_MANAGED_CONFIG_DIR",
	},
	Arguments: Arguments{
		Subcommands: []string{
			"completion", "acp", "mcp", "attach", "run", "debug", "providers", "auth", "agent", "upgrade",
			"uninstall", "serve", "web", "models", "stats", "export", "import", "github", "pr", "session", "plugin",
			"plug", "db", "generate", "console", "help",
		},
		Switches:         openCodeSwitches,
		Values:           openCodeValues,
		Folder:           []string{"--dir", "--cwd", "--project"},
		PositionalFolder: true,
		MovesIn:          []string{"", "run"},
		Checkout:         []string{"pr"},
		Server:           []string{"serve", "web", "acp"},
		Elsewhere:        []string{"attach", "--attach"},
	},
	Seal: Seal{
		Folders: []string{".opencode", ".agents"},
		Reserve: []string{
			"~/.opencode/", "~/.claude/skills/", "~/.agents/skills/", "${XDG_CONFIG_HOME}/opencode/",
		},
		ReadOnly: []string{"${OPENCODE_CONFIG}", "${OPENCODE_CONFIG_DIR}", "${OPENCODE_TUI_CONFIG}"},
	},
	Internal: agentinfo.Facts{
		Reader:      "opencode",
		Traced:      "1.19.5",
		ConfigNames: []string{"opencode.json", "opencode.jsonc"},
		Launch: agentinfo.Launch{
			NoCheckout: []string{"link", "unlink", "status"}, NeedsGitignore: true, Anywhere: openCodeAnywhere,
			Settings: []agentinfo.SettingFlag{{Names: []string{"-m", "--model"}, Key: "model"}},
		},
		Pins: agentinfo.Pins{Plugins: true, Wrap: agentinfo.Wrap{
			Form: agentinfo.ConfigVariable, Variable: "OPENCODE_CONFIG_CONTENT", Key: "mcp",
			Files: []string{".json", ".jsonc"}, Tokens: []string{"{file:"},
		}},
		Hook: agentinfo.Hook{Protocol: "exit"},
		Install: agentinfo.Install{
			Writer: "plugin",
			Place:  "${XDG_CONFIG_HOME}/opencode",
			Gaps: []string{
				"the desktop app, and folders that `opencode serve` opens later, load project code before the plugin",
			},
		},
		Extensions: agentinfo.Extensions{
			Skills: []string{
				openCodeHome + "/skill", openCodeHome + "/skills", "~/.opencode/skill", "~/.opencode/skills",
				"${OPENCODE_CONFIG_DIR}/skill", "${OPENCODE_CONFIG_DIR}/skills", "~/.claude/skills", "~/.agents/skills",
			},
			Code: []string{
				openCodeHome + "/plugin*/*", openCodeHome + "/tool*/*", "~/.opencode/plugin*/*", "~/.opencode/tool*/*",
				"${OPENCODE_CONFIG_DIR}/plugin*/*", "${OPENCODE_CONFIG_DIR}/tool*/*",
			},
		},
	},
}

// kilo is a fork of OpenCode.
var kilo = Manifest{
	Name:     "kilo",
	Commands: []string{"kilo", "kilocode"},
	Packages: []string{"@kilocode/cli"},
	Variables: []string{
		"KILO_CONFIG", "KILO_CONFIG_DIR", "KILO_TUI_CONFIG", "KILO_MODELS_PATH", "KILO_GIT_BASH_PATH",
		"KILO_TEST_HOME", "KILO_TEST_MANAGED_CONFIG_DIR", "KILO_BWRAP_PATH", "KILO_LANCEDB_PATH", "KILO_CONSOLE_ASSET_DIR",
		"KILO_TREE_SITTER_WASM_DIR",
	},
	Env: []string{"KILO_NO_DAEMON=1"},
	Arguments: Arguments{
		Subcommands: []string{
			"completion", "acp", "mcp", "attach", "run", "debug", "providers", "auth", "agent", "upgrade",
			"uninstall", "serve", "web", "models", "stats", "export", "import", "github", "pr", "session", "plugin",
			"plug", "db", "generate", "console", "help", "cloud", "roll-call", "profile", "remote", "daemon",
			"config", "worktree",
		},
		Switches:         openCodeSwitches,
		Values:           openCodeValues,
		Folder:           []string{"--dir", "--cwd", "--project"},
		PositionalFolder: true,
		MovesIn:          []string{"", "run"},
		Checkout:         []string{"pr", "--worktree"},
		Server:           []string{"serve", "web", "acp", "daemon", "remote", "console"},
		Elsewhere:        []string{"attach", "--attach"},
	},
	Restrict: Restrict{
		Env:         []string{"KILO_DISABLE_PROJECT_CONFIG=1", "KILO_DISABLE_EXTERNAL_SKILLS=1"},
		Subcommands: []string{"run"},
		// Instruction files below the start folder still load, and so do the legacy files.
		Ignores: []string{
			"kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc", "config.json", "/AGENTS.md", ".kilo/plugin/",
			".kilo/plugins/", ".kilo/tool/", ".kilo/tools/", ".kilo/agent/", ".kilo/agents/", ".kilo/command/",
			".kilo/commands/", ".kilo/skill/", ".kilo/skills/", ".claude/skills/", ".agents/skills/",
		},
	},
	Seal: Seal{
		Folders: []string{".kilo", ".kilocode", ".opencode", ".agents"},
		Reserve: []string{
			"~/.kilo/", "~/.claude/skills/", "~/.agents/skills/", "${XDG_CONFIG_HOME}/kilo/", "~/.kilocode/",
			"~/.kilocodemodes",
		},
		ReadOnly: []string{"${KILO_CONFIG}", "${KILO_CONFIG_DIR}", "${KILO_TUI_CONFIG}"},
	},
	Internal: agentinfo.Facts{
		Reader:      "kilo",
		Traced:      "7.7.9",
		ConfigNames: []string{"kilo.json", "kilo.jsonc"},
		Launch: agentinfo.Launch{
			NoCheckout: []string{"link", "unlink", "status"}, NeedsGitignore: true, Anywhere: openCodeAnywhere,
			Settings: []agentinfo.SettingFlag{{Names: []string{"-m", "--model"}, Key: "model"}},
		},
		Pins: agentinfo.Pins{Plugins: true, Wrap: agentinfo.Wrap{
			Form: agentinfo.ConfigVariable, Variable: "KILO_CONFIG_CONTENT", Key: "mcp",
			Files: []string{".json", ".jsonc"}, Tokens: []string{"{file:", "{env:"},
		}},
		Hook: agentinfo.Hook{Protocol: "exit"},
		Install: agentinfo.Install{
			Writer: "plugin",
			Place:  "${XDG_CONFIG_HOME}/kilo",
			Gaps: []string{
				"the editor extensions, and folders that `kilo serve` opens later, load project code before the plugin",
			},
		},
		Extensions: agentinfo.Extensions{
			Skills: []string{
				kiloHome + "/skill", kiloHome + "/skills", "~/.kilo/skill", "~/.kilo/skills", "~/.kilocode/skill",
				"~/.kilocode/skills", "${KILO_CONFIG_DIR}/skill", "${KILO_CONFIG_DIR}/skills", "~/.claude/skills",
				"~/.agents/skills",
			},
			Code: []string{
				kiloHome + "/plugin*/*", kiloHome + "/tool*/*", "~/.kilo/plugin*/*", "~/.kilo/tool*/*",
				"~/.kilocode/plugin*/*", "~/.kilocode/tool*/*", "${KILO_CONFIG_DIR}/plugin*/*", "${KILO_CONFIG_DIR}/tool*/*",
			},
		},
	},
}

var openCodeSwitches = []string{
	"--print-logs", "--pure", "--mdns", "-c", "--continue", "--fork", "--auto", "--mini", "--no-replay",
	"--thinking", "-i", "--interactive",
}

var openCodeValues = []string{
	"--log-level", "--port", "--hostname", "--mdns-domain", "-m", "--model", "-s", "--session", "--prompt",
	"--agent", "--replay-limit", "--command", "--format", "--title", "--variant", "-p", "--password", "-u",
	"--username", "-f", "--file",
}

var openCodeAnywhere = []string{"auth list", "auth login", "auth logout", "upgrade", "completion"}
