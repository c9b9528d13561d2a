"""How bus events fold into a message. Pure.

Anyone can append to the bus, so each event may set only its own fields, of the right type, and only
from the statuses where it makes sense. Any other is ignored: a late event cannot undo an earlier one.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from mesh_core.fleet.holds import Hold
from mesh_core.fleet.origin import Origin
from mesh_core.mail.endpoint import Via
from mesh_core.mail.events import EventName
from mesh_core.mail.message import OPEN, QUEUED, Kind, Message, MessageStatus, with_values
from mesh_core.mail.usage import Usage

# Raise this when a function here, in `bare_lines`, `message_index` or `packed_message` comes to give another result for
# the same bus. A change to `Message` or to `TRANSITIONS` is noticed without it.
_REVISION = 6


@dataclass(frozen=True)
class Transition:
    applies: tuple[MessageStatus, ...]
    takes: str = ""  # the event's fields that are copied
    sets: dict[str, Any] = field(default_factory=dict)


def _to(status: MessageStatus) -> dict[str, Any]:
    return _FREE | {"status": status}


_ANY = tuple(MessageStatus)
_UNFINISHED = (*OPEN, MessageStatus.UNCONFIRMED)
_FREE: dict[str, Any] = {"reason": "", "hold": Hold.NONE}
_SENT = "kind from to summary manual context constraints expected_output reply_to about parent"
_ROUTE = "from_instance to_instance server"
POSTED_FIELDS = f"{_SENT} {_ROUTE} origin terminal socket owner automatic limited accepts needs_verdict starter"
POSTED_FIELDS += " steer interrupt fresh inferred expires opens has_its_files"
POSTED_FIELDS += " far_ref accept task_chain delegation_depth earlier_wakes"
_ADMITTED = f"{_SENT} {_ROUTE} task_chain delegation_depth sent by_person woken_by chain warning"
_LOST = "reason reply remarks orphaned from from_instance to told"
TRANSITIONS = {
    EventName.ACCEPTED: Transition((MessageStatus.PENDING,), _ADMITTED, _FREE),
    EventName.HELD: Transition(OPEN, "reason hold"),
    EventName.TYPING: Transition(QUEUED, "line pane pastes running_before via", _to(MessageStatus.PENDING)),
    EventName.STARTING: Transition((MessageStatus.PENDING,), "via running_before", _FREE),
    EventName.RETURNED: Transition((MessageStatus.PENDING,), "reason", _FREE),
    EventName.LEAVING: Transition((MessageStatus.PENDING,), "far_bus via", _FREE | {"is_open_there": True}),
    EventName.FORWARDED: Transition(_ANY, "far_id far_name"),
    EventName.SETTLED: Transition(_ANY, sets={"is_open_there": False, "cancelling": ""}),
    EventName.LOST: Transition(OPEN, "reason", _to(MessageStatus.UNCONFIRMED)),
    EventName.INTERRUPTED: Transition(QUEUED, "warning has_stopped_a_turn", _FREE | {"has_interrupted": True}),
    EventName.REFRESHED: Transition(QUEUED, sets=_FREE | {"has_refreshed": True}),
    EventName.WARNED: Transition(QUEUED, "warning"),
    EventName.BUNDLED: Transition(QUEUED, "rides_with"),
    EventName.NOTIFIED: Transition(QUEUED, "reason hold", _to(MessageStatus.NOTIFIED)),
    EventName.DELIVERED: Transition((*QUEUED, MessageStatus.UNCONFIRMED), "reason via", _to(MessageStatus.DELIVERED)),
    EventName.UNCONFIRMED: Transition(QUEUED, "reason via", _to(MessageStatus.UNCONFIRMED)),
    EventName.COMPLETED: Transition(_UNFINISHED, "reply remarks", _to(MessageStatus.COMPLETED)),
    EventName.FAILED: Transition(_UNFINISHED, _LOST, _to(MessageStatus.FAILED)),
    EventName.CANCELLED: Transition(_UNFINISHED, "reason", _to(MessageStatus.CANCELLED)),
    EventName.READ: Transition(_ANY, sets={"read": True}),
    EventName.PRINTED: Transition(OPEN, sets={"printed": True}),
    EventName.REMARKED: Transition(_UNFINISHED, "remarks", {"remarked": True}),
    EventName.PROGRESSED: Transition(_UNFINISHED, "progress"),
    EventName.ASKED: Transition(_UNFINISHED, "questions"),
    EventName.REMINDED: Transition(OPEN, sets={"reminded": True, "remarked": False}),
    EventName.UNANSWERED: Transition(OPEN, "reason", {"unanswered": True, "hold": Hold.UNANSWERED}),
    EventName.STOPPED: Transition(OPEN, "stopped_by"),
    EventName.SPENT: Transition(_ANY, "usage usage_until"),
    EventName.TOLD: Transition(_ANY, sets={"told": True}),
    EventName.RESENT: Transition(_ANY, "resent", {"told": True}),
}
# The fields that JSON has as text, and how to read each.
FROM_TEXT: dict[str, Callable[[str], object]] = {
    "kind": Kind,
    "status": MessageStatus,
    "hold": Hold,
    "via": Via,
    "origin": Origin.parse,
    "usage": Usage.parse,
}
_RENAMED = {"from": "sender", "delegation_depth": "depth"}  # the bus's word -> ours
_TYPES = {declared.name: declared.type for declared in fields(Message)}
_WANTED = {list[str]: "a list of texts", int: "a whole number", bool: "true or false"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def signature() -> str:
    """Differs between two releases whose folds differ, so that neither takes the other's index for its own."""
    return repr((_REVISION, vars(Message("")), POSTED_FIELDS, TRANSITIONS, list(Kind), list(Hold), list(Via)))


