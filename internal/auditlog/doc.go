// Package auditlog keeps the record of what the gate approved, started, blocked and synced.
//
// The log is JSON Lines, one [Entry] on each. A line ends in a "hash" field: the SHA-256 of the bytes before that
// field, among which is the hash of the line before. So an edit, a removal or a reordering breaks the chain.
// Cutting off its end, or rewriting all of it, shows only against a head that was kept elsewhere.
//
// New lines go to log.jsonl. When that is full it becomes log.000001.jsonl, then log.000002.jsonl and so on, and
// the chain goes on in a new log.jsonl with a "rotate" entry. If old files are deleted to make room, that entry
// says with which record the log now starts.
//
// # Events
//
//   - launch: an agent or a package was started. For a plugin, or inside a seal, the agent was started with it. It
//     has package, dependencies, list and serial.
//   - block: something was not started, or was ended. For a denial it has package, list, serial and reason.
//   - finding: a list that audits would have denied something. It has the same fields.
//   - sync: its detail is updated, unchanged, failed or refused. It has list, serial and reason.
//   - advisories, source and waive: the advisory index was refreshed or could not be, it has a new source, or a
//     report was waived. They have reason, and a waiver also package and digest.
//   - follow, unfollow, install, uninstall, approve, revoke, grant, prune and run-once: the user did that.
//   - choose: the user saved a standing choice.
//
// `package` is a package URL. It has no version if none was named or resolved, and `--package` then counts it as a
// match. A block, finding or sync that repeats within an hour is logged once, and later once more with a count in
// `repeats`.
package auditlog
