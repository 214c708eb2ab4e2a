// Package watch reports a workspace's decisions as they change.
//
//	for event := range watch.Start(ctx, dir, trust.Options{}) {
//		if !event.Report.Allowed() {
//			// pause the agent
//		}
//	}
//
// It follows file events, and decides anew only when one could matter. Where events cannot be had it
// polls, and says so. Watching detects a change; an agent can still load that change first.
//
// A hook, which is a new process for each question, calls [Judge] instead.
//
// It polls when the system has no watches left, on a network or FUSE file system, on macOS when a link dangles or
// loops, and outside Linux when the tree is large. A refusal is held back briefly when it may come from a
// half-written or vanished file, or a git checkout in progress.
//
// # Changes that only leave a notice
//
// Two changes do not stop a running agent, and need review at its next start:
//
//   - New or edited instruction text, if it has no hidden characters, new imports, grants or inline shell, and no
//     approved code covers the file.
//   - Allow rules in the file where the agent saves "always allow" answers, if git's HEAD and index are unchanged,
//     git is not writing them, and the file is in no submodule. Such a rule may also have come from the agent, from
//     code that it ran, or from `git apply` or another version control system.
//
// Under `trust run`, "unchanged" counts from the start. A hook counts from its last call that passed. It gives this
// grace only to a session that it has seen pass with nothing pending, for 24 hours or until the agent reports a new
// start. `trust check` and `trust watch` give none.
package watch
