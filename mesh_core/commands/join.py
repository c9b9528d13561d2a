"""agent-mesh join"""

import argparse

from mesh_core.api import joining
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh join editor"


def configure(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="one plain word, at which others write to you")


def run(args: argparse.Namespace, context: Context) -> int:
    joining.join(context.mesh, args.name)
    return context.emit({"name": args.name}, f"Joined as {args.name}.")
