"""Who may change a team, and the lock that they hold meanwhile."""

import contextlib

from mesh_core.api.handle import Mesh
from mesh_core.base import polling
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor
from mesh_core.fleet import teams
from mesh_core.fleet.origin import OriginKind
from mesh_core.fleet.teams import LEADER
from mesh_core.work.teams import files

_LOCK_SECONDS = 30


def for_a_change(mesh: Mesh, name: str) -> Descriptor:
    """One caller changes a team at a time, and neither a sandbox nor a worker may."""
    if not mesh.workspace.private.is_writable():
        raise MeshError("a team cannot be changed from a sandbox; nothing was done. Run this at a terminal.")
    if worker := _calling_worker(mesh):
        raise MeshError(f"{worker} is a worker; nothing was done. Ask the leader: mesh-send leader '...'")
    for _ in polling.watch(_LOCK_SECONDS):
        with contextlib.suppress(BlockingIOError):
            return files.lock(mesh.workspace, name)
    raise MeshError(
        f"another command has been changing team {name} for {_LOCK_SECONDS} s; nothing was done. "
        "Let it finish, or end it, and run this again."
    )


def _calling_worker(mesh: Mesh) -> str:
    """The caller's id, if it is a worker of any team, in a pane or headless."""
    agent, origin = mesh.caller.agent, mesh.caller.origin
    if agent:
        return agent.id if agent.team and agent.id != f"{agent.team}-{LEADER}" else ""
    request = mesh.store.find(origin.detail) if origin.kind is OriginKind.RUN else None
    return request.to if request and teams.headless_worker(mesh.workspace, request.to) else ""
