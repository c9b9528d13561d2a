"""agent-mesh show"""

import argparse

from mesh_core.base import clock
from mesh_core.base.errors import OK
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.mail import notes

EXAMPLE = "agent-mesh show m7k2q9x4td"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("message", metavar="MSG", help="a message's id")


def run(args: argparse.Namespace, context: Context) -> int:
    message = context.store.get(args.message)
    facts = f"sent {clock.local(message.sent)}, note {notes.place(context.workspace, message.id)}"
    text = f"{letters.letter(context, message)}\n\n{facts}\n{letters.outcome(context, message)}"
    context.emit(context.store.describe(message), text)
    return OK
