// Package seal starts a program under bubblewrap, where its config and the gate's own state are
// read-only and unapproved files are hidden. It is not a sandbox: all else is as open as it was.
//
// The first process inside is this same program, called with isolation.InitCommand. It looks at the view before the
// agent starts, so nothing that changed since the check can be sealed in.
//
// # What changes inside
//
//   - Config folders such as `.claude`, and each other file that was judged: a private, read-only copy, checked from
//     inside before the agent starts.
//   - `node_modules` in a config folder: read-only.
//   - `worktrees`, `plans` and other output folders in one, if they exist: writable.
//   - The gate's settings, receipts, log, package store and programs: read-only.
//   - The user's agent settings, hooks, skills and plugins, and the agent's program: read-only; the started agent's
//     absent ones are made empty for the run.
//   - The folders above all of these: cannot be renamed.
//
// Inside, `trust` refuses to store or revoke an approval, a grant or a waiver, whatever HOME and XDG_* say. The
// copies lie in the user's state folder until the run ends. `~/.claude.json` stays writable, because Claude Code must
// keep writing it.
package seal
