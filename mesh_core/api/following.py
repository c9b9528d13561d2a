"""Following posted messages until there is something to say, and taking one's mail."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from mesh_core.api import dispatching, messages
from mesh_core.api.handle import Mesh
from mesh_core.api.messages import Letter, Outcome
from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.mail import waiting
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.reader import Reader

_SETTLE_SECONDS = 20.0
_LEAST_SETTLE_SECONDS = 2.0  # so that a short wait does not take a dispatcher that is starting for a missing one
_CATCH_UP_SECONDS = 10.0  # for the dispatcher to see that a hold has gone; after that, it knows better
_LOST = (MessageStatus.FAILED, MessageStatus.CANCELLED, MessageStatus.UNCONFIRMED)

OnProgress = Callable[[Message], None]


@dataclass(frozen=True)
class Followed:
    outcomes: tuple[Outcome, ...]
    waited: bool = False  # for the answers
    mail: tuple[Letter, ...] = ()  # what came for the waiter
    trouble: MeshError | None = None  # why no dispatcher could be started

    @property
    def messages(self) -> list[Message]:
        return [outcome.message for outcome in self.outcomes]

    @property
    def stranded(self) -> list[Message]:
        """The messages that are stored, with no dispatcher or no fleet to deliver them."""
        queued = (message for message in self.messages if message.status in QUEUED)
        return [message for message in queued if message.hold is Hold.NO_FLEET or not message.accepted]

    @property
    def lost(self) -> list[Message]:
        """The messages that came to nothing. A reply of FAIL counts only for a caller that waited for the answer."""
        return [message for message in self.messages if message.status in _LOST and (self.waited or not message.reply)]

    @property
    def unanswered(self) -> list[Message]:
        return [message for message in self.messages if self.waited and not waiting.is_finished(message)]

    def describe(self, as_several: bool) -> dict[str, Any]:
        described = [outcome.described for outcome in self.outcomes]
        document = {"messages": described} if as_several else described[0]
        return document | ({"mail": [letter.described for letter in self.mail]} if self.waited else {})


@dataclass(frozen=True)
class Inbox:
    letters: tuple[Letter, ...] = ()

    def describe(self) -> dict[str, Any]:
        return {"messages": [letter.described | {"text": letter.text} for letter in self.letters]}


def reader(mesh: Mesh, joined: str = "") -> Reader:
    """Of the caller's mail. Here and below, `joined` is the name that an agent outside the fleet gives with --from."""
    own = messages.calling_as(mesh, joined)
    if not own.agent:
        return Reader(mesh.store, own.mailbox, None)
    from mesh_core.api import names  # late: see base/quick_start.py

    _, runtimes = names.configured(mesh)
    tool = own.agent.tool
    return Reader(mesh.store, own.mailbox, runtimes.get(tool) or AgentSpec("", tool, "", ""))


@contextlib.contextmanager
def inbox(mesh: Mesh, keep: bool = False, joined: str = "") -> Iterator[Inbox]:
    """The caller's unread mail. With `keep`, it stays unread."""
    own = reader(mesh, joined)
    mail = own.claim(own.mail())
    if mesh.store.overdue(clock.stamp()):
        dispatching.nudge(mesh)  # its sender is to be told
    yield Inbox(tuple(messages.letter(mesh, message) for message in mail))
    own.mark_seen(() if keep else mail)


@contextlib.contextmanager
def delivery(mesh: Mesh, ids: Sequence[str], seconds: float | None = None, joined: str = "") -> Iterator[Followed]:
    """Follow messages that have just been posted, until each is delivered, refused or held."""
    own = reader(mesh, joined)
    followed = _settle(mesh, ids, seconds, or_accepted=False)
    yield followed
    if not followed.trouble:
        own.mark_seen(failures=followed.messages)


@contextlib.contextmanager
def delivery_and_answers(
    mesh: Mesh, ids: Sequence[str], seconds: float, on_progress: OnProgress, joined: str = ""
) -> Iterator[Followed]:
    """Follow messages that have just been posted until they are accepted, and if any is, wait for the answers."""
    began, own = time.monotonic(), reader(mesh, joined)
    dispatching.load_before_waiting(mesh)
    followed = _settle(mesh, ids, seconds, or_accepted=True)
    if followed.trouble:
        yield followed
    elif any(message.accepted for message in followed.messages):
        yield from _answers(mesh, own, ids, seconds - (time.monotonic() - began), on_progress)
    else:
        yield followed
        own.mark_seen(failures=followed.messages)


