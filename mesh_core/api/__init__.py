"""What the mesh can do, as operations that the commands and the MCP tools both call.

An operation takes a `handle.Mesh` and typed values, and returns a frozen dataclass or raises a MeshError. It prints
nothing, and knows no exit status. A result's `describe` gives its form in JSON.

An operation that hands over mail is a context manager. The mail counts as read only once the block has ended, so a
caller that dies before it has passed the mail on loses nothing.
"""
