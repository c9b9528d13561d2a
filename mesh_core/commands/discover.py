"""agent-mesh discover

The rule in base/quick_start.py holds here, until the dispatcher has been asked.
"""

from __future__ import annotations

from mesh_core.base.errors import UsageError
from mesh_core.base.quick_start import TYPE_CHECKING
from mesh_core.cli import status_question

if TYPE_CHECKING:
    import argparse

    from mesh_core.cli.context import Context
    from mesh_core.cli.parser import Parser

EXAMPLE = "mesh-status --json"
DEFAULTS = {"remote": None, "all": False}


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("remote", metavar="REMOTE", nargs="?", help="list this remote's agents instead")
    add("--all", action="store_true", help="every project that has a fleet, and every remote; works from any folder")


def run(args: argparse.Namespace, context: Context) -> int:
    if args.all or args.remote:
        return _ask_remotes(args, context)
    printed = status_question.ask(context.mesh.workspace, context.mesh.socket, context.json)
    return _look(context) if printed is None else context.emit_bytes(printed)


def _look(context: Context) -> int:
    from mesh_core.api import fleet_status
    from mesh_core.cli import status_text

    status = fleet_status.status(context.mesh)
    return context.emit(status.describe(), lambda: status_text.draw(status, with_advice=True))


def _ask_remotes(args: argparse.Namespace, context: Context) -> int:
    from mesh_core.api import all_remotes, fleet_status
    from mesh_core.cli import all_projects, remotes, status_text

    if args.all and args.remote:
        raise UsageError("give a remote or --all, not both.")
    if args.all:
        return all_projects.report(context, fleet_status.status, status_text.draw, all_remotes.BRIEF_SECONDS)
    status = all_remotes.one(context.mesh, args.remote)
    return context.emit(status.describe(), lambda: remotes.draw(status))
