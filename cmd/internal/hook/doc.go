// Package hook answers an agent's hook call in that agent's own protocol.
//
// Agents take most hook failures as leave to go on. So whatever goes wrong here, be it bad flags, bad
// input, a panic or a slow disk, comes out as a block.
//
// It never answers "allow", so the agent's own prompts stay. A block names the next step, and is logged. As
// installed, the hook gives up after 25 of the 30 seconds that it asks of the agent. Folders of the user's that lie
// inside the workspace are refused.
//
// Without a terminal, Claude Code and Gemini CLI show the reason for a blocked prompt but exit 0, and Codex exits 0
// with no reason. OpenCode and Kilo show the reason, then "Unexpected server error", and exit 1. Copilot shows the
// reason unless -s is given, and exits 1. A hook cannot change any of that.
package hook
