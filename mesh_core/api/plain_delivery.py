"""Seeing a message that has just been posted go the usual way, without the index or the fold.

To load those takes far longer than a delivery, and takes the processor from it. So this reads only the bus's new lines,
and gives up at anything out of the ordinary, for `following` to explain.
"""

from __future__ import annotations

from mesh_core.base import bus, polling
from mesh_core.base.quick_start import TYPE_CHECKING
from mesh_core.base.workspace import Workspace

if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_PATIENCE_SECONDS = 0.5  # `following` also starts a dispatcher again, so it must not be kept waiting for long
_ON_ITS_WAY = ("starting", "typing", "notified")  # see mail/events.py
_WORTH_TELLING = ("reason", "warning", "hold")


def receiver(workspace: Workspace, message: str, offset: int) -> str:
    """Whom it was delivered to, or an empty string if there is more to say. Its lines come after `offset`."""
    if not bus.has_listener(workspace):
        return ""
    return receiver_by(_events(workspace, message, offset))


def receiver_by(events: Iterator[dict[str, Any]]) -> str:
    """As `receiver`, given the message's own events. It reads no further than it must."""
    if not _is_plain(next(events, {}), "message"):
        return ""
    accepted = next(events, {})
    if not _is_plain(accepted, "accepted"):
        return ""
    ending = next((event for event in events if not _is_plain(event, *_ON_ITS_WAY)), {})
    return str(accepted.get("to", "")) if _is_plain(ending, "delivered") else ""


def _is_plain(event: dict[str, Any], *names: str) -> bool:
    return event.get("event") in names and not any(event.get(field) for field in _WORTH_TELLING)


def _events(workspace: Workspace, message: str, offset: int) -> Iterator[dict[str, Any]]:
    """The message's events, as they come. They end when the time is up, or at one that cannot be read."""
    try:
        with bus.open_log(workspace) as log:
            for _ in polling.watch(_PATIENCE_SECONDS):
                for line, end in log.lines(offset):
                    offset = end
                    if message.encode() in line and (event := bus.parse(line)).get("id") == message:
                        yield event
    except (OSError, ValueError):
        return
