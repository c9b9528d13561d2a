"""A message, and how bus events fold into it. Pure.

Anyone can append to the bus, so each event may set only its own fields, of the right type, and only
from the statuses where it makes sense. Any other is ignored: a late event cannot undo an earlier one.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from mesh_core.mail.verdict import verdict

OPERATOR = "operator"  # the person; also the mailbox of every sender that has no pane
MESH = "mesh"  # the sender of reminders and notices
HEADLESS = "headless:"  # with its name, stands where a pane agent has its instance
ID = re.compile(r"m[0-9a-z]{5,20}")


class MessageStatus(StrEnum):
    PENDING = "pending"  # waiting; `reason` says for what
    NOTIFIED = "notified"  # seen in the receiver's input box; --manual stops here
    DELIVERED = "delivered"  # the receiver took it
    COMPLETED = "completed"  # answered, with anything but FAIL
    FAILED = "failed"  # refused, undeliverable, or answered with FAIL
    CANCELLED = "cancelled"  # withdrawn, or discarded from the box by a person
    UNCONFIRMED = "unconfirmed"  # typed, and nobody can tell whether it was taken


class Kind(StrEnum):
    REQUEST = "request"  # asks for a reply
    NOTICE = "notice"
    REPLY = "reply"
    PROGRESS = "progress"  # a report on a request that stays open; it is never typed
    REMINDER = "reminder"  # from the mesh: a reply is owed
    NUDGE = "nudge"  # from the mesh: tries whether a usage limit has ended


QUEUED = (MessageStatus.PENDING, MessageStatus.NOTIFIED)
OPEN = (*QUEUED, MessageStatus.DELIVERED)


@dataclass(frozen=True)
class Message:
    id: str
    sent: str = ""
    number: int = 0  # of its first bus line, which orders the queues
    kind: Kind = Kind.REQUEST
    sender: str = ""
    to: str = ""
    summary: str = ""
    manual: bool = False
    context: str = ""
    constraints: list[str] = field(default_factory=list)
    expected_output: str = ""
    reply_to: str = ""  # the request that a reply or a progress report answers
    automatic: bool = False  # a reply that the mesh made from the receiver's last answer
    limited: bool = False  # a reply that says that a headless run met a usage limit
    about: str = ""  # the message that a question, a reminder or a notice from the mesh concerns
    accepts: bool = False  # a reply by `mesh-task accept`
    needs_verdict: bool = False  # a plan's step, which an agent's reply closes only with DONE or FAIL
    starter: str = ""  # of a plan's step: the instance that started the plan, and that takes its questions
    parent: str = ""
    origin: str = ""  # where the command ran, as `outbox.origin` writes it
    terminal: bool = False  # whether it ran at a terminal
    socket: str = ""  # the fleet that the sender asked for, if it named one
    owner: str = ""  # the plan or schedule that sent it, and that deals with its outcome
    bare_offset: int = -1  # where its line starts on the bus, if a program appended it bare
    # Settled when the dispatcher accepts it:
    accepted: str = ""  # when
    from_instance: str = ""
    to_instance: str = ""
    server: str = ""  # the tmux server that the receiver ran under
    task_chain: list[str] = field(default_factory=list)
    depth: int = 0
    by_person: bool = False  # a reply from outside every agent's pane, run and sandbox
    woken_by: str = ""  # of a notice: the notice that began the turn in which it was sent
    chain: str = ""  # and the first notice of that chain
    # Its progress:
    status: MessageStatus = MessageStatus.PENDING
    reason: str = ""
    hold: str = ""  # one word for what holds it up; mostly the receiver's state
    updated: str = ""
    line: str = ""  # what is typed; set before the first paste
    pane: str = ""  # the server and pane that it is typed into
    pastes: int = 0
    running_before: list[str] = field(default_factory=list)  # the receiver's background work, when this was typed
    rides_with: str = ""  # the message whose line stands for this one too
    reply: str = ""
    remarks: list[str] = field(default_factory=list)  # the replies before that one, which had no verdict
    remarked: bool = False  # one has come since it was sent, or since the reminder
    progress: str = ""  # the latest progress report
    questions: list[str] = field(default_factory=list)  # its receiver's, of which some may still be open
    orphaned: bool = False  # its receiver died
    resent: str = ""  # the message that took its place
    reminded: bool = False
    unanswered: bool = False
    told: bool = False  # its sender knows that it failed
    read: bool = False  # printed by `wait` or `inbox`
    printed: bool = False  # the same, by a command that its agent may no longer have been watching

    @property
    def note(self) -> str:
        """Where its note is written. For one that may have been archived since, see `notes.place`."""
        return f"memory/handoff/{self.id}.md"

    @property
    def envelope_lines(self) -> list[str]:
        """For a receiver that is given the message's text, and not its note."""
        parts = [("Context", self.context), *(("Constraint", each) for each in self.constraints)]
        return [f"{label}: {text}" for label, text in (*parts, ("Expected output", self.expected_output)) if text]

    @property
    def verdict(self) -> str:
        """Of a reply: DONE, FAIL, or an empty string."""
        return verdict(self.summary) if self.kind is Kind.REPLY else ""

    @property
    def is_question(self) -> bool:
        return self.kind is Kind.REQUEST and bool(self.about)

    @property
    def awaits_reply(self) -> bool:
        return self.kind is Kind.REQUEST and self.status in OPEN

    @property
    def owed(self) -> bool:
        """A request that its receiver has, or may have by now, and has not answered."""
        return self.awaits_reply and (self.status is not MessageStatus.PENDING or bool(self.line) or self.printed)

    @property
    def untold(self) -> bool:
        lost = self.status in (MessageStatus.FAILED, MessageStatus.UNCONFIRMED) and not self.reply
        return lost and not self.told and not self.owner and self.origin != MESH

    @property
    def active(self) -> bool:
        """Whether the dispatcher may still have to act on it."""
        return self.status in QUEUED or self.awaits_reply or self.untold


