"""Reading messages, and withdrawing them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from mesh_core.api import dispatching
from mesh_core.api.handle import Mesh
from mesh_core.base import polling
from mesh_core.base.errors import MeshError
from mesh_core.fleet.holds import Hold
from mesh_core.mail import events, notes, waiting
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.store import Filter

if TYPE_CHECKING:
    from mesh_core.api.caller import Caller

LAST = "last"  # in place of an id
_FOLLOW_SECONDS = 0.2
_CONFIRMING_SECONDS = 5.0


@dataclass(frozen=True)
class Entry:
    message: Message
    described: dict[str, Any]  # its form in JSON, with its reply


@dataclass(frozen=True)
class Letter(Entry):
    """A message with its whole text."""

    text: str  # empty if its note is missing
    note: str  # where that is now, from the workspace's root


@dataclass(frozen=True)
class Outcome(Entry):
    """A message with what its receiver has said."""

    note: str
    is_answered: bool
    answers: tuple[Letter, ...]  # in order; the first ones may have had no verdict
    progress: Letter | None
    questions: tuple[Message, ...]  # that are still open


@dataclass(frozen=True)
class Log:
    entries: tuple[Entry, ...]
    skipped: int  # how many bus lines cannot be used
    skipped_lines: tuple[tuple[int, str], ...]  # the first of them: the number, and why
    last_line: int

    def describe(self) -> dict[str, Any]:
        return {
            "messages": [entry.described for entry in self.entries],
            "skipped": self.skipped,
            "skipped_lines": [{"line": number, "reason": why} for number, why in self.skipped_lines],
        }


def get(mesh: Mesh, message_id: str) -> Message:
    if message_id == LAST:
        raise MeshError(f"only show, trace and wait take {LAST}; nothing was done. For its id: agent-mesh show {LAST}")
    if not mesh.has_bus:
        raise MeshError(f"there is no message {message_id!r}. agent-mesh log lists them.")
    return mesh.store.get(message_id)


def calling_as(mesh: Mesh, joined: str) -> "Caller":
    """`joined` is the name that an agent outside the fleet gives with `--from`, if any."""
    from mesh_core.api import caller  # late: see base/quick_start.py

    return caller.as_joined(mesh.workspace, mesh.catalog, joined) if joined else mesh.caller


def meant_by(mesh: Mesh, given: str, joined: str = "", only_requests: bool = False) -> str:
    """A message's id. `last` is the latest that the caller has sent, which for a person is the operator's."""
    if given != LAST:
        return given
    own = calling_as(mesh, joined)
    for message in mesh.store.newest_first() if mesh.has_bus else ():
        if own.has_sent(message) and (message.kind is Kind.REQUEST or not only_requests):
            return message.id
    raise MeshError(
        f"you have sent no {'request' if only_requests else 'message'} yet. agent-mesh log lists everyone's."
    )


def letter(mesh: Mesh, message: Message) -> Letter:
    text, note = notes.text(mesh.workspace, message.id), notes.place(mesh.workspace, message.id)
    return Letter(message, mesh.store.describe(message), text, note)


def outcome(mesh: Mesh, message: Message) -> Outcome:
    store = mesh.store
    progress = store.find(message.progress)
    return Outcome(
        message,
        store.describe(message),
        note=notes.place(mesh.workspace, message.id),
        is_answered=bool(store.find(message.reply)),
        answers=tuple(letter(mesh, answer) for answer in store.answers(message)),
        progress=letter(mesh, progress) if progress else None,
        questions=tuple(store.open_questions(message)),
    )


def show(mesh: Mesh, message_id: str, joined: str = "") -> tuple[Letter, Outcome]:
    message = get(mesh, meant_by(mesh, message_id, joined))
    return letter(mesh, message), outcome(mesh, message)


def cancel(mesh: Mesh, message_id: str, force: bool = False) -> Outcome:
    """Withdraw a message that is queued, or a request that is open.

    One that may have left for a remote stays open until the remote confirms that. With `force`, it is given up after a
    short wait.
    """
    before = get(mesh, message_id)
    if before.is_open or before.status is MessageStatus.UNCONFIRMED:
        mesh.store.record(events.cancelled(before.id, "it was withdrawn"))
        dispatching.nudge(mesh)
    for [message] in waiting.watch(mesh.store, [before.id], _CONFIRMING_SECONDS, lambda: dispatching.nudge(mesh)):
        if not _awaits_confirmation(message) or message.hold is Hold.UNREACHABLE:
            break
    if force and message.is_open_there:
        given_up = f"it was given up, and {message.to} may still get it or work on it"
        mesh.store.record(events.cancelled_for_good(message.id, given_up), events.settled(message.id))
        dispatching.nudge(mesh)
        message = get(mesh, message_id)
    if message.status is not MessageStatus.CANCELLED and not _awaits_confirmation(message):
        raise MeshError(f"{message.id} is already {message.status}, so there is nothing to withdraw.")
    return outcome(mesh, message)


def _awaits_confirmation(message: Message) -> bool:
    """Whether it has been withdrawn here, and its remote has yet to say so too."""
    return bool(message.cancelling) and message.is_open


def log(mesh: Mesh, most: int, wanted: Filter) -> Log:
    """The newest messages that pass the filter, oldest first."""
    store = mesh.store
    entries = tuple(
        Entry(message, store.describe(message)) for message in store.latest(most, _as_on_the_bus(mesh, wanted))
    )
    return Log(entries, store.count_skipped(), tuple(store.skipped()), store.index.line)


def follow(mesh: Mesh, earlier: Log, wanted: Filter) -> Iterator[Entry]:
    """Those of a log, and then for ever each message whose status or reason changes."""
    dispatching.load_before_waiting(mesh)
    store, line = mesh.store, earlier.last_line
    shown = {entry.message.id: (entry.message.status, entry.message.reason) for entry in earlier.entries}
    yield from earlier.entries
    for _ in polling.watch(None, _FOLLOW_SECONDS):
        store.refresh()
        if store.index.line == line:
            continue
        for message in store.changed_since(line, _as_on_the_bus(mesh, wanted)):
            if shown.get(message.id) != (message.status, message.reason):
                shown[message.id] = message.status, message.reason
                yield Entry(message, store.describe(message))
        line = store.index.line


def _as_on_the_bus(mesh: Mesh, wanted: Filter) -> Filter:
    if not wanted.agent:
        return wanted
    from mesh_core.api import names  # late: see base/quick_start.py

    agent = names.as_on_the_bus(mesh, wanted.agent)
    return replace(wanted, agent=agent, aliases=names.remote_aliases(mesh, agent))
