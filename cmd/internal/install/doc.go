// Package install puts shims and hooks into the user's own files, takes them out again, and reports on them.
//
// Every edit is a splice that its removal reverses, so uninstall gives back the same bytes, and keeps
// whatever the user or an agent has changed in between.
//
// If any file cannot be edited, none is. No copy of a file is kept. Shims and hooks name trust by its full path. The
// shims are put on PATH by one marked line in the login profile, `.bashrc`, `.zshrc` and `config.fish`, where they
// exist or the user's shell needs them. An installed hook carries the user's folders as flags, and discards its
// environment, which a repository can set.
//
// # Where hooks go
//
// Variables such as CODEX_HOME move these files as usual.
//
//   - claude: `~/.claude/settings.json`. Cursor and VS Code also run the hooks there, so the hook recognises their
//     calls and judges their config too. If trust is deleted, Claude Code goes on without the hook.
//   - codex: `~/.codex/hooks.json`. Codex silently skips a hook whose hash is not recorded in `config.toml`, by
//     position in the list. So install appends its hooks and records them, and uninstall renumbers the records of any
//     that were added after them.
//   - gemini: `~/.gemini/settings.json`.
//   - opencode and kilo: `plugin/trustgate.js` in `~/.config/opencode` or `~/.config/kilo`. Nothing else is written,
//     since Kilo gives itself `"bash": "allow"` if its first run finds any key in the user's config.
//   - copilot: `~/.copilot/hooks/trust.json`, which VS Code reads too.
//   - cursor: `~/.cursor/hooks.json`. Its command `agent` gets a shim only if it is the same program as
//     `cursor-agent`.
//   - codewhale: `~/.codewhale/config.toml`.
//
// # A system install
//
// It writes these below /etc, and keeps the administrator's own settings there in force:
//
//   - `trust/shims`, `profile.d/trustgate.sh`: shims, on every login shell's `PATH`.
//   - `claude-code/managed-settings.d`, `codex/requirements.toml`, `github-copilot`: hooks, and the machine's lists
//     as server rules. Root's `sync` keeps the rules current.
//   - `gemini-cli/settings.json`: hooks, which a project can switch off.
package install
