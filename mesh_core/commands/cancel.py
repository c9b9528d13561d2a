"""agent-mesh cancel"""

import argparse

from mesh_core.api import interrupting, messages
from mesh_core.base.errors import OK, REFUSED
from mesh_core.cli import letters
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.endpoint import EndpointKind, Via
from mesh_core.mail.message import MessageStatus

EXAMPLE = "agent-mesh cancel --interrupt m7k2q9x4td"


def configure(parser: Parser) -> None:
    parser.add_argument("message", metavar="MSG", help="a message that is queued, or a request that is open")
    parser.add_argument("--interrupt", action="store_true", help="also stop the turn that is working on it")
    parser.add_argument(
        "--force", action="store_true", help="for a remote's: give it up, even if the remote cannot be told"
    )


def run(args: argparse.Namespace, context: Context) -> int:
    outcome = messages.cancel(context.mesh, args.message, args.force)
    message, lines = outcome.message, [letters.outcome_text(context, outcome)]
    stops = interrupting.stop_work_on(context.mesh, [message]) if args.interrupt else []
    lines += [letters.outcome_text(context, stop) for stop in stops]
    if not stops and message.via is Via.TYPED:
        lines.append(f"It had been typed, so {message.to} may be at work on it, or have it in its input box.")
    elif not stops and message.is_handed_over and message.receiver.kind is EndpointKind.AGENT:
        lines.append(f"It had been handed over, so {message.to} may be at work on it.")
    document = outcome.described | ({"interrupts": [stop.described for stop in stops]} if args.interrupt else {})
    has_failed = any(stop.message.status is MessageStatus.FAILED for stop in stops)
    return context.emit(document, "\n".join(lines), REFUSED if has_failed else OK)
