"""Stopping the turns that work on requests which have been withdrawn."""

from collections.abc import Iterable

from mesh_core.api import following, messages, posting
from mesh_core.api.handle import Mesh
from mesh_core.api.messages import Outcome
from mesh_core.mail.endpoint import EndpointKind
from mesh_core.mail.message import Message


def may_be_worked_on(mesh: Mesh, withdrawn: Message) -> bool:
    """Whether an agent in a pane or on a remote, other than the caller, may be at work on it."""
    is_for_an_agent = withdrawn.receiver.kind in (EndpointKind.AGENT, EndpointKind.REMOTE)
    return withdrawn.is_handed_over and is_for_an_agent and withdrawn.to_instance != mesh.caller.mailbox


def stop_work_on(mesh: Mesh, withdrawn: Iterable[Message]) -> list[Outcome]:
    """How each interrupt went. An agent that has moved on to other work is left alone, and a run stops by itself."""
    taken = (request for request in withdrawn if may_be_worked_on(mesh, request))
    ids = [sent for request in taken for sent in posting.interrupt(mesh, request.to, about=request.id).ids]
    if not ids:
        return []
    with following.delivery(mesh, ids) as followed:
        return [messages.outcome(mesh, message) for message in followed.messages]
