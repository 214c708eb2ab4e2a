// Package server starts approved packages from their verified copies, and makes an agent do so too.
//
// `trust run` puts shims for the launchers in use first on PATH. A shim sends a launch with an approved package and
// arguments to `trust exec`, and passes all else to the real launcher. It takes its folders from a file that `trust
// run` wrote, never from its environment.
//
// A pin is only recorded, not enforced, when the entry or the project's settings set PATH; when the launcher is named
// by a path or started by a login shell, `cmd` or another program; for the aliased and git plugins of OpenCode and
// Kilo; for Kortix's sandbox; and on Windows.
//
// `trust exec` hashes every file of the package, then runs it by absolute path, or an image as `NAME@DIGEST`. It
// gets:
//
//   - `HOME`, `SHELL`, `PATH` without the workspace's folders, and the user, locale, terminal, display, `XDG_*`,
//     temp, proxy and CA variables;
//   - the agent's `*_PROJECT_DIR` and `CLAUDE_ENV_FILE`, and the approved `env` of the project's settings;
//   - what its entry names, or loads with `.`, `source`, `dotenv` or `envFile`.
//
// Kilo and OpenCode import a plugin from their cache without a check. So before the agent starts, that folder is
// compared with the verified copy, and replaced if it differs. Two workspaces that pin one plugin spec differently
// share its cache folder, and the later start wins.
//
// # Confining
//
// A pinned launch is confined through its launcher's shim. Any other local server is wrapped by
// `CLAUDE_CODE_SHELL_PREFIX` in Claude Code, by `-c` in Codex, and by `*_CONFIG_CONTENT` in OpenCode and Kilo. Claude
// Code's prefix also confines a hook that is one shell line, without `args`. For all other lines it calls a prefix
// from the user's environment, and it replaces one in the user's settings. Entries that start the same command get
// only the grants that they share, unless they are wrapped by name.
package server
