// Package other covers the agents that have no adapter of their own: Aider, Amazon Q, Amp, Auggie, Cline, Continue,
// Crush, Goose, Kiro, pi, Qwen Code, Roo Code, Windsurf, Devin and Zed.
//
// Each one's folder is read whole. Any change to their config needs review, except in the keys that a manifest declares.
//
// Removing a server, or hiding more in an ignore file, is free.
//
// # Files
//
//   - Aider: `.aider.conf.yml`, `.aider.model.*`, and the files that they name.
//   - Amazon Q, Kiro: `.amazonq`, `.kiro` (but not the plans in `specs`).
//   - Roo Code: `.roo`, `.roomodes`, `.roorules*`.
//   - Continue: `.continue`, `.continuerc.json`, `.continuerules`.
//   - Crush: `.crush`, `crushrc`, `crush.json`, each also with a dot, and `CRUSH.md`.
//   - Goose: `.goose`, `.goosehints`.
//   - Windsurf, Devin: `.windsurf`, `.devin`, `.windsurfrules`.
//   - Zed: `.zed`, `.rules`; editor settings are judged as those of VS Code are.
//   - Shared: `.agents`, `AGENTS.md` and its fallbacks, skills, each agent's ignore file, and its keys in
//     `.vscode/settings.json`.
//
// # Rules
//
//   - Each folder is read whole, at any depth. Text is prose; scripts, hooks and config are `code`, with the scripts
//     that they name.
//   - `.env` counts only when Aider, Crush or Qwen Code shows in the workspace, by a file or by a variable's name.
//     `--agent qwen` always reads it.
//
// # Qwen Code, Amp, Cline, pi and Auggie
//
// These five also have a name of their own for --agent, and an approval for `other` holds for them. All load
// `AGENTS.md` and `.agents`.
//
//   - Qwen Code: `.qwen`, `QWEN.md`, `.qwenignore`, `.mcp.json` and `.env`. Looks, a tighter `tools.approvalMode`,
//     more deny, ask and exclude rules, and fewer allow rules are free. So is what it writes at its start:
//     `$version`, and legacy keys in their new form.
//   - Amp: `.amp`, `AGENT.md`, `CLAUDE.md` and `.claude/skills`. Looks are free.
//   - Cline: `.cline`, `.clinerules`, `.clineignore`, Cursor's and Windsurf's rules, and `.claude/skills`.
//   - pi: `.pi`, the extensions that its settings name, and `CLAUDE.md`. Looks, compaction and retries are free.
//     Under the seal or in a restricted start, pi cannot lock the project's `settings.json`, so it warns and goes on
//     without it.
//   - Auggie: `.augment`, `.augment-guidelines`, `.augmentignore`, `CLAUDE.md` and
//     `.claude/{skills,commands,agents}`. The theme is free.
//
// Not covered: files above the workspace's root, pins for pi's `packages`, and Qwen Code's `.agentignore` and
// `.aiignore`.
package other
