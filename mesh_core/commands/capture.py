"""agent-mesh capture"""

import argparse
import json

from mesh_core.api import looking
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh capture codex-cloud > screen.json"


def configure(parser: Parser) -> None:
    parser.add_argument("agent", metavar="ID", help="an agent")


def run(args: argparse.Namespace, context: Context) -> int:
    document = looking.capture(context.mesh, args.agent).describe()
    return context.emit(document, json.dumps(document, ensure_ascii=False, indent=1))
