"""agent-mesh guide"""

import argparse

from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.fleet.primer import GUIDE
from mesh_core.fleet.skill import SKILL

EXAMPLE = "agent-mesh guide >> AGENTS.md"


def configure(parser: Parser) -> None:
    parser.add_argument("--skill", action="store_true", help="print a SKILL.md, for an agent outside the fleet")


def run(args: argparse.Namespace, context: Context) -> int:
    text = SKILL.rstrip() if args.skill else f"\n## Working with other agents\n\n{GUIDE.rstrip()}"
    return context.emit({"guide": text}, text)
