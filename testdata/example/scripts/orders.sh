# A stand-in for an MCP server. It prints one line and ends.
echo "orders: ready"
