// Package cursor models Cursor: the editor, which also loads VS Code's files, and its command line.
//
// # Files
//
// These are read:
//
//   - Hooks and plugins: `.cursor/hooks.json`, `.cursor/settings.json`, `.claude/settings.json` and its local file.
//   - MCP servers: `.cursor/mcp.json` in the start folder and every folder above it.
//   - Permissions and sandbox: `.cursor/{permissions,cli,sandbox}.json`, `.cursorignore`, `.cursorindexingignore`.
//   - Setup commands: `.cursor/worktrees.json`, `.cursor/environment.json`, `.envrc`.
//   - Instructions, skills and agents: `.cursor/{rules,commands,agents,skills}`, `.agents/skills` and `AGENTS.md` at
//     any depth; `.cursorrules`, `CLAUDE.md`, and the skills and agents in `.claude` and `.codex`.
//   - The editor's own files: as in package copilot.
//
// # Rules and gaps
//
//   - Cursor does not say whether a list in `cli.json` joins or replaces the user's. So a project's `deny` is free
//     only if it holds the user's.
//   - Removing `terminalAllowlist` or `mcpAllowlist` needs review, since the list kept in the editor then applies
//     again. An empty list is free.
//   - Not covered: team and enterprise settings, and plugin paths that an approved `workspaceOpen` hook returns.
package cursor
