"""What the mesh can do, as operations that the commands and the MCP tools both call."""
