"""Putting a question to a remote from a command, with a dispatcher to dial it."""

from typing import Any

from mesh_core.api import dispatching
from mesh_core.api.handle import Mesh
from mesh_core.fleet.link import Link
from mesh_core.link import questions


def ask(mesh: Mesh, link: Link, name: str, arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
    return questions.ask(
        mesh.workspace, link, name, arguments, seconds, keep_dispatching=lambda: dispatching.start(mesh)
    )
