"""agent-mesh join"""

import argparse

from mesh_core.api import joining
from mesh_core.api.joining import Membership
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.outbox import NAME_VARIABLE

EXAMPLE = "agent-mesh join editor"


def configure(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="one plain word: the address at which others write to you")
    parser.add_argument("--leave", action="store_true", help="close that mailbox; its unread mail goes to operator")


def run(args: argparse.Namespace, context: Context) -> int:
    membership = (joining.leave if args.leave else joining.join)(context.mesh, args.name)
    return context.emit(membership.describe(), _left(membership) if args.leave else _joined(membership.name))


def _joined(name: str) -> str:
    return (
        f"Joined as {name}. From now on, set {NAME_VARIABLE}={name} for each command, or give --from {name}.\n"
        f"Mail does not come as a prompt. Read it with: mesh-inbox --from {name}"
    )


def _left(membership: Membership) -> str:
    lines = [f"{membership.name} has left."]
    if membership.forwarded:
        lines.append(f"Its unread mail goes to operator: {', '.join(membership.forwarded)}")
    if membership.failed:
        lines.append(f"The requests that it had not answered fail, with notice: {', '.join(membership.failed)}")
    return "\n".join(lines)
