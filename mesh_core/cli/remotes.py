"""Printing what a remote has said of its agents."""

from mesh_core.api.remote_status import RemoteStatus
from mesh_core.cli import output


def draw(status: RemoteStatus) -> None:
    link = status.link
    output.say(f"Remote {link.name}" + (f", with {link.queued} queued from here" if link.queued else ""))
    rows = [
        (
            agent.id,
            "-" if agent.window_number is None else agent.window_number,
            agent.state,
            agent.queued or "",
            output.doing(agent.task, agent.remark),
        )
        for agent in status.agents
    ]
    if rows:
        output.table(("ID", "WINDOW", "STATE", "QUEUED", "WORKING ON"), rows)
    if status.remark:
        output.say(status.remark if status.answer else f"It cannot be seen: {status.remark}")
