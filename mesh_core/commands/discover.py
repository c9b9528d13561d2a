"""agent-mesh discover"""

import argparse
from collections import defaultdict

from mesh_core.api import looking
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.endpoint import Via

EXAMPLE = "mesh-status --json"


def configure(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    status = looking.status(context.mesh)
    return context.emit(status.describe(), lambda: _draw(status))


def _draw(status: looking.FleetStatus) -> None:
    rows, typed = [], defaultdict[str, list[str]](list)
    for agent in status.agents:
        route, queued = status.routes[agent.instance], status.queued[agent.instance] or ""
        rows.append((agent.id, agent.window or "-", agent.state, route.via, queued, agent.reason))
        if route.via is Via.TYPED:
            typed[route.reason].append(agent.id)
    if rows:
        output.table(("ID", "WINDOW", "STATE", "VIA", "QUEUED", "WHY"), rows)
        for reason, ids in typed.items():
            output.say(f"Typed into {', '.join(ids)}: {reason}.")
    else:
        output.say("No agents. To start one: mesh-open TOOL")
    if not status.is_running:
        output.say("No fleet is running. To start it: ta")
    if status.inbox:
        output.say(f"{status.inbox} unread for operator: mesh-inbox")
