"""agent-mesh reply"""

from __future__ import annotations

from mesh_core.api import posting
from mesh_core.base.errors import UsageError
from mesh_core.cli import bodies
from mesh_core.cli.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

EXAMPLE = "mesh-reply m7k2q9x4td 'DONE: the tests pass'"
TAKES_TEXT = True
# Taken for text, one of these would close the request with the wrong answer.
OPTIONS_AFTER_ID = ("--ask", "--progress", "--body", "--body-file", "--json")
_USAGE = "mesh-reply [OPTIONS] MSG TEXT..."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    bodies.add_body_options(parser)
    parser.add_argument("--progress", action="store_true", help="report, and leave the request open; wakes nobody")
    parser.add_argument("--ask", action="store_true", help="ask its sender a question; the request stays open")


def run(args: argparse.Namespace, context: Context) -> int:
    has_body = bool(args.body or args.body_file)
    if len(args.words) < (1 if has_body else 2) or not args.words[0]:
        raise UsageError(f"give a message's id and your answer.\nusage: {_USAGE}\nexample: {EXAMPLE}")
    if len(args.words) > 2 and args.words[-1] in ("--ask", "--progress"):  # as text, it would close the request
        raise UsageError(f"put {args.words[-1]} before the id, or quote your text; nothing was sent.")
    if args.progress and args.ask:
        raise UsageError("give --progress or --ask, not both; nothing was sent.")
    request, summary, body = args.words[0], " ".join(args.words[1:]), bodies.read_body(args, context)
    if not args.words[1:]:
        summary, body = body.strip(), ""
    bodies.require_text(summary, EXAMPLE)
    route: dict[str, object] = {"kind": "progress" if args.progress else "reply", "reply_to": request}
    if args.ask:
        route = {"kind": "request", "about": request}
    ids = posting.post(context, [route], summary, body)

    from mesh_core.cli import letters  # only now: the dispatcher types while this loads

    return letters.after_posting(context, ids, several=False, wait=False, seconds=None)
