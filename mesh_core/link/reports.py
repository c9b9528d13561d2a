"""A message's state, as the side that received it reports that, and as the side that sent it takes that in.

`settled` is always the last of its events. If a write is torn before that, the remote is asked again.
"""

import contextlib
import re
from dataclasses import replace

from mesh_core.base import printable
from mesh_core.base.settings import NAME
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link
from mesh_core.link.frames import Report
from mesh_core.mail import events
from mesh_core.mail.events import Event
from mesh_core.mail.fold import fold
from mesh_core.mail.message import ID, QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.mail.usage import Usage

# Of a message that is not on the reporter's bus:
UNKNOWN = "unknown"
ERASED = "erased"  # but it had been dealt with
_LONGEST_TEXT = 2000
_AN_ID = re.compile(rf"\b{ID.pattern}\b")
_OPEN_ADVICE = re.compile(r"mesh-(open( --new)?|send --open) \w([\w.-]*\w)?")
_LOST = (MessageStatus.FAILED, MessageStatus.CANCELLED, MessageStatus.UNCONFIRMED)


def of(copy: Message, store: MessageStore) -> Report | None:
    """The report on a remote's message here. None while it is only on its way through admission."""
    if copy.is_unadmitted and not copy.hold:
        return None
    status, reason = _outcome(copy, store.find(copy.reply))
    is_open = status in QUEUED or (status is MessageStatus.DELIVERED and copy.kind is Kind.REQUEST)
    return Report(
        copy.far_ref,
        status,
        copy.id,
        receiver=copy.to if copy.accepted else "",
        reason=_with_its_ids(reason, copy, store),
        hold=copy.hold,
        is_final=not is_open,
        was_handed_over=copy.is_handed_over or copy.printed,
        warning=copy.warning,
        has_stopped_a_turn=copy.has_stopped_a_turn,
        unanswered=copy.unanswered,
        stopped_by=copy.stopped_by,
        orphaned=copy.orphaned,
        told=copy.told and bool(copy.accepted),  # a refusal counts as told here if there are many
        usage=copy.usage.describe() if copy.usage else {},
    )


def _with_its_ids(text: str, copy: Message, store: MessageStore) -> str:
    """A text with the ids that the remote knows its own messages by, since it may be advised to use one."""

    def theirs(named: re.Match[str]) -> str:
        message = store.find(named[0])
        return message.remote_id if message and message.origin == copy.origin else named[0]

    return _AN_ID.sub(theirs, text)


def _outcome(copy: Message, reply: Message | None) -> tuple[MessageStatus, str]:
    """On the other side it is the reply that closes a request, so one is answered only once its reply is there."""
    if not reply:
        return copy.status, copy.reason
    if reply.status in _LOST:
        return MessageStatus.FAILED, f"its answer, {reply.id}, did not get through: {reply.reason}"
    return (MessageStatus.COMPLETED if reply.far_id else MessageStatus.DELIVERED), ""


def news(message: Message, report: Report, link: Link) -> list[Event]:
    """The events that bring one of our messages to what is reported. Empty if it is there already."""
    happened = []
    for event in _events_of(message, report, link):
        after = fold(message, event, 0)
        if after and replace(after, updated=message.updated) != message:
            happened.append(event)
            message = after
    return happened


def lost(message: Message, link: Link) -> list[Event]:
    return [events.lost(message.id, _why_lost(link)), events.settled(message.id)]


def was_lost(unconfirmed: Message) -> bool:
    """Whether it went with an erased bus, so that no answer can come. Any other unconfirmed one may yet be answered."""
    link = unconfirmed.receiver.link
    return link is not None and unconfirmed.reason == _why_lost(link)


def _why_lost(link: Link) -> str:
    return (
        f"the bus on {link.name} was erased after this had left, or that name now leads to another project, so nobody "
        "can tell what became of it"
    )


def _events_of(message: Message, report: Report, link: Link) -> list[Event]:
    if report.status == ERASED or (report.status == UNKNOWN and message.far_id):
        return lost(message, link)
    if report.status == UNKNOWN:  # the answer to a recall
        return [events.cancelled_for_good(message.id, message.cancelling), events.settled(message.id)]
    happened = [*_details(message, report, link), *_status(message, report, link)]
    return [*happened, events.settled(message.id)] if report.is_final else happened


def _details(message: Message, report: Report, link: Link) -> list[Event]:
    happened = []
    if ID.fullmatch(report.copy):
        receiver = link.address(report.receiver) if NAME.fullmatch(report.receiver) else ""
        happened.append(events.forwarded(message.id, report.copy, receiver))
    if report.has_stopped_a_turn and not message.has_stopped_a_turn:
        happened.append(events.interrupted(message.id, has_stopped_a_turn=True))
    if report.warning:
        happened.append(events.warned(message.id, _quoted(report.warning, link)))
    with contextlib.suppress(ValueError):
        happened += [events.spent(message.id, Usage.of(report.usage))] if report.usage else []
    return happened


def _status(message: Message, report: Report, link: Link) -> list[Event]:
    message_id, reason, hold = message.id, _quoted(report.reason, link), Hold(report.hold)
    match report.status:
        case MessageStatus.PENDING:
            return [events.held(message_id, reason, hold)]
        case MessageStatus.NOTIFIED:
            return [events.notified(message_id, reason, hold)]
        case MessageStatus.DELIVERED:
            stopped = [events.stopped(message_id, _stopper(report.stopped_by, link))] if report.stopped_by else []
            unanswered = [events.unanswered(message_id, reason)] if report.unanswered and not message.unanswered else []
            return [events.delivered(message_id, reason), *stopped, *unanswered, events.held(message_id, reason, hold)]
        case MessageStatus.COMPLETED if message.remarks:  # a step's agent has given no verdict, even when asked
            return [events.completed(message_id, message.remarks[-1])]
        case MessageStatus.COMPLETED:
            return [events.failed(message_id, f"{link.name} has closed it, and no answer has come")]
        case MessageStatus.UNCONFIRMED:
            return [events.unconfirmed(message_id, reason)]
        case MessageStatus.CANCELLED if message.cancelling:
            late = f". It had been handed over, so {message.to} may be at work on it" if report.was_handed_over else ""
            return [events.cancelled_for_good(message_id, message.cancelling + late)]
        case MessageStatus.CANCELLED if message.is_question or message.manual or message.kind is Kind.INTERRUPT:
            return [events.cancelled_for_good(message_id, reason)]
        case MessageStatus.FAILED | MessageStatus.CANCELLED:  # its sender did not cancel it, so must be told
            failure = events.failed(message_id, reason, orphaned=report.orphaned and not message.owner)
            return [failure, *([events.told(message_id)] if report.told else [])]
    return []


def _stopper(name: str, link: Link) -> str:
    """Who interrupted a turn, as this side calls them. The remote knows our `claude` as `claude@laptop`."""
    agent, at, _ = printable.line(name, 100).partition("@")
    return agent if at else link.address(agent)


def _quoted(text: str, link: Link) -> str:
    """A remote's text, with its advice changed so that it works from this side."""
    advised = _OPEN_ADVICE.sub(lambda advice: link.address(advice[0]), printable.line(text, _LONGEST_TEXT))
    return f"on {link.name}: {advised}" if text else ""
