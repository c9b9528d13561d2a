"""agent-mesh prune"""

import argparse
import time

from mesh_core.base import clock
from mesh_core.base.errors import OK, Unreachable
from mesh_core.cli import values
from mesh_core.cli.context import Context
from mesh_core.fleet import registry
from mesh_core.fleet.discovery import discover
from mesh_core.mail import history

EXAMPLE = "mesh-prune --history 30 --apply"
_NOTHING: dict[str, object] = {"stale": [], "applied": False, "backup": None, "archived": [], "archive": None}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--apply", action="store_true", help="do it; the default is a dry run")
    parser.add_argument(
        "--history",
        metavar="DAYS",
        type=values.days,
        help="leave the agents, and archive the notes of messages that finished this long ago",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    return _forget_agents(args, context) if args.history is None else _archive_notes(args, context)


def _archive_notes(args: argparse.Namespace, context: Context) -> int:
    old = history.old_messages(context.store, clock.stamp(max(time.time() - args.history * 86400, 0)))
    folder, count = context.workspace.archive.path(), f"{len(old)} note{'s' * (len(old) != 1)}"
    if args.apply:
        history.archive(context.workspace, old)
    done = f"Moved {count} to {folder}, where show, trace and resend still look."
    dry = f"{count} would move to {folder}. To do it: mesh-prune --history {args.history:g} --apply"
    context.emit(
        _NOTHING | {"applied": args.apply, "archived": old, "archive": folder},
        (done if args.apply else dry) if old else "No finished message's note is that old.",
    )
    return OK


def _forget_agents(args: argparse.Namespace, context: Context) -> int:
    try:
        living = {agent.id for agent in discover(context.fleet).agents}
    except Unreachable as error:
        return context.fail(f"nothing was changed, since {error}", error.status, _NOTHING)
    stale, backup = registry.prune(context.workspace, args.apply)
    ids = [record.id for record in stale]
    named = ", ".join(f"an earlier {each}" if each in living else each for each in ids)
    done = f"Forgot {named}. The registry's backup is {backup}"
    dry = f"These have no pane: {named}. To forget them: mesh-prune --apply"
    context.emit(
        _NOTHING | {"stale": ids, "applied": args.apply, "backup": backup},
        done if backup else dry if ids else "Nothing is stale.",
    )
    return OK
