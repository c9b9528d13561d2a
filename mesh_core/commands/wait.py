"""agent-mesh wait"""

import argparse

from mesh_core.api import following
from mesh_core.cli import letters, values
from mesh_core.cli.context import Context

EXAMPLE = "mesh-wait m7k2q9x4td --timeout 600"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("messages", metavar="MSG", nargs="+", help="one message, or several")
    parser.add_argument("--timeout", metavar="SECONDS", type=values.seconds, help="how long to wait (default: 90)")


def run(args: argparse.Namespace, context: Context) -> int:
    return letters.for_answers(context, following.reader(context), args.messages, len(args.messages) > 1, args.timeout)
