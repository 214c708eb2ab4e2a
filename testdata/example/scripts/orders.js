// A stand-in for an MCP server. Reviewing this workspace never starts it.
console.error("orders: nothing to serve");
