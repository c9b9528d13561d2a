"""Giving an agent outside the fleet a mailbox, and taking it away."""

from dataclasses import asdict, dataclass
from typing import Any

from mesh_core.api import caller, dispatching, plans, posting
from mesh_core.api.handle import Mesh
from mesh_core.base import polling
from mesh_core.base.errors import MeshError, Unreachable, suggest
from mesh_core.fleet import joined, name_rules
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import Message
from mesh_core.mail.outbox import NAME_VARIABLE

_SETTLE_SECONDS = 20.0
_LOOK_SECONDS = 0.5


@dataclass(frozen=True)
class Membership:
    name: str
    joined: bool
    # On leaving:
    forwarded: tuple[str, ...] = ()  # the unread answers and notices, which go to the operator
    failed: tuple[str, ...] = ()  # the requests that it has not answered

    def describe(self) -> dict[str, Any]:
        return asdict(self)


def join(mesh: Mesh, name: str) -> Membership:
    _refuse_an_agent_of_the_fleet(mesh, "has an address already, which mesh-status shows")
    if known := joined.find(mesh.workspace, name):
        raise MeshError(_has_joined(known))
    name_rules.refuse_if_taken(mesh.fleet, name, plans.present_agents(mesh))
    posting.check_bus(mesh)
    if not joined.add(mesh.workspace, name):
        raise MeshError(_has_joined(name))
    return Membership(name, joined=True)


def _has_joined(name: str) -> str:
    return (
        f"{name} has joined already, and its mailbox is kept. If that was you, there is no need to join again: just "
        f"set {NAME_VARIABLE}={name}, or give --from {name}. Otherwise choose another name."
    )


def leave(mesh: Mesh, given: str) -> Membership:
    """The dispatcher settles its mail, as it does for an agent that has died."""
    _refuse_an_agent_of_the_fleet(mesh, "may not close another's mailbox")
    workspace = mesh.workspace
    if not (name := joined.find(workspace, given)):
        raise MeshError(f"nobody has joined as {given!r:.80}.{suggest(given, joined.names(workspace))}")
    if mesh.caller.joined not in ("", name):
        raise MeshError(f"you are {mesh.caller.joined}, and only {name} or a person may close its mailbox.")
    mail = _mail(mesh, name)
    joined.remove(workspace, name)
    for _ in polling.watch(_SETTLE_SECONDS, _LOOK_SECONDS):
        if not _mail(mesh, name):
            break
        try:
            dispatching.start(mesh)
        except Unreachable:
            break  # the next one to run settles it
    forwarded = tuple(message.id for message in mail if not message.awaits_reply)
    return Membership(name, False, forwarded, tuple(message.id for message in mail if message.awaits_reply))


def _mail(mesh: Mesh, name: str) -> list[Message]:
    """What it has not read, or not answered."""
    store, instance = mesh.store, Endpoint.joined(name).instance
    store.refresh()
    owed = (message for message in store.for_dispatcher() if message.to_instance == instance and message.awaits_reply)
    return list({message.id: message for message in (*owed, *store.unread(instance))}.values())


def _refuse_an_agent_of_the_fleet(mesh: Mesh, why: str) -> None:
    if caller.by_origin(mesh.workspace, mesh.catalog).is_in_the_fleet:
        raise MeshError(f"an agent of the fleet {why}; nothing was done.")
