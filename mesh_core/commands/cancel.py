"""agent-mesh cancel"""

import argparse

from mesh_core.api import messages
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh cancel m7k2q9x4td"


def configure(parser: Parser) -> None:
    parser.add_argument("message", metavar="MSG", help="a message that is queued, or a request that is open")


def run(args: argparse.Namespace, context: Context) -> int:
    outcome = messages.cancel(context.mesh, args.message)
    message, text = outcome.message, letters.outcome_text(context, outcome)
    if message.line and not message.receiver.is_headless:
        text += f"\nIt had been typed, so {message.to} may be at work on it, or have it in its input box."
    return context.emit(outcome.described, text)