@dataclass(frozen=True)
class Transition:
    applies: tuple[MessageStatus, ...]
    takes: str = ""  # the event's fields that are copied
    sets: dict[str, Any] = field(default_factory=dict)


_ANY = tuple(MessageStatus)
_FREE = {"reason": "", "hold": ""}
_SENT = "kind from to summary manual context constraints expected_output reply_to about parent"
_ROUTE = "from_instance to_instance server"
_FIRST = f"{_SENT} {_ROUTE} origin terminal socket owner automatic limited accepts needs_verdict starter"
_ADMITTED = f"{_SENT} {_ROUTE} task_chain delegation_depth sent by_person woken_by chain"
TRANSITIONS = {
    "accepted": Transition((MessageStatus.PENDING,), _ADMITTED, _FREE),
    "held": Transition(OPEN, "reason hold"),
    "typing": Transition(QUEUED, "line pane pastes running_before", _FREE | {"status": MessageStatus.PENDING}),
    "bundled": Transition(QUEUED, "rides_with"),
    "notified": Transition(QUEUED, "reason hold", _FREE | {"status": MessageStatus.NOTIFIED}),
    "delivered": Transition(
        (*QUEUED, MessageStatus.UNCONFIRMED), "reason", _FREE | {"status": MessageStatus.DELIVERED}
    ),
    "unconfirmed": Transition(QUEUED, "reason", _FREE | {"status": MessageStatus.UNCONFIRMED}),
    "completed": Transition(
        (*OPEN, MessageStatus.UNCONFIRMED), "reply remarks", _FREE | {"status": MessageStatus.COMPLETED}
    ),
    "failed": Transition(
        (*OPEN, MessageStatus.UNCONFIRMED),
        "reason reply remarks orphaned from from_instance",
        _FREE | {"status": MessageStatus.FAILED},
    ),
    "cancelled": Transition((*OPEN, MessageStatus.UNCONFIRMED), "reason", _FREE | {"status": MessageStatus.CANCELLED}),
    "read": Transition(_ANY, sets={"read": True}),
    "printed": Transition(QUEUED, sets={"printed": True}),
    "remarked": Transition((*OPEN, MessageStatus.UNCONFIRMED), "remarks", {"remarked": True}),
    "progressed": Transition((*OPEN, MessageStatus.UNCONFIRMED), "progress"),
    "asked": Transition((*OPEN, MessageStatus.UNCONFIRMED), "questions"),
    "reminded": Transition(OPEN, sets={"reminded": True, "remarked": False}),
    "unanswered": Transition(OPEN, "reason", {"unanswered": True, "hold": "unanswered"}),
    "told": Transition(_ANY, sets={"told": True}),
    "resent": Transition(_ANY, "resent", {"told": True}),
}
_RENAMED = {"from": "sender", "delegation_depth": "depth"}  # the bus's word -> ours
_TYPES = {each.name: each.type for each in fields(Message)}
_SURROGATE = re.compile("[\ud800-\udfff]")


