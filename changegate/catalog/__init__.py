"""DataHub, through its MCP server and SDK."""
