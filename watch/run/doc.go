// Package run starts a coding agent, or one server, behind the gate.
//
// Start with [Agent]. It reads the agent's arguments to learn which folders will be loaded, and starts the agent
// only when each of them is allowed. It then watches them, and pauses the agent and all that it has started when a
// change needs review. With nobody to ask, it ends them.
//
// The package prints nothing and reads no answers: the caller supplies both in [Options].
//
// The agent gets this process's standard streams and terminal. While it runs, this process passes its signals on
// and reaps every child, so run one agent at a time, and start no other program meanwhile.
//
// `trust run` exits with the agent's code, or 128 + N for signal N. It asks questions only when it is in the foreground
// and its standard input or standard error is a terminal, and never reads answers from a pipe. If every pending item
// has been declined, it starts restricted and says so.
//
// # Arguments
//
// The command's name picks the agent. Any other command is checked for all agents, or those that `--agent` names. The
// current folder is checked unless an argument replaces it. Where that is unclear, both are.
//
//   - opencode, kilo and kilocode take a folder as a bare path, or by --dir, --cwd or --project.
//   - claude takes a folder by --add-dir, and config by --settings, --mcp-config, --agents and --plugin-dir.
//   - codex takes a folder by -C or --cd. With -p or --profile, the workspace is judged against that profile too.
//   - gemini takes folders by --include-directories, and config by --policy and --admin-policy.
//   - codewhale and codew take a folder by --workspace, -w or -C. Their --config stands for the user's own config.
//   - cursor-agent and agent take a folder by --workspace or --add-dir, and config by --plugin-dir.
//   - copilot takes a folder by -C or --add-dir, and config by --additional-mcp-config, --plugin-dir and
//     --config-dir.
//   - qwen takes folders by --include-directories or --add-dir, and config by --mcp-config.
//   - amp takes a folder by --runner-dir, and config by --mcp-config and --settings-file.
//   - cline takes a folder by -c or --cwd, and config by --config, --data-dir and --hooks-dir.
//   - pi takes config by -e, --extension, --skill and --prompt-template.
//   - auggie takes folders by -w, --workspace-root or --add-workspace, and config by --mcp-config, --plugin-dir,
//     --rules and --startup-script-file.
//
// # Starting
//
//   - A config argument may name a file outside the workspace, or JSON config that the gate has judged. Anything else
//     stops the start: the user can keep a copy elsewhere, or run once. A variable such as `KILO_CONFIG` must point
//     outside.
//   - For `claude --worktree`, Claude Code first makes the worktree with no project config, which runs the user's start
//     hooks once more. The gate checks it and starts the agent there; it is left there afterwards. That is refused with
//     a folder or config argument, or a project's `WorktreeCreate` hook. So are other agents' `--worktree`, `opencode
//     pr` and `claude --teleport`, whose files do not exist yet. Make the worktree with git, or run once.
//   - The program is the first on `PATH` that is not a shim, in the workspace or behind a relative entry. A full path
//     is taken as it is.
//   - Housekeeping needs no approval. `--version`, `--help`, logging in and out, `auth status`, updating and `codex
//     mcp remove` run in `/`. `claude mcp remove` runs in place, where it starts no program.
//   - The gate sets `PWD`, which OpenCode and Kilo obey. Shared servers cannot be paused, so Kilo gets
//     `KILO_NO_DAEMON=1`, and Codex's full-screen interface `--no-daemon`.
//   - `--expect` takes the first folder's digest, for that agent or for all. Another digest exits 1 without a
//     question, unless `--restricted` is added.
//
// # Pausing
//
// The terminal's modes are put back at the end, also after a crash.
//
//   - The agent resumes by itself if the change is reverted, or approved from another terminal. What it loaded just
//     before the pause stays loaded.
//   - A change with no decision after a second pauses the agent until there is one. A signal still ends the gate at
//     once.
//   - Dropping a deny rule that held at the start needs review, even if adding it did not. `git init` makes a new
//     workspace, which needs one confirmation.
//   - Prose edits and saved "always allow" answers only leave a notice, printed when the agent gives up the screen.
//     If saved answers are all that is new when it exits, the user is asked to confirm them.
//   - The question ignores mouse reports, pasted text, and keys until the keyboard has rested for half a second. On
//     resuming, the terminal narrows for a moment, so that the agent paints again.
//   - Ctrl-Z also stops the agent's background commands, and `fg` decides again first.
//   - Another user's processes cannot be paused; the question names them. On macOS, nor can an orphan that left the
//     agent's group.
//
// # Restricted starts
//
// Claude Code is restricted by `--setting-sources=user`, and Kilo by KILO_DISABLE_PROJECT_CONFIG and
// KILO_DISABLE_EXTERNAL_SKILLS. Those are used when they cover everything, unless hiding files is possible and would
// keep more. A link can be hidden only if it leads to a file in the workspace, or lies in a config folder. What is
// left is judged and watched as usual. Running once is offered when neither way exists, or the view needs review, and
// covers only the items that were shown.
package run