def fold(message: Message | None, event: dict[str, Any], number: int) -> Message | None:
    """The message after an event. Raises ValueError for an event that is malformed."""
    name, when = event["event"], _checked("sent", event.get("ts", ""))
    if name == "message":
        return message or Message(event["id"], when, number, updated=when, **_taken(event, _FIRST))
    transition = TRANSITIONS[name]
    changes = transition.sets | _taken(event, transition.takes)
    if not message or (name == "accepted" and message.accepted):
        return message
    if message.status not in transition.applies and not _replaces_its_reply(message, changes, event):
        return message
    if name == "accepted":
        changes["accepted"] = when or message.sent
    if "status" in changes:
        changes["updated"] = when
    return Message(**vars(message) | changes)


def _replaces_its_reply(message: Message, changes: dict[str, Any], event: dict[str, Any]) -> bool:
    """A DONE or FAIL may follow a reply that had neither. It names that reply, so a stray late event cannot."""
    is_answered = message.status is MessageStatus.COMPLETED and bool(message.reply)
    return is_answered and bool(changes.get("reply")) and event.get("replaces") == message.reply


def _taken(event: dict[str, Any], keys: str) -> dict[str, Any]:
    named = ((_RENAMED.get(key, key), event[key]) for key in keys.split() if key in event)
    return {name: _checked(name, value) for name, value in named}


def _checked(name: str, value: Any) -> Any:
    kind: Any = _TYPES[name]
    if kind is Kind:
        return Kind(value)
    if kind == list[str] and isinstance(value, list):
        return [_checked("summary", item) for item in value]
    if type(value) is not kind or (kind is int and not 0 <= value < 1 << 31):
        raise ValueError(f"{name} has the wrong type")
    return _SURROGATE.sub("?", value) if kind is str and not value.isascii() else value


def describe(message: Message, find: Callable[[str], Message | None], note_of: Callable[[str], str]) -> dict[str, Any]:
    """The message as `--json` shows it."""
    # Only a request is answered, so even a forged bus cannot make a loop.
    reply = find(message.reply) if message.kind is Kind.REQUEST else None
    reply = reply if reply and reply.kind is not Kind.REQUEST else None
    progress = find(message.progress)
    return {
        "id": message.id,
        "from": message.sender,
        "to": message.to,
        "kind": message.kind,
        "summary": message.summary,
        "status": message.status,
        "verdict": (reply or message).verdict or None,
        "reason": message.reason,
        "progress": progress.summary if progress else None,
        "note": note_of(message.id),
        "depth": message.depth,
        "task_chain": message.task_chain,
        "parent": message.parent or None,
        "reply_to": message.reply_to or None,
        "about": message.about or None,
        "context": message.context,
        "constraints": message.constraints,
        "expected_output": message.expected_output,
        "manual": message.manual,
        "automatic": message.automatic,
        "sent": message.sent,
        "updated": message.updated,
        "reply": describe(reply, find, note_of) if reply else None,
    }
