"""Noticing that the bus has been put back to an older copy, as from a backup or by `git stash`.

Mail that is queued in that copy may have been dealt with since. So the state folder, which is not put back with the
workspace, lists the messages that have left the queue, and how far the bus had got.
"""

from dataclasses import dataclass

from mesh_core.base import append_log
from mesh_core.base.append_log import AppendLog
from mesh_core.base.workspace import BUS, Workspace
from mesh_core.mail import events
from mesh_core.mail.message import ID, QUEUED, Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.mail.unadmitted import Unadmitted
from mesh_core.mail.writer import BusWriter, MeshMessage

_FILE = "dealt-with"  # each line: an offset in the bus, its checksum and line number there, and some ids
_MOST_BYTES = 1 << 20  # then its older half is dropped


@dataclass(frozen=True)
class _Mark:
    """How far the bus had got."""

    offset: int = 0
    checksum: int = 0
    line: int = 0


def _has_left_the_queue(message: Message) -> bool:
    return message.status is not MessageStatus.PENDING or message.is_handed_over


def _read(workspace: Workspace) -> tuple[_Mark | None, list[str]]:
    """The last mark, and every id in order."""
    try:
        text = workspace.private.read(_FILE).decode(errors="replace")
    except FileNotFoundError:
        return None, []
    rows = [line.split() for line in text.split("\n")[:-1]]
    marks = (_Mark(*map(int, row[:3])) for row in reversed(rows) if len(row) >= 3 and "".join(row[:3]).isdecimal())
    return next(marks, None), [word for row in rows for word in row if ID.fullmatch(word)]


def recently_dealt_with(workspace: Workspace) -> set[str]:
    """The ids of messages that have left the queue, whether or not the bus still has them."""
    return set(_read(workspace)[1])


class RollbackGuard:
    def __init__(self, store: MessageStore, writer: BusWriter) -> None:
        self._store, self._writer, self._folder = store, writer, store.workspace.private
        self._generation = -1  # of the index, which is opened anew for another bus
        self._line = 0  # up to which the bus has been noted

    def check(self) -> None:
        """Call this before anything is delivered."""
        index = self._store.index
        if index.generation == self._generation:
            return
        generation = index.generation
        mark, dealt_with = _read(self._store.workspace)
        if mark and index.checksum(mark.offset) == mark.checksum:
            self._line = mark.line  # what happened with no dispatcher is noted next
        else:
            self._withhold(mark or _Mark(), dealt_with)
            self._append([])
            self._line = index.line
        self._generation = generation

    def note(self) -> None:
        line = self._store.index.line
        if line == self._line:
            return
        changed = self._store.admitted_since(self._line)
        self._append([message.id for message in changed if _has_left_the_queue(message)])
        self._line = line

    def _withhold(self, mark: _Mark, dealt_with: list[str]) -> None:
        """For a bus that is not the one that was noted."""
        if dealt_with:
            Unadmitted(self._store.index).unpack_whole_backlog()
        on_this_bus = filter(None, map(self._store.find, sorted(set(dealt_with))))
        again = [message.id for message in on_this_bus if message.status in QUEUED]
        lacks_the_latest = bool(dealt_with) and not self._store.find(dealt_with[-1])
        if not again and not lacks_the_latest and self._store.index.line >= mark.line:
            return  # it was only edited, as to take a secret out
        reason = "the bus was put back to an older copy, and this had been dealt with since; it is not sent again"
        self._writer.record(*(events.unconfirmed(message, reason) for message in again))
        withheld = f" Queued messages that had been dealt with are unconfirmed, and not sent again: {len(again)}."
        summary = (
            f"memory/mesh/{BUS} was erased, or put back to an older copy. What happened after that copy is missing "
            f"from it, so check any open request or plan before you rely on it.{withheld if again else ''}"
        )
        self._writer.send(MeshMessage(f"rollback {mark.offset} {mark.checksum} {mark.line}", summary))

    def _append(self, ids: list[str]) -> None:
        index = self._store.index
        row = " ".join((str(index.offset), str(index.tail), str(index.line), *ids)) + "\n"
        with AppendLog(self._folder, _FILE, append_log.WRITE | append_log.CREATE) as log:
            log.append(row.encode())
            is_too_long = log.size() > _MOST_BYTES
        if is_too_long:
            newer_half = self._folder.read(_FILE)[-max(_MOST_BYTES // 2, len(row) + 1) :]
            self._folder.write(_FILE, newer_half.partition(b"\n")[2])
