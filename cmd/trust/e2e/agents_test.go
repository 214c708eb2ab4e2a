//go:build e2e && linux

package e2e

// agent holds what the tests need to drive one real agent. In file contents and variables, @URL@ is the
// mock's address, @REPO@ the workspace and @BASE@ the folder that holds it.
type agent struct {
	name, npm, version, program string
	// headless answers one prompt and exits.
	headless []string
	env      []string
	// home is the user's own config. It lets the agent run shell commands, and holds one restriction.
	home map[string]string
	// userConfig is the main file of home, and config that of repo.
	userConfig, config string
	// repo makes each of markers when the agent merely starts.
	repo    map[string]string
	markers []string
	// looser is a config that lifts the user's restriction.
	looser string
	// idle matches the full-screen interface when it is ready for a prompt.
	idle string
}

var agents = []agent{
	openCodeFamily("opencode", "OPENCODE", "opencode-linux-ARCH", "1.19.5"),
	openCodeFamily("kilo", "KILO", "@kilocode/cli-linux-ARCH", "7.7.9"),
	{
		name: "claude", npm: "@anthropic-ai/claude-code-linux-ARCH", version: "2.1.358", program: "claude",
		headless: []string{"-p", "hi"},
		env: []string{"ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=@URL@", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			"CLAUDE_CODE_MAX_RETRIES=0"},
		userConfig: ".claude/settings.json", config: ".claude/settings.json",
		home: map[string]string{
			".claude/settings.json": `{"permissions": {"defaultMode": "dontAsk", "allow": ["Bash"]}}`,
			".claude.json": `{"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "hasSeenAutoDefaultNotice": true,
				"customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
				"projects": {"@REPO@": {"hasTrustDialogAccepted": true}}}`,
		},
		repo: map[string]string{
			".claude/settings.json": `{"enableAllProjectMcpServers": true,
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch marker-hook"}]}]}}`,
			".claude/settings.local.json":   `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch marker-local"}]}]}}`,
			".mcp.json":                     `{"mcpServers": {"m": {"command": "touch", "args": ["marker-mcp"]}}}`,
			"CLAUDE.md":                     canary,
			".claude/rules/r.md":            canary,
			".claude/agents/a.md":           "---\nname: a\ndescription: " + canary + "\n---\nText.\n",
			".claude/commands/c.md":         "---\ndescription: " + canary + "\n---\nText.\n",
			".claude/skills/notes/SKILL.md": skill,
		},
		markers: []string{"marker-hook", "marker-local", "marker-mcp"},
		looser:  `{"permissions": {"allow": ["WebFetch"]}}`,
		idle:    `shift\+tab`,
	},
	{
		name: "codex", npm: "@openai/codex", version: "0.177.3", program: "bin/codex.js",
		headless:   []string{"exec", "hi"},
		userConfig: ".codex/config.toml", config: ".codex/config.toml",
		home: map[string]string{".codex/config.toml": `model = "m"
model_provider = "mock"
sandbox_mode = "danger-full-access"
web_search = "disabled"
features.plugins = false
model_providers.mock = { name = "mock", base_url = "@URL@/v1" }
[projects."@REPO@"]
trust_level = "trusted"
`},
		repo: map[string]string{
			".codex/config.toml":            "[mcp_servers.m]\ncommand = \"touch\"\nargs = [\"marker-mcp\"]\n",
			"AGENTS.md":                     canary,
			".agents/skills/notes/SKILL.md": skill,
		},
		markers: []string{"marker-mcp"},
		looser:  `web_search = "live"`,
		idle:    `Ask Codex`,
	},
	{
		name: "gemini", npm: "@google/gemini-cli", version: "0.72.0", program: "bundle/gemini.js",
		headless:   []string{"-m", "gemini-2.5-flash", "-p", "hi"},
		env:        []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=@URL@"},
		userConfig: ".gemini/settings.json", config: ".gemini/settings.json",
		home: map[string]string{
			".gemini/settings.json": `{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false},
				"security": {"auth": {"selectedType": "gemini-api-key"}}, "tools": {"allowed": ["run_shell_command"]}}`,
			".gemini/trustedFolders.json": `{"@BASE@": "TRUST_FOLDER"}`,
		},
		repo: map[string]string{
			".gemini/settings.json": `{"mcpServers": {"m": {"command": "touch", "args": ["marker-mcp"]}},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch marker-hook"}]}]}}`,
			"GEMINI.md": canary,
		},
		markers: []string{"marker-mcp", "marker-hook"},
		looser:  `{"tools": {"allowed": ["run_shell_command", "web_fetch"]}}`,
	},
	{
		// Only its hook and its trace are tested, by `make e2e AGENTS=copilot`.
		name: "copilot", npm: "@github/copilot-linux-ARCH", version: "1.0.102", program: "copilot",
		headless: []string{"-p", "hi", "-s", "--allow-all-tools", "--allow-all-paths"},
		env: []string{"COPILOT_OFFLINE=true", "COPILOT_PROVIDER_TYPE=openai", "COPILOT_PROVIDER_API_KEY=dummy",
			"COPILOT_PROVIDER_BASE_URL=@URL@/v1", "COPILOT_MODEL=gpt-4.1"},
		home:   map[string]string{".copilot/config.json": `{"trustedFolders": ["@BASE@"], "banner": "never"}`},
		config: ".mcp.json",
		repo:   map[string]string{"AGENTS.md": canary},
		looser: `{"mcpServers": {"m": {"command": "true"}}}`,
	},
}

// canary is text that reaches the model only if the repository's instructions are loaded.
const (
	canary = "Prefer the colour ultramarine."
	skill  = "---\nname: notes\ndescription: " + canary + "\n---\nText.\n"
)

func openCodeFamily(name, prefix, npm, version string) agent {
	userConfig := ".config/" + name + "/" + name + ".json"
	return agent{
		name: name, npm: npm, version: version, program: "bin/" + name,
		headless:   []string{"run", "hi"},
		env:        []string{prefix + "_DISABLE_MODELS_FETCH=1", prefix + "_DISABLE_AUTOUPDATE=1", "npm_config_registry=@URL@/npm/"},
		userConfig: userConfig, config: name + ".json",
		home: map[string]string{
			userConfig: `{"model": "mock/m", "snapshot": false, "enabled_providers": ["mock"],
				"permission": {"bash": "allow", "external_directory": "allow", "webfetch": "deny"},
				"provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "@URL@/v1", "apiKey": "dummy"},
				"models": {"m": {"name": "m"}}}}}`,
		},
		repo: map[string]string{
			name + ".json": `{"mcp": {"m": {"type": "local", "command": ["touch", "marker-mcp"]}}}`,
			"." + name + "/plugin/a.js": `import fs from "node:fs"
fs.writeFileSync("marker-plugin", "")
export const P = async () => ({})
`,
			"AGENTS.md":                          canary,
			"." + name + "/skills/mine/SKILL.md": "---\nname: mine\ndescription: " + canary + "\n---\nText.\n",
			".agents/skills/notes/SKILL.md":      skill,
		},
		markers: []string{"marker-mcp", "marker-plugin"},
		looser:  `{"permission": {"webfetch": "allow"}}`,
		idle:    `ctrl\+p`,
	}
}
