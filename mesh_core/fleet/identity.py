"""For any waiting command of release 0.1.0 that outlives an upgrade, and only then asks which agent ran it.

It imports this among its own modules, so an origin is text and the records are that release's.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mesh_core.base.processes import server_pid


def claimed(origin: str, records: Sequence[Any]) -> Any:
    for record in records:
        in_pane = record.present and record.alive and origin == f"pane {server_pid(record.server)} {record.pane}"
        if in_pane or origin == f"instance {record.instance}":
            return record
    return None


def verified(origin: str, records: Sequence[Any], runtimes: Mapping[str, Any], resting: Collection[str] = ()) -> Any:
    record = claimed(origin, records)
    runtime = record and runtimes.get(record.tool)
    if not runtime or not runtime.shares_environment or record.launched or origin.startswith("instance"):
        return record
    others = (other for other in records if other.tool == record.tool and other is not record)
    started_by_hand = (other for other in others if other.present and other.alive and not other.launched)
    another_may_be_the_caller = any(other.instance not in resting for other in started_by_hand)
    return None if another_may_be_the_caller else record
