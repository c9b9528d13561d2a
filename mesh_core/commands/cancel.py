"""agent-mesh cancel"""

import argparse

from mesh_core.api import following
from mesh_core.base.errors import OK, MeshError
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.mail import events
from mesh_core.mail.message import QUEUED, MessageStatus

EXAMPLE = "agent-mesh cancel m7k2q9x4td"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("message", metavar="MSG", help="a message that is queued, or a request that is open")


def run(args: argparse.Namespace, context: Context) -> int:
    store = context.store
    before = store.get(args.message)
    if before.status in (*QUEUED, MessageStatus.UNCONFIRMED) or before.awaits_reply:
        store.record(events.cancelled(before.id, "it was withdrawn"))
        following.nudge_dispatcher(context)
    message = store.get(args.message)
    if message.status is not MessageStatus.CANCELLED:
        raise MeshError(f"{message.id} is already {message.status}, so there is nothing to withdraw.")
    text = letters.outcome(context, message)
    if message.line and not message.receiver.is_headless:
        text += f"\nIt had been typed, so {message.to} may be at work on it, or have it in its input box."
    context.emit(store.describe(message), text)
    return OK
