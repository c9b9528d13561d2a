"""agent-mesh prune"""

import argparse

from mesh_core.base.errors import OK, Unreachable
from mesh_core.commands.context import Context
from mesh_core.fleet import registry
from mesh_core.fleet.discovery import discover

EXAMPLE = "mesh-prune --apply"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--apply", action="store_true", help="do it, after a backup; the default is a dry run")


def run(args: argparse.Namespace, context: Context) -> int:
    try:
        discover(context.fleet)
    except Unreachable as error:
        nothing: dict[str, object] = {"stale": [], "applied": False, "backup": None}
        return context.fail(f"nothing was changed, since {error}", error.status, nothing)
    stale, backup = registry.prune(context.workspace, args.apply)
    ids = [record.id for record in stale]
    done = f"Forgot {', '.join(ids)}. The registry's backup is {backup}"
    dry = f"These have no pane: {', '.join(ids)}. To forget them: mesh-prune --apply"
    context.emit(
        {"stale": ids, "applied": args.apply, "backup": backup},
        done if backup else dry if ids else "Nothing is stale.",
    )
    return OK
