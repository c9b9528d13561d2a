"""agent-mesh discover"""

import argparse
from collections import defaultdict

from mesh_core.api import fleet_status
from mesh_core.base.errors import UsageError
from mesh_core.cli import output, remote_links
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.endpoint import Via

EXAMPLE = "mesh-status --json"


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("remote", metavar="REMOTE", nargs="?", help="list this remote's agents instead")
    add("--all", action="store_true", help="every project that has a fleet, and every remote; works from any folder")


def run(args: argparse.Namespace, context: Context) -> int:
    if args.all or args.remote:
        return _ask_remotes(args, context)
    status = fleet_status.status(context.mesh)
    return context.emit(status.describe(), lambda: _draw(status, with_advice=True))


def _ask_remotes(args: argparse.Namespace, context: Context) -> int:
    from mesh_core.api import all_remotes  # late, so that a plain look loads nothing that dials
    from mesh_core.cli import all_projects, remotes

    if args.all and args.remote:
        raise UsageError("give a remote or --all, not both.")
    if args.all:
        return all_projects.report(context, fleet_status.status, _draw, all_remotes.BRIEF_SECONDS)
    status = all_remotes.one(context.mesh, args.remote)
    return context.emit(status.describe(), lambda: remotes.draw(status))


def _draw(status: fleet_status.FleetStatus, with_advice: bool = False) -> None:
    rows, typed = [], defaultdict[str, list[str]](list)
    for agent in status.agents:
        route, queued = status.routes[agent.instance], status.queued[agent.instance] or ""
        window = f"{agent.window_number}:{agent.window}" if agent.window else "-"  # as tmux's bar has it
        doing = output.doing(status.tasks[agent.instance], status.remarks[agent.instance])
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
    remote_links.draw(status.remotes, with_advice)
    if status.inbox:
        output.say(f"{status.inbox} unread for operator: mesh-inbox")