def fold(message: Message | None, event: dict[str, Any], number: int) -> Message | None:
    """The message after an event, which is on bus line `number`. Raises ValueError for one that is malformed."""
    name, when = EventName(event["event"]), checked("sent", event.get("ts", ""))
    if name is EventName.MESSAGE:
        return message or Message(event["id"], when, number, updated=when, **_taken(event, POSTED_FIELDS))
    if name is EventName.ACCEPTED and not message:  # an earlier release took a bare line that is past today's limits
        message = Message(event["id"], when, number, updated=when)
    transition = TRANSITIONS[name]
    changes = transition.sets | _taken(event, transition.takes)
    if not message or (name is EventName.ACCEPTED and message.accepted):
        return message
    if message.status not in transition.applies and not _replaces_its_reply(message, changes, event):
        return message
    if name is EventName.FAILED and event.get("expired") and not message.may_expire:
        return message  # a command took it first
    waits_for_the_remote = message.is_open_there and not message.owner  # a plan must be able to go on
    if name is EventName.CANCELLED and waits_for_the_remote and not event.get("final"):
        changes = {"cancelling": changes["reason"] or "it was withdrawn"}
    if name is EventName.ACCEPTED:
        changes["accepted"] = when or message.sent
    if name in (EventName.TYPING, EventName.STARTING, EventName.BUNDLED):
        changes["handed_over"] = when
    if "status" in changes:
        changes["updated"] = when
    is_taken_back = name is EventName.RETURNED and message.via is Via.NATIVE
    changes["via"] = None if is_taken_back else message.via or changes.get("via") or _implied_via(message, name)
    return with_values(message, changes)


def _implied_via(message: Message, name: EventName) -> Via | None:
    """For an event that does not say, as none does that format 1's first release wrote."""
    if name is EventName.TYPING or (message.rides_with and name in (EventName.DELIVERED, EventName.UNCONFIRMED)):
        return Via.TYPED
    if name is EventName.DELIVERED:
        return Via.HEADLESS if message.receiver.is_headless else Via.INBOX
    return None


def _replaces_its_reply(message: Message, changes: dict[str, Any], event: dict[str, Any]) -> bool:
    """A DONE or FAIL may follow a reply that had neither. It names that reply, so a stray late event cannot."""
    is_answered = message.status is MessageStatus.COMPLETED and bool(message.reply)
    return is_answered and bool(changes.get("reply")) and event.get("replaces") == message.reply


def _taken(event: dict[str, Any], keys: str) -> dict[str, Any]:
    named = ((_RENAMED.get(key, key), event[key]) for key in keys.split() if key in event)
    return {name: checked(name, value) for name, value in named}


def checked(name: str, value: Any) -> Any:
    """A value as the message's field of that name has it. Raises ValueError if it has the wrong type."""
    if name == "usage":
        return Usage.of(value)
    if name in FROM_TEXT and isinstance(value, str):
        return FROM_TEXT[name](checked("summary", str(value))[:200])
    kind: Any = _TYPES[name]
    if kind == list[str] and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [checked("summary", item) for item in value]
    if type(value) is not kind or (kind is int and not 0 <= value < 1 << 31):
        raise ValueError(f"{name} has the wrong type; it must be {_WANTED.get(kind, 'text')}")
    return _SURROGATE.sub("?", value) if kind is str and not value.isascii() else value
