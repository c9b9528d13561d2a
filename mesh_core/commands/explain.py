"""agent-mesh explain"""

import argparse
from dataclasses import asdict

from mesh_core.api import looking
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh explain codex-cloud screen.json"


def configure(parser: Parser) -> None:
    parser.add_argument("sources", metavar="ID|FILE", nargs="+", help="a live agent, or a file made by capture")


def run(args: argparse.Namespace, context: Context) -> int:
    results = [looking.explain(context.mesh, source) for source in args.sources]
    rows = [(result.source, result.state, result.reason) for result in results]
    return context.emit([asdict(result) for result in results], lambda: output.table(("SOURCE", "STATE", "WHY"), rows))
