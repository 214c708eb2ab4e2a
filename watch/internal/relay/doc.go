// Package relay stands between an agent and an MCP server on standard input and output, and holds the
// server to its approved tool definitions.
//
// Messages pass byte for byte, with three exceptions: a tool list loses the definitions that are new or
// changed, a call to one of those is answered with an error, and changed instructions are emptied.
//
// Order and paging change nothing. A difference makes `trust check` ask for review, while a running agent only gets a
// notice. Two first lists need no review: that of a newly approved pin, and the further tools that a server offers to
// an agent with other capabilities. Definitions are kept for each workspace, package and argument list, until `trust
// revoke`. A server's prompts and resources are not pinned.
package relay
