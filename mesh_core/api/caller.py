"""Who is calling."""

from dataclasses import dataclass

from mesh_core.base.workspace import Workspace
from mesh_core.fleet import identification, registry
from mesh_core.fleet.fleet import Catalog
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import OPERATOR

_NO_MAILBOX = "nobody"  # for a caller that has no mail of its own, and must not take the operator's


@dataclass(frozen=True)
class Caller:
    origin: Origin
    mailbox: str  # an instance
    agent: Record | None = None  # only if that is verified

    @property
    def is_operator(self) -> bool:
        return self.mailbox == OPERATOR


def identify(workspace: Workspace, catalog: Catalog) -> Caller:
    origin = Origin.parse(outbox.origin())
    if origin.kind is OriginKind.RUN:
        return Caller(origin, _NO_MAILBOX)
    records = registry.load(workspace)
    if agent := identification.verified(origin, records, {row.tool: row for row in catalog.rows}):
        return Caller(origin, agent.instance, agent)
    return Caller(origin, _NO_MAILBOX if identification.claimed(origin, records) else OPERATOR)
