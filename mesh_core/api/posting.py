"""Putting a message on the bus."""

from __future__ import annotations

import os

from mesh_core.api.handle import Mesh
from mesh_core.base import bus
from mesh_core.mail import outbox, person


def prepare(context: Mesh) -> None:
    """With no dispatcher running, nobody has checked the bus yet."""
    if not bus.wake(context.workspace):
        from mesh_core.base import git

        git.refuse_tracked_bus(context.workspace)


def post(context: Mesh, routes: list[dict[str, object]], summary: str, body: str) -> list[str]:
    """One message for each route, which holds a bus event's fields. Returns their ids."""
    prepare(context)
    caller = outbox.caller()
    if socket := context.socket_option or os.environ.get("AGENT_MESH_SOCKET"):
        from mesh_core.base.tmux import socket_path

        caller["socket"] = socket_path(socket)
    try:
        events = [outbox.compose(context.workspace, caller | route, summary, body) for route in routes]
        if not str(caller["origin"]).startswith(("instance ", "run ")):
            for reply in (event for event in events if event["kind"] == "reply"):
                person.leave_mark(context.workspace, str(reply["id"]))
        outbox.post(context.workspace, *events)
    except OSError as error:
        error.strerror = f"{error.strerror}; nothing was sent"
        raise
    return [str(event["id"]) for event in events]
