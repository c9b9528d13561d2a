"""Which agent a command ran in, where that can be verified."""

from collections.abc import Collection, Sequence

from mesh_core.base.processes import server_pid
from mesh_core.fleet.registry import Record
from mesh_core.fleet.runtime import AgentSpec


def claimed(origin: str, records: Sequence[Record]) -> Record | None:
    """The agent that an origin (see `outbox.origin`) points to."""
    for record in records:
        in_pane = record.present and record.alive and origin == f"pane {server_pid(record.server)} {record.pane}"
        if in_pane or origin == f"instance {record.instance}":
            return record
    return None


def verified(
    origin: str, records: Sequence[Record], runtimes: dict[str, AgentSpec], resting: Collection[str] = ()
) -> Record | None:
    """Hand-started agents of some runtimes share one environment, so a pane named in it proves nothing
    unless all the others are `resting`, and so cannot be running a command."""
    record = claimed(origin, records)
    runtime = record and runtimes.get(record.tool)
    if not record or not runtime or not runtime.shares_environment or record.launched or origin.startswith("instance"):
        return record
    others = (other for other in records if other.tool == record.tool and other is not record)
    doubt = any(each.present and each.alive and not each.launched and each.instance not in resting for each in others)
    return None if doubt else record
