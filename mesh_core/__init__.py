"""The layers under agent_mesh.py. Imports point down: commands, dispatch, work, mail, fleet, base."""

VERSION = "0.1.0"
