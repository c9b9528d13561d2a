"""Sending a message again, as a new one."""

from mesh_core.base.errors import MeshError
from mesh_core.base.settings import NAME, Limits
from mesh_core.mail import bare_lines, events, notes, outbox, person
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import MESH, QUEUED, Kind, Message
from mesh_core.mail.store import MessageStore

_KEPT = ("to", "manual", "context", "constraints", "expected_output", "opens")


def resend(
    store: MessageStore,
    message: Message,
    limits: Limits,
    to: str | None = None,
    sender: str | None = None,
    by_a_joined_agent: bool = False,
) -> str:
    """Post a copy, and return its id. It never steers or interrupts, since the turn may be another's by now."""
    if message.kind is Kind.INTERRUPT:
        raise MeshError(f"{message.id} has no text to send. To stop a turn: agent-mesh interrupt {message.to}")
    if link := message.origin.link:
        raise MeshError(f"{message.id} came from {link.name}, so only that side can send it again; nothing was sent.")
    if message.status in QUEUED:
        raise MeshError(f"{message.id} is still {message.status}. To move it, first: agent-mesh cancel {message.id}")
    if (copy := store.find(message.resent)) and copy.status in QUEUED:
        raise MeshError(f"{message.id} has been resent as {copy.id}, which is still {copy.status}; nothing was sent.")
    text = notes.text(store.workspace, message.id)
    if not text and message.is_bare:  # one that was refused has no note
        text = bare_lines.text(store.workspace, message.bare_offset, limits.body_bytes).decode().strip("\n")
    if not text:
        raise MeshError(f"the note of {message.id}, {message.note}, is missing. Send its text with mesh-send.")
    kept = {key: getattr(message, key) for key in _KEPT}
    kept["fresh"] = message.fresh and not message.has_refreshed
    kept["expires"] = "" if message.is_handed_over or message.printed else message.expires
    kind = Kind.REQUEST if message.kind is Kind.REQUEST else Kind.NOTICE
    route = _sender(message, sender) | ({"to": to} if to else {})
    body = text.removeprefix(message.summary.strip("\n")).lstrip("\n")
    event = outbox.compose(store.workspace, kept | {"kind": kind} | route, message.summary, body)
    if not outbox.is_launched() and not by_a_joined_agent:
        person.leave_mark(store.workspace, str(event["id"]))
    outbox.post(store.workspace, event, events.resent(message.id, str(event["id"])))
    return str(event["id"])


def _sender(message: Message, given: str | None) -> dict[str, object]:
    """The answer goes to whoever first asked. If that agent is unknown by now, it goes to the operator."""
    if given or not message.from_instance:
        return outbox.caller() | {"from": given or message.sender, "parent": message.parent}
    if not Endpoint.stored(message.sender, message.from_instance).is_mailbox:
        return {"origin": f"instance {message.from_instance}", "from": OPERATOR, "parent": message.parent}
    outside = NAME.fullmatch(message.sender) and message.sender != MESH
    return {"from": message.sender if outside else OPERATOR, "parent": message.parent}
