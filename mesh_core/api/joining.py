"""Giving an agent outside the fleet a mailbox, and taking it away."""

from mesh_core.api.handle import Mesh
from mesh_core.fleet import joined


def join(mesh: Mesh, name: str) -> None:
    joined.add(mesh.workspace, name)
