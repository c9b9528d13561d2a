"""agent-mesh peek"""

import argparse

from mesh_core.api import looking
from mesh_core.cli import values
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh peek codex-cloud --lines 20"


def configure(parser: Parser) -> None:
    parser.add_argument("agent", metavar="ID", help="an agent, or one of a remote: codex@box")
    parser.add_argument("-n", "--lines", metavar="N", type=values.count, default=40, help="how many (default: 40)")


def run(args: argparse.Namespace, context: Context) -> int:
    peek = looking.peek(context.mesh, args.agent, args.lines)
    return context.emit(peek.describe(), peek.screen)
