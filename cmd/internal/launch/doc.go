// Package launch starts a coding agent behind the gate, and stays between it and the workspace.
//
// It reads the agent's arguments to learn which folders will be loaded, gets an allowing decision for
// each, starts the agent, and pauses or ends it when a change needs review.
package launch
