"""For a dispatcher of release 0.1.0 that outlives an upgrade: it starts a step's git work by this module's name."""

from mesh_core.work.teams.step_git import main

__all__ = ["main"]
