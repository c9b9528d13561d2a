"""Looking at the fleet from a command: directly, or from a sandbox through the dispatcher."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any

from mesh_core.api.handle import Mesh
from mesh_core.base import bus
from mesh_core.base.errors import MeshError, NoFleet, NoTmux, Sandboxed
from mesh_core.base.settings import Headless
from mesh_core.dispatch import autostart
from mesh_core.fleet import teams
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import QUEUED, MessageStatus


def look(context: Mesh) -> View:
    """Discover the fleet, and start its dispatcher if none is running."""
    view = discover(context.fleet)
    autostart.ensure_running(context.fleet)
    return view


def here_or_relayed(context: Mesh, here: Callable[[], dict[str, Any]], *words: str) -> dict[str, Any]:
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


def status(context: Mesh) -> dict[str, Any]:
    try:
        return here_or_relayed(context, lambda: _document(context, _panes(context)), "discover")
    except (NoFleet, NoTmux):
        if not _headless(context):
            raise
        return _document(context, []) | {"fleet": False}


def _headless(context: Mesh) -> dict[str, Headless]:
    return context.fleet.settings.headless | teams.headless_workers(context.workspace)


def _panes(context: Mesh) -> list[dict[str, Any]]:
    return [agent.describe() for agent in look(context).agents]


def _document(context: Mesh, panes: list[dict[str, Any]]) -> dict[str, Any]:
    active = context.store.active()
    queued = Counter(each.to_instance for each in active if each.status in QUEUED)
    running = Counter(each.to_instance for each in active if each.status is MessageStatus.DELIVERED)
    headless = [
        dict.fromkeys(("ordinal", "window", "target", "pane"))
        | {
            "id": name,
            "tool": agent.runtime,
            "cwd": context.workspace.root,
            "instance": Endpoint.headless(name).instance,
        }
        | {"state": State.BUSY if running[Endpoint.headless(name).instance] else State.IDLE}
        | {"reason": f"headless, {running[Endpoint.headless(name).instance]} of {agent.max_concurrent_runs} runs"}
        for name, agent in _headless(context).items()
    ]
    return {
        "workspace": context.workspace.root,
        "fleet": True,
        "socket": context.fleet.tmux.socket,
        "agents": [each | {"queued": queued[each["instance"]]} for each in (*panes, *headless)],
        "inbox": context.store.count_unread(),
    }
