"""Looking at the fleet from a command: directly, or from a sandbox through the dispatcher."""

import os
from collections.abc import Callable
from typing import Any

from mesh_core.base import bus
from mesh_core.base.errors import MeshError, NoTmux, Sandboxed
from mesh_core.commands.context import Context
from mesh_core.dispatch import autostart
from mesh_core.fleet.discovery import View, discover


def look(context: Context) -> View:
    """Discover the fleet, and start its dispatcher if none is running."""
    view = discover(context.fleet)
    autostart.ensure_running(context.fleet)
    return view


def here_or_relayed(context: Context, here: Callable[[], dict[str, Any]], *words: str) -> dict[str, Any]:
    """The result of `here`. If tmux is out of this process's reach, the dispatcher runs `words` instead."""
    try:
        return here()
    except (Sandboxed, NoTmux):
        if os.environ.get("AGENT_MESH_RELAYED") or not bus.wake(context.workspace):
            raise
    from mesh_core.dispatch import sandbox_requests

    status, document = sandbox_requests.ask(context.workspace, *words)
    if status:
        error = MeshError(document["error"])
        error.status = status
        raise error
    return document
