"""agent-mesh wait"""

import argparse

from mesh_core.cli import letters, values
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "mesh-wait m7k2q9x4td --timeout 600"


def configure(parser: Parser) -> None:
    parser.add_argument(
        "messages", metavar="MSG", nargs="+", help="one message or several, or last for your latest request"
    )
    parser.add_argument("--from", dest="joined", metavar="NAME", default="", help="the name with which you joined")
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=values.seconds,
        default=values.WAIT_SECONDS,
        help="how long to wait (default: 90)",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    context.limit_time(args.timeout, waits=True)
    return letters.report_answers(context, args.messages, args.timeout, args.joined)
