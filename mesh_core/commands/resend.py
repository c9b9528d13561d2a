"""agent-mesh resend"""

import argparse

from mesh_core.base.errors import OK
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.mail import resending

EXAMPLE = "agent-mesh resend m7k2q9x4td --to codex-3"


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("message", metavar="MSG", nargs="?", help="a message's id")
    which.add_argument("--orphaned", action="store_true", help="all mail whose receiver died")
    parser.add_argument("--to", metavar="ID", help="another receiver (default: whoever has the name now)")
    parser.add_argument("--from", dest="sender", metavar="ID", help="the sender, if the message has none")


def run(args: argparse.Namespace, context: Context) -> int:
    store = context.store
    messages = store.orphaned() if args.orphaned else [store.get(args.message)]
    if not messages:
        context.emit({"messages": []}, "No mail is orphaned.")
        return OK
    ids = [resending.resend(store, each, args.to, args.sender) for each in messages]
    return letters.after_posting(context, ids, several=args.orphaned, wait=False, seconds=None)
