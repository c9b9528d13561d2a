"""Following posted messages until there is something to say, and saying it."""

import contextlib
from collections.abc import Sequence

from mesh_core.api.handle import Mesh
from mesh_core.base import bus
from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.mail import outbox, waiting
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import Message
from mesh_core.mail.reader import Reader

_NO_MAILBOX = "nobody"
SETTLE_SECONDS = 20.0


def start_dispatcher(context: Mesh) -> None:
    if not bus.wake(context.workspace):
        from mesh_core.dispatch import autostart, reload

        autostart.ensure_running(reload.load_fleet(context.workspace, context.catalog, context.socket_option))


def nudge_dispatcher(context: Mesh) -> None:
    """For a command that has done its part, and can go on without one."""
    with contextlib.suppress(Unreachable):
        start_dispatcher(context)


def own_mailbox(context: Mesh) -> str:
    from mesh_core.fleet import identity, registry

    if (origin := Origin.parse(outbox.origin())).kind is OriginKind.RUN:
        return _NO_MAILBOX  # it has no mail of its own, and must not take the operator's
    runtimes = {row.tool: row for row in context.catalog.rows}
    records = registry.load(context.workspace)
    if record := identity.verified(origin, records, runtimes):
        return record.instance
    return _NO_MAILBOX if identity.claimed(origin, records) else OPERATOR


def reader(context: Mesh) -> Reader:
    from mesh_core.fleet import fleet, registry

    mailbox = own_mailbox(context)
    record = next((each for each in registry.load(context.workspace) if each.instance == mailbox), None)
    if not record:
        return Reader(context.store, mailbox, None)
    runtimes = {row.tool: row for row in context.catalog.rows}
    with contextlib.suppress(MeshError):  # a broken config must not keep an answer from its reader
        runtimes = fleet.configure(context.catalog)[1]
    return Reader(context.store, mailbox, runtimes.get(record.tool) or AgentSpec("", record.tool, "", ""))


def until_settled(
    context: Mesh, ids: Sequence[str], seconds: float = SETTLE_SECONDS, or_accepted: bool = False
) -> list[Message]:
    """Until each is delivered, refused or held."""
    start_dispatcher(context)
    for messages in waiting.watch(context.store, ids, seconds, lambda: start_dispatcher(context)):
        if all(waiting.is_settled(each) or (or_accepted and each.accepted) for each in messages):
            break
    return messages
