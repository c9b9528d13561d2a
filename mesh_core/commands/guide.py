"""agent-mesh guide"""

import argparse

from mesh_core.base.errors import OK
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.fleet.primer import GUIDE

EXAMPLE = "agent-mesh guide >> AGENTS.md"


def configure(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    text = f"\n## Working with other agents\n\n{GUIDE.rstrip()}"
    context.emit({"guide": text}, text)
    return OK
