"""Bare lines: work that any program may append to the bus, with no lock, id or note."""

import json
from typing import Any

from mesh_core.base import bus, json_limits
from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.workspace import Workspace
from mesh_core.mail import fold, outbox
from mesh_core.mail.events import EventName
from mesh_core.mail.limits import DEEPEST_PAYLOAD, LONGEST_NAME

_NEEDED = ("from", "to", "task")
_ENVELOPE = ("context", "constraints", "expected_output")


def checked_sender(record: dict[str, Any]) -> str:
    """Raises ValueError for a line that cannot stand for a message."""
    for key in _NEEDED:
        value = record.get(key)
        if not isinstance(value, str) or not value or value.isspace():
            raise ValueError(f'a bare line needs text in "from", "to" and "task", and "{key}" has none')
        if len(value) > LONGEST_NAME and key != "task":
            raise ValueError(f'"{key}" is over {LONGEST_NAME} characters')
    for key in _ENVELOPE:
        if key in record:
            fold.checked(key, record[key])
    sender: str = record["from"]
    return sender if sender.isascii() else fold.checked("sender", sender)


def as_event(record: dict[str, Any], number: int) -> dict[str, Any]:
    """The `message` event that a checked line stands for. Its id is the same in every rebuild."""
    message = outbox.derived_id(f"bare {number} {[record[key] for key in _NEEDED]}")
    given = {key: record[key] for key in ("from", "to", *_ENVELOPE) if key in record}
    return {"event": EventName.MESSAGE, "id": message, "summary": outbox.shortened(record["task"]), **given}


def text(workspace: Workspace, offset: int, most_bytes: int) -> bytes:
    """For its note. Raises MeshError as soon as it is known to be too large."""
    with bus.open_log(workspace) as log:
        line = log.line_at(offset)
    if json_limits.nests_deeper_than(line, DEEPEST_PAYLOAD + 1):
        raise MeshError(f"its payload is nested over {DEEPEST_PAYLOAD} deep. Put it in a file, and name the file.")
    record = bus.parse(line)
    whole = encode(outbox.full_text(record["task"], _shown(record.get("payload"), most_bytes)))
    if len(whole) > most_bytes:
        raise MeshError(
            f"its payload is over {most_bytes} bytes (limits.body_bytes). Put it in a file, and name the file."
        )
    return whole


def _shown(payload: object, most: int) -> str:
    """It stops once it is past `most`, since indenting can make a payload many times longer."""
    if payload is None or isinstance(payload, str):
        return payload or ""
    pieces, length = [], 0
    for piece in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(payload):
        pieces.append(piece)
        length += len(piece)
        if length > most:
            break
    return f"```json\n{''.join(pieces)}\n```"
