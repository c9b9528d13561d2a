"""Whether the caller is a person: outside every agent's pane, run and sandbox."""

import os

from mesh_core.api.handle import Mesh
from mesh_core.mail import outbox


def is_a_person(mesh: Mesh) -> bool:
    """A model makes every call of an MCP tool, and the server lends it the state folder."""
    is_a_model = outbox.is_launched() or bool(os.environ.get(outbox.TOOL_CALL_VARIABLE))
    return mesh.caller.is_operator and not is_a_model and mesh.workspace.private.is_writable()
