package run

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
)

// configFolders returns the folders in a workspace that hold nothing but one agent's config.
func configFolders(agent string) []string {
	switch agent {
	case "kilo":
		return words(".kilo .kilocode .opencode .agents")
	case "codewhale":
		return words(".codewhale .deepseek .agents")
	case "claude":
		return words(".claude")
	case "copilot":
		return words(".agents")
	case "":
		return words(".claude .opencode .kilo .kilocode .codex .gemini .cursor .codewhale .deepseek .agents")
	}
	return []string{"." + agent, ".agents"}
}

// userConfig returns the paths of the user's own config that can run code or loosen a rule. They are
// never items, so an agent that could write them would need no approval. The seal makes those in reserve
// if they are absent. A folder's name ends in a slash.
func userConfig(agent string, dirs userdir.Dirs) (reserve, others []string) {
	in := func(dir, names string) (paths []string) {
		for _, name := range words(names) {
			paths = append(paths, dir+"/"+name)
		}
		return paths
	}
	moved := func(variable, usual string) string {
		if value := os.Getenv(variable); filepath.IsAbs(value) {
			return filepath.Clean(value)
		}
		return filepath.Join(dirs.Home, usual)
	}
	switch agent {
	case "opencode", "kilo":
		reserve = append(in(dirs.Home, "."+agent+"/ .claude/skills/ .agents/skills/"), dirs.ConfigHome+"/"+agent+"/")
		if agent == "kilo" {
			reserve = append(reserve, in(dirs.Home, ".kilocode/ .kilocodemodes")...)
		}
		for _, suffix := range words("_CONFIG _CONFIG_DIR _TUI_CONFIG") {
			if path, err := filepath.Abs(os.Getenv(strings.ToUpper(agent) + suffix)); err == nil && os.Getenv(strings.ToUpper(agent)+suffix) != "" {
				others = append(others, path)
			}
		}
		return reserve, others
	case "claude":
		dir := moved("CLAUDE_CONFIG_DIR", ".claude")
		return in(dir, "settings.json skills/ commands/ agents/"), in(dir, "CLAUDE.md rules output-styles hooks plugins")
	case "codex":
		dir := moved("CODEX_HOME", ".codex")
		return append(in(dir, "config.toml hooks.json .env rules/ agents/"), dirs.Home+"/.agents/skills/"), in(dir, "AGENTS.md AGENTS.override.md")
	case "gemini":
		dir := moved("GEMINI_CLI_HOME", "") + "/.gemini"
		return in(dir, "settings.json policies/ commands/ agents/ skills/ extensions/"), in(dir, ".env GEMINI.md")
	case "codewhale":
		const names = "config.toml settings.toml permissions.toml mcp.json plugins skills commands agents"
		return nil, append(in(moved("CODEWHALE_HOME", ".codewhale"), names), in(dirs.Home+"/.deepseek", names)...)
	case "cursor":
		return nil, in(dirs.Home+"/.cursor", "hooks.json mcp.json permissions.json sandbox.json")
	case "copilot":
		return nil, in(moved("COPILOT_HOME", ".copilot"), "settings.json mcp-config.json permissions-config.json hooks extensions")
	}
	return nil, nil
}
