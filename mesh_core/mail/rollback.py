"""Noticing that the bus has been put back to an older copy, as from a backup or by `git stash`.

Mail that is queued in that copy may have been dealt with since. So the state folder, which is not put back with the
workspace, lists the messages that have left the queue, and how far the bus had got.
"""

import os

from mesh_core.base.workspace import BUS
from mesh_core.mail import events
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import ID, QUEUED, MessageStatus

_FILE = "dealt-with"  # each line: an offset in the bus, its checksum and line number there, and some ids
_MOST_BYTES = 1 << 20  # then its older half is dropped


class RollbackGuard:
    def __init__(self) -> None:
        self._generation = -1  # of the index, which is opened anew for another bus
        self._line = 0  # up to which the bus has been noted

    def check(self, desk: Desk) -> None:
        """Call this before anything is delivered."""
        index = desk.store.index
        if index.generation == self._generation:
            return
        generation, record = index.generation, _read(desk)
        last = next((row[:3] for row in reversed(record) if len(row) >= 3 and "".join(row[:3]).isdecimal()), [])
        offset, checksum, noted_line = map(int, last or ("0", "0", "0"))
        if last and index.checksum(offset) == checksum:
            self._line = noted_line  # what happened with no dispatcher is noted next
        else:
            dealt_with = [word for row in record for word in row if ID.fullmatch(word)]
            again = sorted({each.id for each in desk.queues.all() if each.status in QUEUED}.intersection(dealt_with))
            has_lost_lines = index.line < noted_line or not all(map(desk.store.find, dealt_with[-1:]))
            if again or has_lost_lines:  # otherwise it was only edited, as to take a secret out
                _withhold(desk, again, last)
            _append(desk, [])
            self._line = index.line
        self._generation = generation

    def note(self, desk: Desk) -> None:
        line = desk.store.index.line
        if line == self._line:
            return
        changed = desk.store.changed_since(self._line)
        _append(desk, [each.id for each in changed if each.status is not MessageStatus.PENDING or each.line])
        self._line = line


def _withhold(desk: Desk, again: list[str], last: list[str]) -> None:
    reason = "the bus was put back to an older copy, and this had been dealt with since; it is not sent again"
    desk.record(*(events.unconfirmed(message, reason) for message in again))
    withheld = f" Queued messages that had been dealt with are unconfirmed, and not sent again: {len(again)}."
    desk.send(
        f"rollback {last}",
        f"memory/mesh/{BUS} was erased, or put back to an older copy. What happened after that copy is missing from "
        f"it, so check any open request or plan before you rely on it.{withheld if again else ''}",
    )


def _read(desk: Desk) -> list[list[str]]:
    try:
        text = desk.fleet.workspace.private.read(_FILE).decode(errors="replace")
    except FileNotFoundError:
        return []
    return [row.split() for row in text.split("\n")[:-1]]


def _append(desk: Desk, ids: list[str]) -> None:
    private, index = desk.fleet.workspace.private, desk.store.index
    row = " ".join((str(index.offset), str(index.tail), str(index.line), *ids)) + "\n"
    with private.open(_FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as file:
        os.write(file, row.encode())
        is_too_long = os.fstat(file).st_size > _MOST_BYTES
    if is_too_long:
        private.write(_FILE, private.read(_FILE)[-max(_MOST_BYTES // 2, len(row) + 1) :].partition(b"\n")[2])
