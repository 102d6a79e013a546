"""The door for coding agents: an MCP server. It can ask and submit, and never decide."""
