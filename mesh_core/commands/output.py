"""For a `mesh-send` or `mesh-wait` of release 0.1.0 that outlives an upgrade: it imports this to print its answer.

It does so among its own modules, so `cli/output.py` may import nothing else of `mesh_core`.
"""

from mesh_core.cli.output import harmless, say

__all__ = ["harmless", "say"]
