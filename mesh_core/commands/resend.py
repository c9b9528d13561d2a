"""agent-mesh resend"""

import argparse

from mesh_core.api import resending
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh resend m7k2q9x4td --to codex-3"


def configure(parser: Parser) -> None:
    add_one = parser.one_of(required=True)
    add_one("message", metavar="MSG", nargs="?", help="a message's id")
    add_one("--orphaned", action="store_true", help="all mail whose receiver died")
    parser.add_argument("--to", metavar="ID", help="another receiver (default: whoever has the name now)")
    parser.add_argument("--from", dest="sender", metavar="ID", help="the sender, if the message has none")
    parser.add_argument("--no-fresh", action="store_true", help="in the present conversation, though it had --fresh")


def run(args: argparse.Namespace, context: Context) -> int:
    if args.orphaned:
        sent = resending.resend_orphaned(context.mesh, args.to, args.sender, args.no_fresh)
    else:
        sent = resending.resend(context.mesh, args.message, args.to, args.sender, args.no_fresh)
    return letters.report_sent(context, sent) if sent.ids else context.emit({"messages": []}, "No mail is orphaned.")
