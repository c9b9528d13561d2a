"""For a dispatcher of release 0.1.0 that outlives an upgrade: it starts each job's runner by this module's name."""

from mesh_core.base.jobs.runner import main

__all__ = ["main"]
