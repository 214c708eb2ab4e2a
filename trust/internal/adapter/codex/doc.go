// Package codex models the OpenAI Codex CLI, in a folder that the user has marked as trusted.
//
// # Files
//
// These are read in each folder from the root down to the start folder:
//
//   - Sandbox, approvals, features, shell environment, MCP servers: `.codex/config.toml`, merged field by field over
//     the user's.
//   - Hooks: `.codex/hooks.json` and `[hooks]`; in a linked worktree also the main checkout's, which Codex runs
//     there.
//   - Command rules: `.codex/rules/*.rules`.
//   - Sub-agents, with their own sandbox and servers: `.codex/agents` and `[agents.NAME]`.
//   - Instructions and skills: `AGENTS.md`, `AGENTS.override.md`, the files that config names, `.agents/skills`,
//     `.codex/skills`; a plugin manifest's `name` above a skill, unless it is one word.
//   - Plugins and setup scripts: marketplace catalogues with the plugins that lie in the repository;
//     `.codex/environments`.
//
// # Rules and gaps
//
//   - `approval_policy = "never"` is the loosest value here. Permission profiles and `granular` cannot be compared,
//     so any change needs review.
//   - Plain calls of `prefix_rule` are compared exactly, up to a limit. Any other Starlark needs review, because one
//     error makes Codex drop the user's rules too. A rule's `justification` is checked only for hidden characters.
//   - Switching a server off, or narrowing its tools or their approval mode, is free.
//   - A project outranks a profile chosen with `-p`, so it is judged over each of the user's profiles too.
//   - Not covered: what a marketplace serves later outside `trust run`, and `AGENTS.md` below the start folder, which
//     Codex does not load at its start.
package codex
