"""Bare lines: work that any program may append to the bus, with no lock, id or note."""

import json
from typing import Any

from mesh_core.base import bus
from mesh_core.base.workspace import BUS, Workspace
from mesh_core.mail import outbox

_NEEDED = ("from", "to", "task")


def as_event(record: dict[str, Any], number: int) -> dict[str, Any]:
    """The `message` event that a bare line stands for. Its id is the same in every rebuild."""
    for key in _NEEDED:
        if not isinstance(record.get(key), str) or not record[key].strip():
            raise ValueError(f'a bare line needs text in "from", "to" and "task", and "{key}" has none')
    envelope = {key: record[key] for key in ("context", "constraints", "expected_output") if key in record}
    message = outbox.derived_id(f"bare {number} {[record[key] for key in _NEEDED]}")
    summary = outbox.shortened(record["task"])
    return {
        "event": "message",
        "id": message,
        "from": record["from"],
        "to": record["to"],
        "summary": summary,
    } | envelope


def body(workspace: Workspace, offset: int) -> str:
    with workspace.mesh.reader(BUS) as file:
        file.seek(offset)
        record = bus.parse(file.readline(bus.LONGEST_LINE))
    payload = record.get("payload")
    if payload is None:
        return outbox.full_text(record["task"], "")
    shown = (
        payload if isinstance(payload, str) else f"```json\n{json.dumps(payload, ensure_ascii=False, indent=2)}\n```"
    )
    return outbox.full_text(record["task"], shown)
