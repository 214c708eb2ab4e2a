// Package opencode models OpenCode and its fork, the Kilo Code CLI. Kortix runs OpenCode, and uses the
// parts exported here.
//
// # Files
//
// These are read from the start folder up to the root:
//
//   - Permissions, agents, MCP servers, plugins, providers, formatters, language servers: `opencode.json[c]`,
//     `kilo.json[c]` and `tui.json[c]`, also in `.opencode`, `.kilo` and `.kilocode`.
//   - The same, for Kilo only: `config.json`, also in `.kilo` and `.kilocode`.
//   - Code: `plugin[s]/` and `tool[s]/` in those folders, with their imports, `package.json` and `.npmrc`; the entry
//     point of a `package.json` beside any plugin; tagged front matter.
//   - Agents, commands and skills, with inline shell: `agent[s]/`, `mode[s]/`, `command[s]/` and `skill[s]/` there;
//     `.claude/skills`, `.agents/skills`.
//   - Instructions: `AGENTS.md`, `CLAUDE.md` or `CONTEXT.md`, also below the start folder; `instructions` globs;
//     `{file:}` targets.
//   - Kilo's older files: `.kilocodemodes`, `.kilocodeignore`, `mcp.json`, rules, workflows, setup and run scripts;
//     the main checkout's folders in a linked worktree.
//
// # Rules and gaps
//
//   - Rules are compared exactly, for every built-in and custom agent. So `"edit": "ask"` needs review in OpenCode:
//     its `plan` agent denied edits. The hidden agents that write titles and summaries count only once config gives
//     them rules or shows them.
//   - A server's `enabled` and `timeout`, and a Markdown agent's rules and model, are judged by themselves. So
//     switching a server off or adding a `deny` asks for nothing. Nor does an agent file with no text, although it
//     blanks the user's prompt for that agent.
//   - In `config.json`, only values that Kilo acts on count, such as a list of `plugins`. An application's own file
//     asks for nothing.
//   - Kilo skips a whole file for one bad value or an `{env:}`, and only older releases load `.opencode`. So such a
//     file never counts as tightening.
//   - What the agents write at start asks for nothing: `$schema`, `.gitignore` and the install of their own plugin
//     package. That install is recognised, not hashed, while git does not track it. Outside git, or once tracked, it
//     is code like any other.
//   - Not covered: config from a server or a macOS profile, and the version of each dependency in a config folder's
//     `package.json`.
package opencode
