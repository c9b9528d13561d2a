"""agent-mesh close"""

import argparse

from mesh_core.api import looking
from mesh_core.base import bus
from mesh_core.base.errors import OK
from mesh_core.cli.context import Context
from mesh_core.fleet import capacity

EXAMPLE = "agent-mesh close codex-3"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="ID", help="an agent")
    parser.add_argument("--force", action="store_true", help="even if it is working, has a draft or has mail")


def run(args: argparse.Namespace, context: Context) -> int:
    agent = looking.look(context).resolve(args.agent)
    capacity.close(context.fleet, agent, args.force, context.store.engaged())
    bus.wake(context.workspace)
    context.emit(agent.describe() | {"closed": True}, f"Closed {agent.id}.")
    return OK
