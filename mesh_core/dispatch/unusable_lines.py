"""Bus lines that are no message: those that were skipped, and a last one that lacks its newline."""

import os
from collections.abc import Callable

from mesh_core.base import bus
from mesh_core.base.workspace import BUS
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, MeshMessage


class UnusableLines:
    def __init__(self, queues: Queues, writer: BusWriter, log: Callable[[str], None]) -> None:
        self._queues, self._store, self._writer, self._log = queues, queues.store, writer, log
        self._reported = 0  # the last skipped line that was
        self._unended_size = 0  # of the bus, when it last ended in an unfinished line

    def report_skipped(self) -> None:
        if not (skipped := self._store.skipped(self._reported)):
            return
        self._log("skipped on the bus: " + "; ".join(f"line {number}: {why}" for number, why in skipped))
        for number, why in skipped:
            summary = f"Skipped line {number} of memory/mesh/{BUS}: {why}."
            self._writer.send(MeshMessage(f"skipped {number} {why}", summary))
        self._reported = skipped[-1][0]

    def end_last_line(self, at_once: bool) -> None:
        """A bare line may lack its newline. Once it has stood for a beat, its writer has finished."""
        workspace = self._store.workspace
        size = os.path.getsize(workspace.mesh.path(BUS))
        is_unended = size > self._store.index.offset
        if is_unended and (at_once or size == self._unended_size):
            bus.append(workspace)
            self._queues.refresh()
        self._unended_size = size
