"""agent-mesh inbox"""

import argparse

from mesh_core.api import following
from mesh_core.base.errors import OK
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.mail import notes, waiting

EXAMPLE = "mesh-inbox"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave the mail unread")


def run(args: argparse.Namespace, context: Context) -> int:
    store, reader = context.store, following.reader(context)
    mail = waiting.mail_for(store, reader.mailbox)
    described = [store.describe(each) | {"text": notes.text(context.workspace, each.id)} for each in mail]
    context.emit({"messages": described}, "\n\n".join(letters.letter(context, each) for each in mail) or "No mail.")
    reader.mark_seen(() if args.keep else mail)
    return OK
