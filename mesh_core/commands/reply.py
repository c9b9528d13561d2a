"""agent-mesh reply. The rule in base/quick_start.py holds here."""

from __future__ import annotations

from mesh_core.api import posting
from mesh_core.base.errors import UsageError
from mesh_core.base.quick_start import TYPE_CHECKING
from mesh_core.cli import bodies
from mesh_core.cli.context import Context

if TYPE_CHECKING:
    import argparse

    from mesh_core.cli.parser import Parser

EXAMPLE = posting.REPLY_EXAMPLE
TAKES_TEXT = True
# Taken for text, one of these would close the request with the wrong answer.
OPTIONS_AFTER_ID = ("--ask", "--progress", "--body", "--body-file", "--json", "--from")
_USAGE = "mesh-reply [OPTIONS] MSG TEXT..."


def configure(parser: Parser) -> None:
    parser.usage = _USAGE
    bodies.add_body_options(parser)
    parser.add_argument("--progress", action="store_true", help="report, and leave the request open; wakes nobody")
    parser.add_argument("--ask", action="store_true", help="ask its sender a question; the request stays open")
    parser.add_argument("--from", dest="joined", metavar="NAME", default="", help="the name with which you joined")


def run(args: argparse.Namespace, context: Context) -> int:
    has_body = bool(args.body or args.body_file)
    if len(args.words) < (1 if has_body else 2) or not args.words[0]:
        raise UsageError(f"give a message's id and your answer.\nusage: {_USAGE}\nexample: {EXAMPLE}")
    if len(args.words) > 2 and args.words[-1] in ("--ask", "--progress"):  # as text, it would close the request
        raise UsageError(f"put {args.words[-1]} before the id, or quote your text; nothing was sent.")
    request, summary, body = args.words[0], " ".join(args.words[1:]), bodies.read_body(args, context)
    if not args.words[1:]:
        summary, body = body.strip(), ""
    sent = posting.reply(context.mesh, request, summary, body, progress=args.progress, ask=args.ask, joined=args.joined)

    from mesh_core.cli import sent_report

    return sent_report.report(context, sent)
