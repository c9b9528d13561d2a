"""agent-mesh close"""

import argparse

from mesh_core.api import agents
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh close codex-3"


def configure(parser: Parser) -> None:
    parser.add_argument("agent", metavar="ID", help="an agent")
    parser.add_argument("--force", action="store_true", help="even if it is working, has a draft or has mail")


def run(args: argparse.Namespace, context: Context) -> int:
    closed = agents.close_agent(context.mesh, args.agent, args.force)
    return context.emit(closed.describe(), f"Closed {closed.agent.id}. {closed.warning or ''}".rstrip())
