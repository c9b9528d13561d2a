"""A fleet's status as text: a table of its agents, and some lines below that."""

from collections import defaultdict

from mesh_core.api.fleet_status import FleetStatus
from mesh_core.cli import output, remote_links
from mesh_core.mail.endpoint import Via

HEADINGS = ("ID", "WINDOW", "STATE", "VIA", "QUEUED", "WORKING ON")


def draw(status: FleetStatus, with_advice: bool = False) -> None:
    if listed := rows(status):
        output.table(HEADINGS, listed)
    for line in lines_below(status, with_advice):
        output.say(line)


def rows(status: FleetStatus) -> list[tuple[object, ...]]:
    listed: list[tuple[object, ...]] = []
    for agent in status.agents:
        route, queued = status.routes[agent.instance], status.queued[agent.instance] or ""
        window = f"{agent.window_number}:{agent.window}" if agent.window else "-"  # as tmux's bar has it
        doing = output.doing(status.tasks[agent.instance], status.remarks[agent.instance])
        listed.append((agent.id, window, agent.state, route.via, queued, doing))
    return listed + [(name, "-", "joined", Via.INBOX, unread or "", "") for name, unread in status.joined.items()]


def lines_below(status: FleetStatus, with_advice: bool) -> list[str]:
    typed_into = defaultdict[str, list[str]](list)  # by the reason
    for agent in status.agents:
        if (route := status.routes[agent.instance]).via is Via.TYPED:
            typed_into[route.reason].append(agent.id)
    lines = [f"Typed into {', '.join(ids)}: {reason}." for reason, ids in typed_into.items()]
    if not status.agents and not status.joined:
        lines.append("No agents. To start one: mesh-open TOOL")
    if not status.is_running:
        lines.append("No fleet is running. To start it: ta")
    lines += remote_links.lines(status.remotes, with_advice)
    if status.inbox:
        lines.append(f"{status.inbox} unread for operator: mesh-inbox")
    return lines
