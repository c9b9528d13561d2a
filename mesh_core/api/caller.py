"""Who is calling."""

import os
from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import identification, joined, registry
from mesh_core.fleet.fleet import Catalog
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import Message

_NO_MAILBOX = "nobody"  # for a caller that has no mail of its own, and must not take the operator's


@dataclass(frozen=True)
class Caller:
    origin: Origin
    mailbox: str  # an instance
    agent: Record | None = None  # only if that is verified
    joined: str = ""  # its name, if it is an agent outside the fleet that has joined

    @property
    def is_operator(self) -> bool:
        return self.mailbox == OPERATOR

    @property
    def is_in_the_fleet(self) -> bool:
        """Whether it is one of the fleet's agents, or a headless run."""
        return self.origin.is_launched or not (self.is_operator or self.joined)

    def has_sent(self, message: Message) -> bool:
        """Not what the mesh sent in its name, nor for a person what a script sent under a name of its own."""
        if message.origin.is_mesh or message.is_bare:
            return False
        if self.is_in_the_fleet:
            is_known_by_instance = self.agent and message.from_instance
            return message.from_instance == self.mailbox if is_known_by_instance else message.origin == self.origin
        name = (self.joined or OPERATOR).casefold()
        if message.from_instance:
            return message.from_instance == self.mailbox and message.sender.casefold() == name
        # Its sender is not settled yet, or could not be found.
        return not message.origin.is_launched and (message.sender or OPERATOR).casefold() == name


def by_origin(workspace: Workspace, catalog: Catalog) -> Caller:
    """The caller as known by where the command runs, whatever name it gives."""
    origin = Origin.parse(outbox.origin())
    if origin.kind is OriginKind.RUN:
        return Caller(origin, _NO_MAILBOX)
    records = registry.load(workspace)
    if agent := identification.verified(origin, records, {row.tool: row for row in catalog.rows}):
        return Caller(origin, agent.instance, agent)
    return Caller(origin, _NO_MAILBOX if identification.claimed(origin, records) else OPERATOR)


def identify(workspace: Workspace, catalog: Catalog, sender: str = "") -> Caller:
    """`sender` is what `--from` gives, and counts only if it has joined. An agent of the fleet keeps its own name."""
    caller = by_origin(workspace, catalog)
    if caller.is_in_the_fleet:
        return caller
    name = joined.find(workspace, sender) if sender else None
    if not name and (variable := os.environ.get(outbox.NAME_VARIABLE)):
        name = joined.find(workspace, variable)
        if not name:
            raise MeshError(
                f"{outbox.NAME_VARIABLE} is {variable!r:.80}, and nobody has joined {workspace.root} by that name; "
                f"nothing was done. Run agent-mesh join with it, or unset {outbox.NAME_VARIABLE}."
            )
    return Caller(caller.origin, Endpoint.joined(name).instance, joined=name) if name else caller


def as_joined(workspace: Workspace, catalog: Catalog, name: str) -> Caller:
    """The joined agent of that name, for a command whose `--from` can mean nothing else."""
    if by_origin(workspace, catalog).is_in_the_fleet:
        raise MeshError("an agent of the fleet has its own mail, and no other's; nothing was done. Drop --from.")
    if not joined.find(workspace, name):
        raise MeshError(
            f"nobody has joined {workspace.root} as {name!r:.80}, so there is no such mailbox; nothing was done. "
            "Run agent-mesh join with that name, or drop --from."
        )
    return identify(workspace, catalog, name)
