"""agent-mesh interrupt"""

import argparse

from mesh_core.api import posting
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh interrupt codex"


def configure(parser: Parser) -> None:
    parser.add_argument("agent", metavar="ID", help="an id, a runtime with one agent, or all")
    parser.add_argument("--from", dest="sender", metavar="ID", help="needed only for an agent that is not recognised")


def run(args: argparse.Namespace, context: Context) -> int:
    return letters.report_sent(context, posting.interrupt(context.mesh, args.agent, args.sender))
