// Package extensions reads the user's own servers, plugins, marketplaces and skills as the items of one more workspace.
//
// The agent's reader finds the servers, and its manifest says where the rest is. Settings are no items here, so nothing
// is merged, and nothing but an inert key is free.
//
// A workspace's decision and digest never depend on these items.
//
// # What is read
//
//   - Claude Code: the servers in `~/.claude.json`, in user and local scope; marketplaces; and plugins, with what
//     their catalogue's entry adds. Other writes to `~/.claude.json` ask nothing.
//   - Codex: the servers in `config.toml` and its profiles, marketplaces and plugins.
//   - Copilot: the servers in `mcp-config.json` and VS Code's `mcp.json`, marketplaces, plugins and extensions.
//   - Gemini CLI and Qwen Code: the servers in `settings.json`, and extensions, linked ones too.
//   - OpenCode and Kilo: the servers in the user's config, plugin packages, and plugin and tool files.
//   - Cursor: the servers in `mcp.json`, its plugin folder, and what Claude Code has installed.
//   - Codewhale, Amp, Cline and Auggie: the servers in the user's config, and the plugin folder.
//   - pi: the lists of packages and extensions, the extensions, and packages from git.
//   - An agent with a third party's manifest: the servers in its `user` file, and keys with the role `plugin`.
//
// Each built-in agent's skill folders count too. An installed folder is hashed whole, because an agent runs an edited
// plugin without complaint. Its `node_modules` and `.venv` are one item each. Paths show `*` in place of a plugin's
// version, so an update lists only what changed.
//
// An agent does not start while it has a declined extension, even restricted. The commands that add and remove
// servers and plugins still start in Claude Code, Codex, Copilot and Gemini CLI.
//
// # What is not covered
//
//   - The user's settings, permissions, hooks, commands and instruction files, and the skills that Codex ships.
//   - What a flag or a variable adds for one run, such as `--plugin-dir`; and programs outside the home folder.
//   - A plugin's `.git`, Claude Code's `.in_use` marks, and the bytecode that Python leaves in `__pycache__`.
//   - An agent that was started without `trust run`. The hook judges only the workspace.
//   - The moment between an update and the pause. Codex replaces plugins as it starts, and may start the new one
//     first.
package extensions
