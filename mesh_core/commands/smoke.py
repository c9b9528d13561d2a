"""agent-mesh smoke"""

import argparse
import time

from mesh_core.api import looking
from mesh_core.base import clock
from mesh_core.base.errors import OK, REFUSED
from mesh_core.cli import values
from mesh_core.cli.context import Context
from mesh_core.fleet import capacity, launch
from mesh_core.fleet.states import State

EXAMPLE = "mesh-smoke --quiet --grace 600 --workspace ~/project"
_HEALTHY = (State.IDLE, State.BUSY, State.DRAFT)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="top up every installed runtime, not only the default fleet")
    add("--grace", metavar="SECONDS", type=values.seconds, default=0.0, help="forgive mail younger than this")
    add("-q", "--quiet", action="store_true", help="print nothing when healthy")


def run(args: argparse.Namespace, context: Context) -> int:
    fleet = context.fleet
    extra = [tool for tool in fleet.runtimes if args.all and tool not in fleet.default_tools]
    started, failures = capacity.top_up(fleet, (*fleet.default_tools, *extra))
    unready = launch.wait_until_ready(fleet, started)
    view = looking.look(context)

    missing = {tool: str(error) for tool, error in failures.items() if isinstance(error, launch.NotInstalled)}
    absent = [str(error) for tool, error in failures.items() if tool not in missing]
    absent += [problem for instance, problem in unready.items() if not view.instance(instance)]
    unwell = [f"{each.id} is {each.state}: {each.reason}" for each in view.agents if each.state not in _HEALTHY]
    overdue = [each for each in context.store.queued() if time.time() - clock.seconds(each.sent) >= args.grace]
    problems = [
        *absent,
        *unwell,
        *(f"{each.id} to {each.to} is {each.status}: {each.reason}" for each in overdue[:10]),
    ]
    notices = [notice for tool, notice in missing.items() if tool not in extra]
    counts = {
        "configured": len(view.agents) + len(absent),
        "ok": len(view.agents) - len(unwell),
        "pending": len(overdue),
    }

    verdict = f"{'unhealthy' if problems else 'healthy'}: " + " ".join(f"{key}={n}" for key, n in counts.items())
    text = "" if args.quiet and not problems else "\n".join((verdict, *problems, *notices))
    context.emit(counts | {"healthy": not problems, "problems": problems, "notices": notices}, text)
    return REFUSED if problems else OK
