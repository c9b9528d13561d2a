"""A remote worker's state, as far as this side knows it from its mail and its link. Nothing is asked."""

from collections.abc import Sequence

from mesh_core.base.workspace import Workspace
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import Standing, Team, Worker
from mesh_core.link import state
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import Message
from mesh_core.work.teams.remote import mirror


def endpoint(team: Team, worker: Worker) -> Endpoint:
    return Endpoint.remote(Link(worker.remote), team.far_id(worker))


def state_of(workspace: Workspace, team: Team, worker: Worker, mail: Sequence[Message]) -> tuple[State, str]:
    """A remote worker's state, and the reason for it. `mail` is every open message."""
    link, where = Link(worker.remote), f"on {worker.remote}"
    if team.standing is Standing.STOPPED and not _has_been_closed(workspace, worker):
        return State.UNKNOWN, f"it may still be running {where}. To end it: mesh-team stop {team.name}"
    if team.standing is not Standing.RUNNING:
        return State.STARTING if team.standing is Standing.STARTING else State.EXITED, where
    if (known := state.read(workspace, link)).error:
        return State.UNKNOWN, state.why_down(link, known)
    own = [message for message in mail if message.to_instance == endpoint(team, worker).instance]
    if held := next((message for message in own if message.hold in (Hold.BLOCKED, Hold.LIMITED, Hold.DRAFT)), None):
        return State(held.hold), held.reason
    return State.BUSY if any(message.owed and not message.unanswered for message in own) else State.IDLE, where


def _has_been_closed(workspace: Workspace, worker: Worker) -> bool:
    try:
        known = mirror.record(workspace, worker).read()
    except PermissionError:  # a sandbox
        return False
    return not known or known.is_closed
