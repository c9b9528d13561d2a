"""agent-mesh discover"""

import argparse
from collections import defaultdict

from mesh_core.api import fleet_status, projects
from mesh_core.cli import all_projects, output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.endpoint import Via

EXAMPLE = "mesh-status --json"
_LONGEST_TASK = 100


def configure(parser: Parser) -> None:
    parser.add_argument("--all", action="store_true", help="every project that has a fleet; works from any folder")


def run(args: argparse.Namespace, context: Context) -> int:
    if args.all:
        return all_projects.report(context, projects.look_at_all(context.mesh.catalog, fleet_status.status), _draw)
    status = fleet_status.status(context.mesh)
    return context.emit(status.describe(), lambda: _draw(status))


def _draw(status: fleet_status.FleetStatus) -> None:
    rows, typed = [], defaultdict[str, list[str]](list)
    for agent in status.agents:
        route, queued = status.routes[agent.instance], status.queued[agent.instance] or ""
        window = f"{agent.window_number}:{agent.window}" if agent.window else "-"  # as tmux's bar has it
        remark, task = status.remarks[agent.instance], output.clipped(status.tasks[agent.instance], _LONGEST_TASK)
        doing = f"{task} ({remark})" if task and remark else task or remark
        rows.append((agent.id, window, str(agent.state), route.via, queued, doing))
        if route.via is Via.TYPED:
            typed[route.reason].append(agent.id)
    rows += [(name, "-", "joined", Via.INBOX, unread or "", "") for name, unread in status.joined.items()]
    if rows:
        output.table(("ID", "WINDOW", "STATE", "VIA", "QUEUED", "WORKING ON"), rows)
        for reason, ids in typed.items():
            output.say(f"Typed into {', '.join(ids)}: {reason}.")
    else:
        output.say("No agents. To start one: mesh-open TOOL")
    if not status.is_running:
        output.say("No fleet is running. To start it: ta")
    if status.inbox:
        output.say(f"{status.inbox} unread for operator: mesh-inbox")
