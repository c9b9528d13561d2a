"""agent-mesh open"""

import argparse
import time
from typing import Any

from mesh_core.api import following, looking
from mesh_core.base.errors import OK, REFUSED, MeshError, NoFleet
from mesh_core.cli.context import Context
from mesh_core.fleet import launch
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.origin import Origin
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import OPERATOR

EXAMPLE = "mesh-open codex -- --model MODEL"
TAKES_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mesh-open [OPTIONS] TOOL [-- FLAGS FOR THE RUNTIME...]"
    parser.add_argument("tool", metavar="TOOL", help="a runtime, such as claude, codex or pi")
    parser.add_argument("--new", action="store_true", help="start one even if another is idle")


def run(args: argparse.Namespace, context: Context) -> int:
    flags = tuple(args.words)
    if flags and _caller_is_an_agent(context):
        raise MeshError(
            "an agent may not pass launch flags, since they can switch approvals off or run any command; nothing was "
            f"opened. Drop them, or ask a person to run this, or to set runtimes.{args.tool}.flags in the config."
        )
    words = ("open", args.tool, *["--new"] * args.new, *(("--", *flags) if flags else ()))
    agent = looking.here_or_relayed(context, lambda: _open(context, args.tool, args.new, flags), *words)
    if problem := agent.pop("problem", None):
        return context.fail(problem, REFUSED, agent)
    context.emit(agent, lambda: _say(context, agent))
    return OK


def _caller_is_an_agent(context: Context) -> bool:
    """A launched agent is known by its environment alone, so that naming another workspace changes nothing."""
    return Origin.parse(outbox.origin()).is_launched or following.own_mailbox(context) != OPERATOR


def _open(context: Context, tool: str, new: bool, flags: tuple[str, ...]) -> dict[str, Any]:
    asked_at, fleet = time.time(), context.fleet
    runtime = fleet.runtime(tool)
    try:
        looking.look(context)  # from a sandbox, this is as far as we get
    except NoFleet:
        path = user_environment(fleet.workspace).get("PATH", "")
        launch.program(runtime, path, fleet.workspace.root)  # or no fleet is started

    from mesh_core.fleet import capacity

    request = capacity.Request(runtime, following.own_mailbox(context), new, asked_at, flags)
    instance, reused = capacity.allocate(fleet, request, context.store.engaged)
    following.start_dispatcher(context)
    problems = launch.wait_until_ready(fleet, [instance])
    if not (agent := discover(fleet).instance(instance)):
        raise MeshError(problems.get(instance, f"{tool} was closed as soon as it was ready."))
    # One that is left waiting for a person is described too, since it is the caller's once that is settled.
    return agent.describe() | {"queued": 0, "reused": reused, "problem": problems.get(instance)}


def _say(context: Context, agent: dict[str, Any]) -> None:
    """The id alone on stdout, so that `mesh-send $(mesh-open codex) ...` works."""
    context.notice(f"{'reusing' if agent['reused'] else 'opened'} window {agent['window']}")
    print(agent["id"])
