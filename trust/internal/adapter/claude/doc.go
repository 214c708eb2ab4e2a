// Package claude models Claude Code. Other agents read some of its files, and use the parts exported here.
//
// # Files
//
// These are read:
//
//   - Settings, permissions, sandbox, hooks, `env`, helpers: `.claude/settings.json` in the start folder;
//     `.claude/settings.local.json` there and at the root.
//   - MCP servers: `.mcp.json` in the start folder and every folder above it.
//   - Instructions, with `@` imports: `CLAUDE.md`, `CLAUDE.local.md`, `AGENTS.md` and `.claude/rules`, above and
//     below the start folder.
//   - Skills, commands and agents, with their grants, hooks, servers and inline shell:
//     `.claude/{skills,commands,agents}`; also output styles, workflows, routines, agent memory and `launch.json`.
//   - Plugins: `enabledPlugins`, marketplaces, and plugins that lie in the repository.
//   - In a linked worktree: the main checkout's `.claude/settings.local.json`, and each of its folders of skills,
//     commands, agents, output styles, workflows and routines that the worktree lacks.
//
// # Rules and gaps
//
//   - Rules for `Bash`, `WebFetch`, MCP tools and plain `Read` and `Edit` globs are compared exactly. Any other rule
//     is compared as written. So is an allow rule with a shell operator in it: `Bash(git *)` does not cover `Bash(git
//     status; make)`.
//   - A skill's `context`, `agent` and `shell`, and an agent's `permissionMode`, are never prose. `model`, `skills`
//     and `disable-model-invocation` are, so `--accept-prose` lets them change.
//   - Switching the sandbox on needs review unless `autoAllowBashIfSandboxed` is false, since it also stops shell
//     prompts.
//   - Not covered outside `trust run`: what a marketplace serves later, and folders added with `--add-dir`.
package claude
