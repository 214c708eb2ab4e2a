// Package copilot models GitHub Copilot: its command line, and VS Code.
//
// Every setting is taken to be honoured in a workspace.
//
// # Files
//
//   - Hooks, plugins and settings: `.github/hooks`, `.github/copilot/settings.json`, `.claude/settings.json`, and
//     their local files.
//   - Servers and extensions: `.mcp.json`, `.github/{mcp,lsp}.json`, `.github/extensions`, `.vscode/mcp.json`,
//     `.vscode/extensions/`.
//   - Instructions, skills and agents:
//     `.github/{copilot-instructions.md,instructions,prompts,agents,chatmodes,skills}`, their counterparts in
//     `.claude` and `.agents`, `AGENTS.md`, `CLAUDE.md`, `GEMINI.md`, and places that `chat.*Locations` adds.
//   - Editor settings, flat, nested or by language: `.vscode/settings.json`, `*.code-workspace` and the folders that
//     it lists.
//   - Tasks that run on opening, with those they depend on: `.vscode/tasks.json`, and tasks in settings and workspace
//     files.
//   - Dev containers: lifecycle commands, servers, settings, features, mounts, privileges, variables and Compose
//     files.
//   - Cloud agent: `copilot-setup-steps.yml`, without the versions of its actions.
//
// # Editor settings
//
// Any extension can define settings, so one that is not known is judged by its name and its value. These ask for
// nothing:
//
//   - Looks, formatting, file globs and word lists.
//   - A switch, a number or a plain word under an unremarkable name.
//   - Usual values of well-known keys, such as `clippy`, or `--line-length=100` for Black.
//   - `typescript.tsdk` in `node_modules` and an interpreter in `.venv`, while git tracks nothing there. Any other
//     place needs review.
//
// These need review:
//
//   - Anything else about chat, agents, tasks, terminals, trust or proxies, unless it is proved tighter.
//   - A name that speaks of a program, path, arguments, environment or address, and a switch that starts something or
//     drops a check.
//   - A value that looks like a path, a command, an option or an address, or that names a script in the project.
//
// Not covered: launch configurations and tasks that the user picks, a dev container's image, and the project code
// that language extensions run by themselves (`build.rs`, `conftest.py`, `eslint.config.js`). The editor's Restricted
// Mode stops those.
package copilot
