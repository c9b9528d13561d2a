"""What the commands share: parsing, output, progress, completion, the HUD and the MCP server."""
