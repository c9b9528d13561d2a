"""One file for each runtime, as data, and what they share. Only the catalog in agent_mesh.py imports them.

The fields are explained in docs/runtimes.md, docs/screen-rules.md and docs/configuration.md.
"""
