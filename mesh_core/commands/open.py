"""agent-mesh open"""

import argparse
import time
from typing import Any

from mesh_core.base.errors import OK, MeshError, NoFleet
from mesh_core.commands import following, looking
from mesh_core.commands.context import Context
from mesh_core.fleet import launch
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.environment import user_environment

EXAMPLE = "mesh-open codex"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tool", metavar="TOOL", help="a runtime, such as claude, codex or pi")
    parser.add_argument("--new", action="store_true", help="start one even if another is idle")


def run(args: argparse.Namespace, context: Context) -> int:
    words = ("open", args.tool, *["--new"] * args.new)
    agent = looking.here_or_relayed(context, lambda: _open(context, args.tool, args.new), *words)
    context.emit(agent, lambda: _say(context, agent))
    return OK


def _open(context: Context, tool: str, new: bool) -> dict[str, Any]:
    asked_at, fleet = time.time(), context.fleet
    runtime = fleet.runtime(tool)
    try:
        looking.look(context)  # from a sandbox, this is as far as we get
    except NoFleet:
        launch.program(runtime, user_environment(fleet.workspace).get("PATH", ""))  # or no fleet is started

    from mesh_core.fleet import capacity

    request = capacity.Request(runtime, following.own_mailbox(context), new, asked_at)
    instance, reused = capacity.allocate(fleet, request, context.ledger.engaged)
    following.start_dispatcher(context)
    problems = launch.wait_until_ready(fleet, [instance])
    if problems or not (agent := discover(fleet).instance(instance)):
        raise MeshError(problems.get(instance, f"{tool} was closed as soon as it was ready."))
    return agent.describe() | {"queued": 0, "reused": reused}


def _say(context: Context, agent: dict[str, Any]) -> None:
    """The id alone on stdout, so that `mesh-send $(mesh-open codex) ...` works."""
    context.notice(f"{'reusing' if agent['reused'] else 'opened'} window {agent['window']}")
    print(agent["id"])
