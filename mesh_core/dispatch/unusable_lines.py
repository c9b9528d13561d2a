"""Bus lines that are no message: those that were skipped, and a last one that lacks its newline."""

import os
from collections.abc import Callable

from mesh_core.base import bus
from mesh_core.base.workspace import BUS
from mesh_core.mail import outbox
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, MeshMessage

_MOST_NOTICES = 10  # for more lines than this at once, there is one
_MOST_LOOKED_BACK = 1000


def _key(number: int, why: str) -> str:
    return f"skipped {number} {why}"


class UnusableLines:
    def __init__(self, queues: Queues, writer: BusWriter, log: Callable[[str], None]) -> None:
        self._queues, self._store, self._writer, self._log = queues, queues.store, writer, log
        self._reported: int | None = None  # the last skipped line that was
        self._unended_size = 0  # of the bus, when it last ended in an unfinished line

    def report_skipped(self) -> None:
        if self._reported is None:
            self._reported = self._last_reported()
        if not (skipped := self._store.skipped(self._reported, _MOST_NOTICES + 1)):
            return
        listed = "; ".join(f"line {number}: {why}" for number, why in skipped)
        self._log(f"skipped on the bus: {listed}")
        if len(skipped) <= _MOST_NOTICES:
            for number, why in skipped:
                self._writer.send(MeshMessage(_key(number, why), f"Skipped line {number} of memory/mesh/{BUS}: {why}."))
            self._reported = skipped[-1][0]
            return
        [(last, why)], count = self._store.last_skipped(1), self._store.count_skipped(self._reported)
        summary = f"Skipped {count} lines of memory/mesh/{BUS}, from line {skipped[0][0]} to line {last}."
        self._writer.send(MeshMessage(_key(last, why), summary, f"The first were: {listed}."))
        self._reported = last

    def _last_reported(self) -> int:
        """By an earlier dispatcher. A notice's key names the last line that it covers."""
        newest_first = self._store.last_skipped(_MOST_LOOKED_BACK)
        told = (number for number, why in newest_first if self._store.find(outbox.derived_id(_key(number, why))))
        return next(told, 0)

    def end_last_line(self, at_once: bool) -> None:
        """A bare line may lack its newline. Once it has stood for a beat, its writer has finished."""
        workspace = self._store.workspace
        size = os.path.getsize(workspace.mesh.path(BUS))
        is_unended = size > self._store.index.offset
        if is_unended and (at_once or size == self._unended_size):
            bus.append(workspace)
            self._queues.refresh()
        self._unended_size = size
