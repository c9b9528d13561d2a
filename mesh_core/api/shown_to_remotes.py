"""The answers to a remote's `status`, `peek` and `trace`. It sees and reads only what its grant accepts."""

from dataclasses import dataclass, replace
from typing import Any

from mesh_core.api import far_traces, fleet_status, looking, trace_tree
from mesh_core.api.fleet_status import FleetStatus
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo
from mesh_core.api.remote_status import JOINED, Answer, RemoteAgent
from mesh_core.base import schema
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.fleet import addresses, hosted
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.registry import Record
from mesh_core.fleet.states import State
from mesh_core.link import identity
from mesh_core.link.questions import Question

_MOST_LINES = 5000
_MOST_CHARACTERS = 200_000  # of a peek, so that it fits in a frame
_PREVIEW_CHARACTERS = 200_000  # of all the screens in one status


@dataclass(frozen=True)
class _PeekAt:
    agent: str
    lines: int


def status(mesh: Mesh, question: Question) -> dict[str, Any]:
    grant = question.grant
    try:
        found = fleet_status.status(mesh)
    except NoFleet:
        return dict(schema.to_table(Answer(accepts_everyone=grant.accepts_everyone)))
    records = {record.instance: record for record in (found.view.records if found.view else ())}
    accepted = [agent for agent in found.agents if _may_see(mesh, question, agent.id, records.get(agent.instance))]
    room = _PREVIEW_CHARACTERS // max(len(accepted), 1) if question.arguments.get("screens") is True else 0
    agents = [_shown(found, agent, room) for agent in accepted]
    if not grant.accepts_everyone:
        theirs = _tasks_from(mesh, question)
        agents = [
            shown if (agent.instance, shown.task) in theirs else replace(shown, task="")
            for agent, shown in zip(accepted, agents, strict=True)
        ]
    outside = ((name, unread) for name, unread in found.joined.items() if grant.accepts(name))
    agents += [RemoteAgent(name, state=JOINED, queued=unread) for name, unread in outside]
    return dict(schema.to_table(Answer(found.is_running, tuple(agents), grant.accepts_everyone)))


def _may_see(mesh: Mesh, question: Question, name: str, record: Record | None = None) -> bool:
    """Whether the remote may see an agent. A worker that is hosted for another remote needs `--accept all`."""
    grant = question.grant
    if not grant.accepts_everyone and (guest := hosted.find(mesh.workspace, name)):
        return guest.link == question.link.key and grant.accepts(guest.worker.kind)
    return grant.accepts(name, record, mesh.fleet.runtimes)


def _tasks_from(mesh: Mesh, question: Question) -> set[tuple[str, str]]:
    """The receiver's instance and the summary of each open request that the asking side has sent."""
    theirs = (message for message in mesh.store.active() if message.origin.link == question.link)
    return {(message.to_instance, message.summary) for message in theirs}


def _shown(found: FleetStatus, agent: AgentInfo, room: int) -> RemoteAgent:
    """`room` is how much of its screen may go with it."""
    live = found.view.instance(agent.instance) if found.view else None
    screen = live.pane.screen if live and room and agent.state is not State.FOREIGN else None
    return RemoteAgent(
        agent.id,
        agent.tool,
        agent.state,
        agent.window_number,
        found.queued[agent.instance],
        found.tasks[agent.instance],
        "" if agent.state is State.UNKNOWN else found.remarks[agent.instance],  # that one is a command for here
        address=f"{agent.tool}-{agent.ordinal}" if live and not live.option("team") else "",
        screen="\n".join(row.rstrip() for row in screen.rows()).rstrip()[-room:] if screen else "",
    )


def peek(mesh: Mesh, question: Question) -> dict[str, Any]:
    asked = schema.build_known(_PeekAt, question.arguments)
    if (name := mesh.fleet.headless_name(asked.agent)) and question.grant.accepts(name):
        raise MeshError(f"{name} is headless, so it has no pane.")
    try:
        view = looking.look(mesh)
    except NoFleet:
        raise MeshError("no fleet is running, so there is no pane to look at.") from None
    records = [record for record in view.records if _may_see(mesh, question, record.id, record)]
    runtimes = mesh.fleet.runtimes
    if not addresses.any_answers_to(records, asked.agent, runtimes):
        ids = ", ".join(record.id for record in records)
        others = f"Those that you may look at are: {ids}." if ids else "None that you may look at is running."
        raise MeshError(f"there is no agent {asked.agent!r:.80} for you. {others}")
    agent = view.instance(addresses.resolve(asked.agent, records, runtimes).instance)
    assert agent
    if agent.state is State.FOREIGN:
        raise MeshError(f"{agent.id} is foreign: it works outside the workspace, so its screen is not shown.")
    screen = last_lines(mesh.fleet.tmux, agent.pane.id, min(max(asked.lines, 1), _MOST_LINES))
    described = {"id": agent.id, "tool": agent.tool, "state": agent.state, "reason": agent.reason}
    return described | {"screen": screen[-_MOST_CHARACTERS:]}


def trace(mesh: Mesh, question: Question) -> dict[str, Any]:
    """What became of one of its own requests. Only a remote that may ask everyone reads what others wrote."""
    copy = mesh.store.find(identity.copy_id(question.link, str(question.arguments.get("ref"))))
    if not copy:
        raise MeshError("that message is not on this bus.")
    tree = far_traces.completed(mesh, trace_tree.on_this_bus(mesh, copy))
    return far_traces.for_a_remote(tree, with_text=question.grant.accepts_everyone)
