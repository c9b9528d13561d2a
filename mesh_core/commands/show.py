"""agent-mesh show"""

import argparse

from mesh_core.api import messages
from mesh_core.base import clock
from mesh_core.cli import letters, usage_text
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh show m7k2q9x4td"


def configure(parser: Parser) -> None:
    parser.add_argument("message", metavar="MSG", help="a message's id, or last for the latest that you sent")
    parser.add_argument("--from", dest="joined", metavar="NAME", default="", help="the name with which you joined")


def run(args: argparse.Namespace, context: Context) -> int:
    letter, outcome = messages.show(context.mesh, args.message, args.joined)
    message = letter.message
    facts = (
        f"sent {clock.local(message.sent)}, note {letter.note}" if message.has_note else f"bus line {message.number}"
    )
    if usage := outcome.described["usage"]:
        facts += f"\nused {usage_text.in_full(usage)}"
    text = f"{letters.letter_text(context, letter)}\n\n{facts}\n{letters.outcome_text(context, outcome)}"
    return context.emit(outcome.described, text)
