"""Posting a message: the note first, then the bus line. It needs nothing but a writable workspace.

It runs before a message is on the bus, so the rule in base/quick_start.py holds here.
"""

from __future__ import annotations

import os

from mesh_core.base import bus
from mesh_core.base.files import encode
from mesh_core.base.workspace import Workspace, digest
from mesh_core.mail import notes

EVERYONE = "all"  # as an address; the command that posts turns it into one message each
TOOL_CALL_VARIABLE = "AGENT_MESH_TOOL_CALL"  # set by the MCP server
NAME_VARIABLE = "AGENT_MESH_NAME"  # set by an agent outside the fleet, to the name with which it joined
RELAYED_VARIABLE = "AGENT_MESH_RELAYED"  # set for a command that is run for a sandbox or a remote: it relays nothing
LONGEST_SUMMARY = 2000  # on the bus; the note has all of it
LONGEST_ENVELOPE = 64_000  # characters, of context, constraints and expected output together
LONGEST_EXPIRY = 365 * 86400  # seconds
_MOVED_SESSION = "CLAUDE_JOB_DIR"  # not in a row of the catalog, which is not loaded yet
_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_IN_THE_NOTE = ("from", "to", "kind", "reply_to", "context", "constraints", "expected_output")


def _spell(randomness: bytes) -> str:
    return "m" + "".join(_DIGITS[byte % 32] for byte in randomness)


def new_id() -> str:
    return _spell(os.urandom(9))


def derived_id(key: str) -> str:
    """The same id for the same key. The bus ignores a second message with one id, so a sender that
    crashes and repeats itself still sends once."""
    return _spell(bytes.fromhex(digest(key))[:10])


def origin() -> str:
    """Where this command runs, as its environment has it. The dispatcher verifies it."""
    if run := os.environ.get("AGENT_MESH_RUN"):
        return f"run {run}"
    # In a runtime's daemon, the other variables are those of whichever agent started that.
    if (session := os.environ.get(_MOVED_SESSION)) and "TMUX" not in os.environ:
        return f"session {os.path.basename(session)}"
    if instance := os.environ.get("AGENT_MESH_INSTANCE"):
        return f"instance {instance}"
    server = os.environ.get("TMUX", "").rsplit(",", 2)
    return f"pane {server[1]} {os.environ.get('TMUX_PANE')}" if len(server) == 3 else ""


def is_launched() -> bool:
    """Whether this command runs in an agent or a run that the mesh started."""
    return bool(os.environ.get("AGENT_MESH_RUN") or os.environ.get("AGENT_MESH_INSTANCE"))


def caller() -> dict[str, object]:
    """The fields that say who is sending."""
    return {"origin": origin(), "terminal": any(os.isatty(stream) for stream in (0, 1, 2))}


def clash(manual: bool, steer: bool, interrupt: bool, fresh: bool) -> str:
    """Why these cannot be asked for together; empty if they can."""
    if manual and (steer or interrupt or fresh):
        return "--manual leaves the text for a person to submit, so it does not go with --steer, --interrupt or --fresh"
    if steer and (interrupt or fresh):
        return "--steer is for the running turn, so it does not go with --interrupt or --fresh"
    return ""


def shortened(summary: str) -> str:
    return summary if len(summary) <= LONGEST_SUMMARY else summary[: LONGEST_SUMMARY - 1] + "…"


def full_text(summary: str, body: str) -> str:
    return f"\n{summary}\n" + (f"\n{body}" + "\n" * (not body.endswith("\n")) if body else "")


def compose(
    workspace: Workspace, fields: dict[str, object], summary: str, body: str = "", message: str = ""
) -> dict[str, object]:
    """Write a message's note, and return the event that posts it."""
    given = {key: value for key, value in fields.items() if value}
    event = bus.event("message", message or new_id(), **given, summary=shortened(summary))
    front = {key: event.get(key) for key in _IN_THE_NOTE} | {
        "sent": event["ts"],
        "untrusted": given.get("manual"),
    }
    notes.write(workspace, str(event["id"]), front, encode(full_text(summary, body)))
    return event


def post(workspace: Workspace, *events: dict[str, object]) -> bool:
    """Put events on the bus. False if no dispatcher is listening."""
    bus.append(workspace, *events)
    return bus.wake(workspace)
