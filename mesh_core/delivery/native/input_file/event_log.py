"""Following the log of events that the TUI writes."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from mesh_core.base.files import Descriptor, Folder

Event = dict[str, Any]
_MOST_KEPT = 8 << 20  # bytes that have been read; the log has a line for every word of an answer


class EventLog:
    """A TUI that restarts itself would write over an old log. So each is removed as soon as it is open."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._file: Descriptor | None = None
        self._unfinished, self._kept = b"", 0

    def new_events(self) -> Iterator[Event]:
        yield from self._read()
        try:
            newer = self._folder.open(self._name, os.O_RDWR)
        except FileNotFoundError:
            return
        self._folder.remove(self._name)
        if self._file:
            self._file.close()
        self._file, self._unfinished, self._kept = newer, b"", 0
        yield from self._read()

    def free_space(self) -> None:
        """Both ends keep their place, so what has been read becomes a hole. An event of this very moment is lost."""
        if self._file and self._kept > _MOST_KEPT:
            os.ftruncate(self._file.number, 0)
            self._kept = 0

    def _read(self) -> Iterator[Event]:
        while self._file and (more := os.read(self._file.number, 1 << 20)):
            self._kept += len(more)
            *lines, self._unfinished = (self._unfinished + more).split(b"\n")
            for line in lines:
                with contextlib.suppress(ValueError):
                    if isinstance(event := json.loads(line.lstrip(b"\0")), dict):
                        yield event
