"""agent-mesh reply"""

from __future__ import annotations

from mesh_core.base.errors import UsageError
from mesh_core.commands import posting
from mesh_core.commands.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

EXAMPLE = "mesh-reply m7k2q9x4td 'DONE: the tests pass'"
TAKES_TEXT = True
_USAGE = "mesh-reply [OPTIONS] MSG TEXT..."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    posting.add_body_options(parser)


def run(args: argparse.Namespace, context: Context) -> int:
    if len(args.words) < 2 or not args.words[0]:
        raise UsageError(f"give a message's id and your answer.\nusage: {_USAGE}\nexample: {EXAMPLE}")
    summary = " ".join(args.words[1:])
    posting.require_text(summary, EXAMPLE)
    route: dict[str, object] = {"kind": "reply", "reply_to": args.words[0]}
    ids = posting.post(context, [route], summary, posting.read_body(args, context))

    from mesh_core.commands import following  # only now: the dispatcher types while this loads

    return following.after_posting(context, ids, several=False, wait=False, seconds=None)
