"""The bus: an append log of JSON events, one a line.

- Each `append` is one write, synced before it returns. It waits only briefly for another writer.
- No event is appended that `parse` would refuse.
"""

from __future__ import annotations

from mesh_core.base import append_log, clock, json_limits, wake_up
from mesh_core.base.append_log import AppendLog
from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.quick_start import TYPE_CHECKING, json_line
from mesh_core.base.workspace import BUS, Workspace

if TYPE_CHECKING:
    from typing import Any

VERSION = 1
LONGEST_LINE = 16 << 20
MOST_VALUES = 500_000
WAKE = "wake"

_DEEPEST_EVENT = 500  # what a reader can parse depends on its stack, and is never less than this
_LOCK_SECONDS = 0.05
_TOO_LONG = f"longer than {LONGEST_LINE >> 20} MiB"
_TOO_MANY_VALUES = f"made of more than {MOST_VALUES:,} JSON values"
_TOO_DEEP = "nested too deeply"

_stuck_locks: set[str] = set()  # the workspaces where the last wait for the lock was in vain


def event(name: str, about: str, /, **fields: object) -> dict[str, object]:
    """`about` is the id of the message, plan or team that the event concerns."""
    return {"v": VERSION, "ts": clock.stamp(), "event": name, "id": about, **fields}


def open_log(workspace: Workspace, mode: int = append_log.READ) -> AppendLog:
    return AppendLog(workspace.mesh, BUS, mode, LONGEST_LINE)


def append(workspace: Workspace, *events: dict[str, object]) -> None:
    """All of the events or none. With no events, this only ends a last line that lacks its newline."""
    lines = b"".join(map(_line, events))
    with open_log(workspace, append_log.WRITE | append_log.CREATE) as log:
        # The lock's holder may be suspended. That is waited out once, and not again until the lock has been free.
        if log.lock(0 if workspace.root in _stuck_locks else _LOCK_SECONDS):
            _stuck_locks.discard(workspace.root)
        else:
            _stuck_locks.add(workspace.root)
        log.append(lines)
        log.unlock()
        log.sync()


def _line(record: dict[str, object]) -> bytes:
    try:
        line = encode(json_line(record) + "\n")
    except RecursionError:
        raise _refusal(record, _TOO_DEEP) from None
    if len(line) > LONGEST_LINE:
        raise _refusal(record, _TOO_LONG)
    if json_limits.has_more_values_than(line, MOST_VALUES):
        raise _refusal(record, _TOO_MANY_VALUES)
    if json_limits.nests_deeper_than(line, _DEEPEST_EVENT):
        raise _refusal(record, _TOO_DEEP)
    if record.get("v", VERSION) != VERSION:
        raise _refusal(record, f"not of format version {VERSION}")
    return line


def _refusal(record: dict[str, object], fault: str) -> MeshError:
    return MeshError(
        f"the {record.get('event')!s:.40} event of {record.get('id')!s:.40} is {fault}, so it could not be read back. "
        "Nothing was added to the bus. Put large data in a file, and send its path."
    )


def wake(workspace: Workspace) -> bool:
    """Nudge the dispatcher. False if none is listening."""
    return wake_up.nudge(workspace.run, WAKE)


def has_listener(workspace: Workspace) -> bool:
    """As `wake`, but it starts no round, which a message that is about to be posted would have to wait out."""
    return wake_up.has_listener(workspace.run, WAKE)


def parse(line: bytes) -> dict[str, Any]:
    """Raises ValueError, with the reason, for a line that cannot be used."""
    import json

    if not line.endswith(b"\n"):
        raise ValueError(_TOO_LONG)
    if len(line) > MOST_VALUES and json_limits.has_more_values_than(line, MOST_VALUES):
        raise ValueError(_TOO_MANY_VALUES)
    try:
        record = json.loads(line.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise ValueError("not UTF-8") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError:
        raise ValueError("not one whole JSON object" if line.strip() else "blank") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    if record.get("v", VERSION) != VERSION:
        raise ValueError(f"format version {record['v']!r:.20}, and this agent-mesh reads version {VERSION}")
    return record
