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
package run
