// Package managed turns allowlists into an agent's own managed settings. Those bind the agent however it is
// started, but they say far less than a list does: they match a server's exact command or its URL, and never a
// range of versions, a digest, a publisher or a dependency.
//
// Start with [Export]. It never allows what the lists deny, and names all that it had to leave out.
//
// Under enforce, the rules stop every denied server, but also a listed one with other arguments, or a version that
// the entry does not spell out. Codex matches a server's name too, which is guessed from the package unless a
// repository supplies it. Agents other than Claude Code, Codex and Copilot match only a server's name, so they are
// refused.
package managed
