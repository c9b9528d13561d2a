"""A message, as the fold of its events leaves it. Pure."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from mesh_core.fleet.holds import Hold
from mesh_core.fleet.origin import Origin
from mesh_core.mail.endpoint import OPERATOR, Endpoint, Mode, Via
from mesh_core.mail.usage import Usage
from mesh_core.mail.verdict import verdict

MESH = "mesh"  # the sender of reminders and notices
HELD = "held"  # what text and filters call a pending message that has a hold
ID = re.compile(r"m[0-9a-z]{5,20}")


class MessageStatus(StrEnum):
    PENDING = "pending"  # waiting; `reason` says for what
    NOTIFIED = "notified"  # seen in the receiver's input box; --manual stops here
    DELIVERED = "delivered"  # the receiver took it
    COMPLETED = "completed"  # answered, with anything but FAIL
    FAILED = "failed"  # refused, undeliverable, or answered with FAIL
    CANCELLED = "cancelled"  # withdrawn, or discarded from the box by a person
    UNCONFIRMED = "unconfirmed"  # handed over, and nobody can tell whether it was taken


class Kind(StrEnum):
    REQUEST = "request"  # asks for a reply
    NOTICE = "notice"
    REPLY = "reply"
    PROGRESS = "progress"  # a report on a request that stays open; it is never typed
    REMINDER = "reminder"  # from the mesh: a reply is owed
    NUDGE = "nudge"  # from the mesh: tries whether a usage limit has ended
    INTERRUPT = "interrupt"  # only stops a turn; the agent is given no text


QUEUED = (MessageStatus.PENDING, MessageStatus.NOTIFIED)
OPEN = (*QUEUED, MessageStatus.DELIVERED)
STATUS_WORDS = (*(status.value for status in MessageStatus), HELD)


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
    steer: bool = False
    interrupt: bool = False
    fresh: bool = False
    expires: str = ""  # when it fails, unless it has been taken
    context: str = ""
    constraints: list[str] = field(default_factory=list)
    expected_output: str = ""
    reply_to: str = ""  # the request that a reply or a progress report answers
    automatic: bool = False  # a reply that the mesh made from the receiver's last answer
    limited: bool = False  # a reply that says that a headless run met a usage limit
    inferred: bool = False  # a headless run's reply whose verdict is the mesh's, and not the model's own
    about: str = ""  # the message that a question, a reminder or a notice from the mesh concerns
    accepts: bool = False  # a reply by `mesh-task accept`
    needs_verdict: bool = False  # a plan's step, which an agent's reply closes only with DONE or FAIL
    starter: str = ""  # of a plan's step: the instance that started the plan, and that takes its questions
    parent: str = ""
    origin: Origin = field(default_factory=Origin)  # where the command ran
    terminal: bool = False  # whether it ran at a terminal
    socket: str = ""  # the fleet that the sender asked for, if it named one
    owner: str = ""  # the plan or schedule that sent it, and that deals with its outcome
    bare_offset: int = -1  # where its line starts on the bus, if a program appended it bare
    opens: bool = False  # for a remote: a free agent of that runtime or profile is to be got there first
    has_its_files: bool = False  # for a remote, which has been sent the commits that it is about
    # Of one that came from a remote:
    far_ref: str = ""  # what that side calls it
    accept: list[str] = field(default_factory=list)  # whom that side may ask here
    earlier_wakes: int = 0  # of a notice: the turns that its chain had begun by then
    # Settled when the dispatcher accepts it:
    accepted: str = ""  # when
    from_instance: str = ""
    to_instance: str = ""
    server: str = ""  # the tmux server that the receiver ran under
    task_chain: list[str] = field(default_factory=list)
    depth: int = 0
    by_person: bool = False  # it came from outside every agent's pane, run and sandbox
    woken_by: str = ""  # of a notice: the notice that began the turn in which it was sent
    chain: str = ""  # and the first notice of that chain
    # Its progress:
    status: MessageStatus = MessageStatus.PENDING
    reason: str = ""
    hold: Hold = Hold.NONE
    updated: str = ""
    via: Via | None = None  # fixed by the intent to hand it over
    handed_over: str = ""  # when a transport last began on it, even if that came to nothing
    has_interrupted: bool = False  # the turn that it was to stop has ended
    has_stopped_a_turn: bool = False  # and had not ended by itself
    has_refreshed: bool = False  # the new conversation that it asked for has begun
    warning: str = ""  # for its sender: what was not done as asked, or may still be running
    line: str = ""  # what is typed; set before the first paste
    pane: str = ""  # the server and pane that it is typed into
    pastes: int = 0
    running_before: list[str] = field(default_factory=list)  # the receiver's background work, when this was handed over
    rides_with: str = ""  # the message whose prompt holds this one too
    reply: str = ""
    remarks: list[str] = field(default_factory=list)  # the replies before that one, which had no verdict
    remarked: bool = False  # one has come since it was sent, or since the reminder
    progress: str = ""  # the latest progress report
    questions: list[str] = field(default_factory=list)  # its receiver's, of which some may still be open
    orphaned: bool = False  # its receiver died
    resent: str = ""  # the message that took its place
    reminded: bool = False
    unanswered: bool = False
    stopped_by: str = ""  # who interrupted the work on it, and gave no word in its place
    usage: Usage | None = None  # of all the turns that served it
    usage_until: str = ""  # names the last report that is counted in that
    told: bool = False  # its sender knows that it failed
    read: bool = False  # printed by `wait` or `inbox`
    printed: bool = False  # the same, by a command that its agent may no longer have been watching
    # Of one that has left for a remote:
    far_bus: str = ""  # which bus it was sent to
    far_id: str = ""  # its id on that bus
    far_name: str = ""  # who has it, as `codex-cloud@box`
    is_open_there: bool = False  # as far as is known here
    cancelling: str = ""  # why it has been withdrawn, until the remote confirms that

    @property
    def note(self) -> str:
        """Where its note is written. For one that may have been archived since, see `notes.place`."""
        return f"memory/handoff/{self.id}.md"

    @property
    def receiver(self) -> Endpoint:
        """Known once it has been accepted."""
        return Endpoint.stored(self.to, self.to_instance, self.server)

    @property
    def remote_id(self) -> str:
        """Its id on the bus at the other end of a link, if it has come from there or has got there."""
        return self.far_id or self.far_ref.partition(".")[0]

    @property
    def modes(self) -> frozenset[Mode]:
        asked = {Mode.MANUAL: self.manual, Mode.STEER: self.steer, Mode.INTERRUPT: self.interrupt}
        asked[Mode.FRESH] = self.fresh
        return frozenset({mode for mode, is_asked in asked.items() if is_asked} or {Mode.QUEUE})

    @property
    def is_urgent(self) -> bool:
        """Whether it is for the running turn, and so does not wait behind other mail."""
        return self.steer or self.interrupt

    @property
    def is_bare(self) -> bool:
        return self.bare_offset >= 0

    @property
    def has_note(self) -> bool:
        """A bare line's is written only when it is accepted."""
        return not self.is_bare or bool(self.accepted)

    @property
    def is_handed_over(self) -> bool:
        """Whether a transport has begun on it, so that its receiver may have it."""
        return self.via is not None or bool(self.rides_with)

    @property
    def is_unadmitted(self) -> bool:
        return self.status is MessageStatus.PENDING and not self.accepted

    @property
    def envelope_lines(self) -> list[str]:
        """For a receiver that is given the message's text, and not its note."""
        parts = [("Context", self.context), *(("Constraint", constraint) for constraint in self.constraints)]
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
        may_have_it = self.status is not MessageStatus.PENDING or self.is_handed_over or self.printed
        return self.awaits_reply and may_have_it

    @property
    def untold(self) -> bool:
        lost = self.status in (MessageStatus.FAILED, MessageStatus.UNCONFIRMED) and not self.reply
        return lost and not self.told and not self.owner and not self.origin.is_mesh and not self.origin.link

    @property
    def is_open(self) -> bool:
        return self.status in QUEUED or self.awaits_reply

    @property
    def active(self) -> bool:
        return self.is_open or self.untold

    @property
    def is_to_be_resent(self) -> bool:
        """Its receiver died. A remote's is for its own side to send again."""
        return self.orphaned and not self.resent and not self.origin.link

    @property
    def needs_dispatcher(self) -> bool:
        """A program's request that lies in the operator's mailbox does not, and there may be any number of those."""
        is_between_outsiders = self.from_instance == self.to_instance == OPERATOR and not self.owner and not self.parent
        only_awaits_a_person = is_between_outsiders and self.status is MessageStatus.DELIVERED
        return (self.active and not only_awaits_a_person) or self.is_open_there

    @property
    def unread_by(self) -> str:
        """The instance of the mailbox in which it waits to be read, if it does."""
        is_in_a_mailbox = self.status is MessageStatus.DELIVERED and self.receiver.is_mailbox
        return self.to_instance if is_in_a_mailbox and not self.read else ""

    @property
    def is_unread(self) -> bool:
        """By the operator."""
        return self.unread_by == OPERATOR

    @property
    def status_word(self) -> str:
        return HELD if self.status is MessageStatus.PENDING and self.hold else self.status

    @property
    def may_expire(self) -> bool:
        """It has a time limit, and nothing on the bus says that it has been taken. An answer never expires."""
        if not self.expires or self.kind not in (Kind.REQUEST, Kind.NOTICE):
            return False
        was_seen = self.printed or self.read or self.progress or self.questions or self.remarks
        return not was_seen and (self.status is MessageStatus.PENDING or bool(self.unread_by))


def with_values(message: Message, values: Mapping[str, Any]) -> Message:
    """As `dataclasses.replace`, which sets a frozen class's fields one by one: that would be most of a fold's time."""
    changed = object.__new__(Message)
    vars(changed).update(vars(message), **values)
    return changed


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
        "via": message.via,
        "reason": message.reason,
        "remote_id": message.remote_id or None,
        "cancelling": bool(message.cancelling) and message.is_open,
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
        "steer": message.steer,
        "interrupt": message.interrupt,
        "fresh": message.fresh,
        "expires": message.expires or None,
        "warning": message.warning or None,
        "usage": message.usage.describe() if message.usage else None,
        "automatic": message.automatic,
        "sent": message.sent,
        "updated": message.updated,
        "reply": describe(reply, find, note_of) if reply else None,
    }
