"""The config's schedules."""

from typing import Any

from mesh_core.api.handle import Mesh
from mesh_core.work import schedules


def listed(mesh: Mesh) -> list[dict[str, Any]]:
    """Each with its next due time and its last message, as JSON has them."""
    return schedules.describe(mesh.fleet, mesh.store)
