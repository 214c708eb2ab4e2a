// Package git finds git config that runs commands. Every agent runs git, most of them before the first prompt.
//
// A clone does not copy config. It arrives in an archive or a shared folder, in a bare repository that is
// committed as ordinary files, or from an agent that was talked into writing it.
//
// It reads `config`, `config.worktree` and their includes, whatever their condition, without running git. It does so
// for the workspace, its submodules, and any clone or bare repository inside it. An include outside the workspace is
// an item, and is not read.
//
// These need review:
//
//   - `core.fsmonitor` with a command, and filter, diff and merge drivers other than Git LFS's standard filter.
//   - Editors, pagers, `core.sshCommand` and signing programs, except a common editor or pager by its bare name, `ssh
//     -i KEY` and `gpg`.
//   - Credential helpers, except the standard stores and `gh auth git-credential`.
//   - Aliases that start a shell or hand git a program.
//   - `ext::` remotes, `uploadpack`, and other keys that name a command.
//   - `core.hooksPath`, with the hooks there. Husky's `.husky/_` is free once the workspace has an approval.
//   - The hooks of a bare repository inside the workspace, and `post-index-change` in any repository.
//
// All other keys ask for nothing.
//
// Not covered: hooks that the user installed in `.git/hooks`, or through Husky after approval. They run on a commit,
// a push or a checkout.
package git
