"""agent-mesh prune"""

import argparse

from mesh_core.api import maintenance
from mesh_core.base.errors import Unreachable
from mesh_core.cli import values
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "mesh-prune --history 30 --apply"
_NOTHING: dict[str, object] = {"stale": [], "applied": False, "backup": None, "archived": [], "archive": None}


def configure(parser: Parser) -> None:
    parser.add_argument("--apply", action="store_true", help="do it; the default is a dry run")
    parser.add_argument(
        "--history",
        metavar="DAYS",
        type=values.days,
        help="leave the agents, and archive the notes of messages that finished this long ago",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    return _forget_agents(context, args.apply) if args.history is None else _archive(context, args.history, args.apply)


def _archive(context: Context, days: float, apply: bool) -> int:
    old = maintenance.prune_notes(context.mesh, days, apply)
    count = f"{len(old.ids)} note{'s' * (len(old.ids) != 1)}"
    if not old.ids:
        text = "No finished message's note is that old."
    elif apply:
        text = f"Moved {count} to {old.archive}, where show, trace and resend still look."
    else:
        text = f"{count} would move to {old.archive}. To do it: mesh-prune --history {days:g} --apply"
    return context.emit(_NOTHING | {"applied": apply, "archived": old.ids, "archive": old.archive}, text)


def _forget_agents(context: Context, apply: bool) -> int:
    try:
        stale = maintenance.prune_agents(context.mesh, apply)
    except Unreachable as error:
        return context.fail(f"nothing was changed, since {error}", error.status, _NOTHING)
    named = ", ".join(f"an earlier {name}" if name in stale.reused_ids else name for name in stale.ids)
    if not stale.ids:
        text = "Nothing is stale."
    elif stale.backup:
        text = f"Forgot {named}. The registry's backup is {stale.backup}"
    else:
        text = f"These have no pane: {named}. To forget them: mesh-prune --apply"
    return context.emit(_NOTHING | {"stale": stale.ids, "applied": apply, "backup": stale.backup}, text)
