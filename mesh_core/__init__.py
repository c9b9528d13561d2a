"""The layers under agent_mesh.py. Imports point down, in the order that pyproject.toml gives."""

VERSION = "0.1.0"
