"""agent-mesh discover"""

import argparse
from collections import Counter
from typing import Any

from mesh_core.base.errors import OK, NoFleet, NoTmux
from mesh_core.base.settings import Headless
from mesh_core.commands import looking, output
from mesh_core.commands.context import Context
from mesh_core.fleet import teams
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import QUEUED, MessageStatus

EXAMPLE = "mesh-status --json"


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    document = status(context)
    context.emit(document, lambda: _draw(document))
    return OK


def status(context: Context) -> dict[str, Any]:
    try:
        return looking.here_or_relayed(context, lambda: _document(context, _panes(context)), "discover")
    except (NoFleet, NoTmux):
        if not _headless(context):
            raise
        return _document(context, []) | {"fleet": False}


def _headless(context: Context) -> dict[str, Headless]:
    return context.fleet.settings.headless | teams.headless_workers(context.workspace)


def _panes(context: Context) -> list[dict[str, Any]]:
    return [agent.describe() for agent in looking.look(context).agents]


def _document(context: Context, panes: list[dict[str, Any]]) -> dict[str, Any]:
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


def _draw(document: dict[str, Any]) -> None:
    rows = [(a["id"], a["window"] or "-", a["state"], a["queued"] or "", a["reason"]) for a in document["agents"]]
    if rows:
        output.table(("ID", "WINDOW", "STATE", "QUEUED", "WHY"), rows)
    else:
        output.say("No agents. To start one: mesh-open TOOL")
    if not document["fleet"]:
        output.say("No fleet is running. To start it: ta")
    if document["inbox"]:
        output.say(f"{document['inbox']} unread for operator: mesh-inbox")
