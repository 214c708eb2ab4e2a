// Package codewhale models Codewhale, which was called DeepSeek-TUI and still reads that name's folders.
//
// # Files
//
// These are read in the start folder, unless stated:
//
//   - Approval policy, sandbox, shell, provider: `.codewhale/config.toml`, or else `.deepseek/config.toml`.
//   - MCP servers, hooks, plugins, workflow scripts: `.codewhale/{mcp.json,hooks.toml,plugins,workflows}`,
//     `workflows/*.workflow.{js,ts}`.
//   - Sub-agents, fleets and routers: `.codewhale/{agents,fleets,routers}`, `{fleets,routers}/*.toml`.
//   - Instructions, rules, skills, commands: `AGENTS.md` and its alternatives from the root down; its own folders,
//     and those of other agents that it can import.
//   - Write holds: the nearest `.codewhale/constitution.json`.
//   - Provider credentials: the first `.env` from the start folder up to the root.
//   - Markers that suppress its trust prompt: `.deepseek/trusted`, `.deepseek/trust.json`.
//
// # Rules and gaps
//
//   - `approval_policy = "never"` is the tightest value here: it refuses whatever would need approval.
//   - A request to loosen needs review even where today's release ignores it. A request to tighten counts only where
//     Codewhale grants it.
//   - Codewhale writes `handoff.md`, `anchors.md` and `notes.md` itself and reads them back. They count as
//     instructions; `--accept-prose` keeps them quiet.
//   - Not covered: `codewhale exec` skips the project's `config.toml`, so its restrictions do not apply there.
//     Profiles in the user's own config are not read.
package codewhale
