"""The events of a message's life, as they go on the bus. `fold` says what each does to the message."""

from collections.abc import Sequence
from enum import StrEnum

from mesh_core.base import bus
from mesh_core.fleet.holds import Hold
from mesh_core.mail.endpoint import Via
from mesh_core.mail.usage import Usage

Event = dict[str, object]


class EventName(StrEnum):
    MESSAGE = "message"  # made by `outbox.compose`, with its note
    ACCEPTED = "accepted"
    HELD = "held"
    TYPING = "typing"
    STARTING = "starting"
    RETURNED = "returned"
    LEAVING = "leaving"
    FORWARDED = "forwarded"
    SETTLED = "settled"
    LOST = "lost"
    INTERRUPTED = "interrupted"
    REFRESHED = "refreshed"
    WARNED = "warned"
    BUNDLED = "bundled"
    NOTIFIED = "notified"
    DELIVERED = "delivered"
    UNCONFIRMED = "unconfirmed"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    READ = "read"
    PRINTED = "printed"
    REMARKED = "remarked"
    PROGRESSED = "progressed"
    ASKED = "asked"
    REMINDED = "reminded"
    UNANSWERED = "unanswered"
    STOPPED = "stopped"
    SPENT = "spent"
    TOLD = "told"
    RESENT = "resent"


def accepted(message: str, **settled: object) -> Event:
    return bus.event(EventName.ACCEPTED, message, **settled)


def refused(message: str, reason: str, sender: str, from_instance: str, to: str, is_told: bool = False) -> Event:
    """The `failed` of a message that was never accepted. It says who sent it, so that they can be told."""
    fields: Event = {"from": sender, "from_instance": from_instance, "to": to}
    return bus.event(EventName.FAILED, message, reason=reason, **fields, **_given(told=is_told))


def held(message: str, reason: str, hold: Hold) -> Event:
    return bus.event(EventName.HELD, message, reason=reason, hold=hold)


def typing(message: str, line: str, pane: str, pastes: int, running_before: Sequence[str]) -> Event:
    """The intent to paste."""
    background = _given(running_before=list(running_before))
    return bus.event(EventName.TYPING, message, line=line, pane=pane, pastes=pastes, via=Via.TYPED, **background)


def starting(message: str, via: Via, running_before: Sequence[str] = ()) -> Event:
    """The intent to hand it over in any way but typing."""
    return bus.event(EventName.STARTING, message, via=via, **_given(running_before=list(running_before)))


def returned(message: str, reason: str) -> Event:
    """Takes that intent back, on proof that the receiver does not have the message."""
    return bus.event(EventName.RETURNED, message, reason=reason)


def leaving(message: str, far_bus: str) -> Event:
    """The intent to send it over a link, to that bus and no other."""
    return bus.event(EventName.LEAVING, message, far_bus=far_bus, via=Via.LINK)


def forwarded(message: str, far_id: str, far_name: str) -> Event:
    """It is on the remote's bus."""
    return bus.event(EventName.FORWARDED, message, far_id=far_id, **_given(far_name=far_name))


def settled(message: str) -> Event:
    """It is not open on the remote, or that is no longer asked."""
    return bus.event(EventName.SETTLED, message)


def lost(message: str, reason: str) -> Event:
    """An `unconfirmed` that may follow `delivered`: the remote has lost its record of it."""
    return bus.event(EventName.LOST, message, reason=reason)


def interrupted(message: str, warning: str = "", has_stopped_a_turn: bool = False) -> Event:
    """Of the message that asked for it: the turn has ended."""
    return bus.event(EventName.INTERRUPTED, message, **_given(warning=warning, has_stopped_a_turn=has_stopped_a_turn))


def refreshed(message: str) -> Event:
    return bus.event(EventName.REFRESHED, message)


def warned(message: str, warning: str) -> Event:
    return bus.event(EventName.WARNED, message, warning=warning)


def bundled(message: str, carrier: str) -> Event:
    return bus.event(EventName.BUNDLED, message, rides_with=carrier)


def notified(message: str, reason: str, hold: Hold) -> Event:
    return bus.event(EventName.NOTIFIED, message, reason=reason, hold=hold)


def delivered(message: str, reason: str = "", via: Via | None = None) -> Event:
    """`via` is for a message that had no intent event."""
    return bus.event(EventName.DELIVERED, message, reason=reason, **_given(via=via))


def unconfirmed(message: str, reason: str, via: Via | None = None) -> Event:
    return bus.event(EventName.UNCONFIRMED, message, reason=reason, **_given(via=via))


def completed(request: str, reply: str, replaces: str = "", remarks: Sequence[str] = ()) -> Event:
    """`replaces` is an earlier reply that had no verdict."""
    return bus.event(EventName.COMPLETED, request, reply=reply, **_given(replaces=replaces, remarks=list(remarks)))


def answered_fail(request: str, reason: str, reply: str, replaces: str = "", remarks: Sequence[str] = ()) -> Event:
    earlier = _given(replaces=replaces, remarks=list(remarks))
    return bus.event(EventName.FAILED, request, reason=reason, reply=reply, **earlier)


def failed(message: str, reason: str, orphaned: bool = False) -> Event:
    return bus.event(EventName.FAILED, message, reason=reason, **_given(orphaned=orphaned))


def expired(message: str, reason: str) -> Event:
    """A `failed` that is ignored if the message's receiver took it first."""
    return bus.event(EventName.FAILED, message, reason=reason, expired=True)


def cancelled(message: str, reason: str) -> Event:
    return bus.event(EventName.CANCELLED, message, reason=reason)


def cancelled_for_good(message: str, reason: str) -> Event:
    """For one that has left for a remote, where `cancelled` would only ask that to withdraw it."""
    return cancelled(message, reason) | {"final": True}


def read(message: str) -> Event:
    return bus.event(EventName.READ, message)


def printed(message: str) -> Event:
    return bus.event(EventName.PRINTED, message)


def remarked(request: str, remarks: Sequence[str]) -> Event:
    return bus.event(EventName.REMARKED, request, remarks=list(remarks))


def progressed(request: str, report: str) -> Event:
    return bus.event(EventName.PROGRESSED, request, progress=report)


def asked(request: str, questions: Sequence[str]) -> Event:
    return bus.event(EventName.ASKED, request, questions=list(questions))


def reminded(request: str) -> Event:
    return bus.event(EventName.REMINDED, request)


def unanswered(request: str, reason: str) -> Event:
    return bus.event(EventName.UNANSWERED, request, reason=reason)


def stopped(request: str, by: str) -> Event:
    return bus.event(EventName.STOPPED, request, stopped_by=by)


def spent(message: str, total: Usage, until: str = "") -> Event:
    return bus.event(EventName.SPENT, message, usage=total.describe(), **_given(usage_until=until))


def told(message: str) -> Event:
    return bus.event(EventName.TOLD, message)


def resent(message: str, copy: str) -> Event:
    return bus.event(EventName.RESENT, message, resent=copy)


def _given(**fields: object) -> Event:
    return {name: value for name, value in fields.items() if value}
