"""agent-mesh inbox"""

import argparse

from mesh_core.api import following
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "mesh-inbox"


def configure(parser: Parser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave the mail unread")
    parser.add_argument("--from", dest="joined", metavar="NAME", default="", help="the name with which you joined")


def run(args: argparse.Namespace, context: Context) -> int:
    with following.inbox(context.mesh, args.keep, args.joined) as inbox:
        text = "\n\n".join(letters.letter_text(context, letter) for letter in inbox.letters)
        return context.emit(inbox.describe(), text or "No mail.")
