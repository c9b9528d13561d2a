"""Which agent a command ran in, where that can be verified."""

from collections.abc import Collection, Mapping, Sequence

from mesh_core.base.processes import server_pid
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.fleet.runtime import AgentSpec


def claimed(origin: Origin, records: Sequence[Record]) -> Record | None:
    """The agent that an origin points to."""
    for record in records:
        is_in_its_pane = record.present and record.alive and _is_in(origin, record, [record.pane])
        is_its_helper = record.present and _is_in(origin, record, record.helpers)
        is_its_session = bool(record.session) and origin == Origin(OriginKind.SESSION, record.session)
        if is_in_its_pane or is_its_helper or is_its_session or origin == Origin(OriginKind.INSTANCE, record.instance):
            return record
    return None


def _is_in(origin: Origin, record: Record, panes: Sequence[str]) -> bool:
    return any(origin == Origin(OriginKind.PANE, f"{server_pid(record.server)} {pane}") for pane in panes)


def verified(
    origin: Origin, records: Sequence[Record], runtimes: Mapping[str, AgentSpec], resting: Collection[str] = ()
) -> Record | None:
    """Hand-started agents of some runtimes share one environment, so a pane named in it proves nothing
    unless all the others are `resting`, and so cannot be running a command."""
    record = claimed(origin, records)
    if record and _is_in(origin, record, record.helpers):
        return None  # neither a person nor that agent
    if not record or record.launched or origin.kind is OriginKind.INSTANCE:
        return record
    runtime = runtimes.get(record.tool)
    if not runtime or not runtime.shares_environment:
        return record
    siblings = (other for other in records if other.tool == record.tool and other is not record and not other.launched)
    another_may_be_the_caller = any(
        other.present and other.alive and other.instance not in resting for other in siblings
    )
    return None if another_may_be_the_caller else record
