"""agent-mesh discover"""

import argparse

from mesh_core.api import looking
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "mesh-status --json"


def configure(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    status = looking.status(context.mesh)
    return context.emit(status.describe(), lambda: _draw(status))


def _draw(status: looking.FleetStatus) -> None:
    rows = [
        (agent.id, agent.window or "-", agent.state, status.queued[agent.instance] or "", agent.reason)
        for agent in status.agents
    ]
    if rows:
        output.table(("ID", "WINDOW", "STATE", "QUEUED", "WHY"), rows)
    else:
        output.say("No agents. To start one: mesh-open TOOL")
    if not status.is_running:
        output.say("No fleet is running. To start it: ta")
    if status.inbox:
        output.say(f"{status.inbox} unread for operator: mesh-inbox")