@contextlib.contextmanager
def answers(
    mesh: Mesh, ids: Sequence[str], seconds: float, on_progress: OnProgress, joined: str = ""
) -> Iterator[Followed]:
    """Wait until each is answered, or one is stalled, or mail comes for the waiter."""
    own = reader(mesh, joined)
    ids = [messages.meant_by(mesh, given, joined, only_requests=True) for given in ids]
    dispatching.load_before_waiting(mesh)
    messages.get(mesh, ids[0])  # with no bus, this is as far as it gets
    yield from _answers(mesh, own, ids, seconds, on_progress)


def until_settled(
    mesh: Mesh, ids: Sequence[str], seconds: float = _SETTLE_SECONDS, or_accepted: bool = False
) -> list[Message]:
    dispatching.start(mesh)
    for followed in waiting.watch(mesh.store, ids, seconds, lambda: dispatching.start(mesh)):
        if all(waiting.is_settled(message) or (or_accepted and message.accepted) for message in followed):
            break
    return followed


def _settle(mesh: Mesh, ids: Sequence[str], seconds: float | None, or_accepted: bool) -> Followed:
    patience = _SETTLE_SECONDS if seconds is None else min(max(seconds, _LEAST_SETTLE_SECONDS), _SETTLE_SECONDS)
    try:
        return Followed(_outcomes(mesh, until_settled(mesh, ids, patience, or_accepted)))
    except MeshError as error:
        return Followed(_outcomes(mesh, [mesh.store.get(message_id) for message_id in ids]), trouble=error)


def _outcomes(mesh: Mesh, followed: Sequence[Message]) -> tuple[Outcome, ...]:
    return tuple(messages.outcome(mesh, message) for message in followed)


def _is_outdated(mesh: Mesh, receiver: Endpoint, hold: Hold) -> bool:
    if not hold.is_stalled:
        return False
    from mesh_core.api import looking  # late: see base/quick_start.py

    return looking.is_hold_outdated(mesh, receiver, hold)


def _looks(mesh: Mesh, ids: Sequence[str], seconds: float) -> Iterator[tuple[list[Message], bool]]:
    """The messages at each change, and whether any is stalled. An outdated hold is first given time to go."""
    began, revive = time.monotonic(), partial(dispatching.nudge, mesh)
    holds = {(message.receiver, message.hold) for message in map(mesh.store.get, ids)}
    if outdated := {(receiver, hold) for receiver, hold in holds if _is_outdated(mesh, receiver, hold)}:
        for followed in waiting.watch(mesh.store, ids, min(seconds, _CATCH_UP_SECONDS), revive):
            outdated &= {(message.receiver, message.hold) for message in followed}
            current = [message for message in followed if (message.receiver, message.hold) not in outdated]
            yield followed, _is_any_stalled(current)
    for followed in waiting.watch(mesh.store, ids, seconds - (time.monotonic() - began), revive):
        yield followed, _is_any_stalled(followed)


def _is_any_stalled(followed: Sequence[Message]) -> bool:
    return any(waiting.is_stalled(message) and not waiting.is_finished(message) for message in followed)


def _answers(mesh: Mesh, own: Reader, ids: Sequence[str], seconds: float, report: OnProgress) -> Iterator[Followed]:
    """Yields once. What it yields is marked as seen only after the caller has had it."""
    store, reported = mesh.store, {""}
    store.refresh()
    first_line = store.index.line
    with own:
        for followed, is_any_stalled in _looks(mesh, ids, seconds):
            mail = own.claim([message for message in own.mail() if _ends_the_wait(message, ids, first_line)])
            unfinished = [message for message in followed if not waiting.is_finished(message)]
            if mail or not unfinished or is_any_stalled:
                break
            if own.mailbox != OPERATOR and waiting.is_being_steered(store, own.mailbox):
                break
            for progress in filter(None, map(store.find, {message.progress for message in unfinished} - reported)):
                report(progress)
                reported.add(progress.id)
        outcomes = _outcomes(mesh, followed)
        yield Followed(outcomes, waited=True, mail=tuple(messages.letter(mesh, message) for message in mail))
        given = {answer.message.id for outcome in outcomes for answer in outcome.answers}
        given_answers = [message for message in own.mail() if message.id in given]
        own_requests = [message for message in followed if message.from_instance == own.mailbox]
        own.mark_seen([*mail, *given_answers], failures=own_requests)


def _ends_the_wait(mail: Message, ids: Sequence[str], first_line: int) -> bool:
    """Whether this mail ends a wait for the answers to `ids`.

    Old mail and the answers to other requests stay in a mailbox, which several commands may share.
    But whoever has asked a joined agent for something may be the very one that it now waits for.
    """
    if mail.reply_to in ids:
        return False
    is_news = mail.number > first_line and mail.kind is not Kind.REPLY and not mail.about
    holds_somebody_up = mail.receiver.is_joined and mail.awaits_reply
    return not mail.receiver.is_mailbox or mail.about in ids or is_news or holds_somebody_up
