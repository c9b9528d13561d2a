"""Whom a remote's message may go to. Its name is resolved first, since names move between agents."""

from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.fleet import hosted
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import receivers
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import Message


def receiver(message: Message, snapshot: FleetSnapshot) -> Endpoint:
    """As `receivers.find`. A remote that may not ask everyone is not told who else is here."""
    grant, link = Grant(tuple(message.accept)), message.origin.link
    assert link
    refusal = MeshError(grant.why_not(message.to, link.name))
    if not grant.accept:
        raise refusal
    try:
        to = receivers.find(message, snapshot)
    except Unreachable:
        raise
    except MeshError:
        if grant.accepts_everyone:
            raise
        if grant.accepts(message.to):
            raise MeshError(f"{message.to} names no one agent that is running. Try: mesh-open {message.to}") from None
        raise refusal from None
    if guest := hosted.find(snapshot.fleet.workspace, to.name):  # it takes mail only from the link that opened it
        if guest.link == link.key and grant.accepts(guest.worker.kind):
            return to
        if grant.accepts_everyone:
            raise MeshError(f"{to.name} works for another remote's team. Name another agent.")
        raise refusal
    record = next((record for record in snapshot.present if record.instance == to.instance), None)
    if to.is_remote or not grant.accepts(to.name, record, snapshot.fleet.runtimes):
        raise refusal
    return to
