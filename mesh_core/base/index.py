"""A SQLite index of the bus, so that no command reads more than the lines that are new.

- It is disposable: one that is missing, damaged, of another bus or made by another fold is rebuilt.
- Any process may bring it up to date, under a lock, and commits with the position that it reached.
- With nothing new on the bus, no lock is taken. The lock is waited for only while its holder makes progress.
  After that, as in a workspace that cannot be written, this process uses a private copy until the lock can be had.
"""

import errno
import os
import sqlite3
import sys
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mesh_core.base import append_log, bus
from mesh_core.base.append_log import AppendLog
from mesh_core.base.index_files import PrivateCopy, SharedFile, error_code, is_busy
from mesh_core.base.polling import watch
from mesh_core.base.workspace import Workspace

_SECONDS_WITHOUT_PROGRESS = 0.5
_SECONDS_A_COMMIT = 0.1  # a commit is the progress that others see
_LONGEST_PAUSE = 0.02
_BYTES_WORTH_A_PROGRESS_BAR = 4 << 20
_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS)
_OWN_TABLES = """
    CREATE TABLE position (offset INTEGER, line INTEGER, tail INTEGER);
    INSERT INTO position VALUES (0, 0, 0);
    CREATE TABLE skipped (line INTEGER PRIMARY KEY, why TEXT);
"""


class Intake(ABC):
    """Takes a run of bus lines into the tables, within one transaction."""

    line_at: Callable[[int], bytes]  # the bus line at an offset; the index sets this before any other call

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    @abstractmethod
    def take(self, event: dict[str, Any], number: int, offset: int) -> None:
        """Raises ValueError to have the line skipped."""

    @abstractmethod
    def store(self) -> None:
        """Write what has been held back."""

    def skip(self, number: int, why: ValueError) -> None:
        self.database.execute("INSERT OR REPLACE INTO skipped VALUES (?, ?)", (number, ascii(str(why))[1:-1]))


Change = Callable[[Any], object]  # is given an Intake of the index's own class


class _Position(NamedTuple):
    offset: int
    line: int
    tail: int


class Index:
    def __init__(self, workspace: Workspace, tables: str, intake: type[Intake], fold: str) -> None:
        """`fold` stands for what the intake makes of a line. With another, as with other tables, it starts anew."""
        self.workspace, self._tables, self._intake = workspace, _OWN_TABLES + tables, intake
        layout = zlib.crc32((self._tables + fold).encode()) >> 1
        self._shared = SharedFile(workspace.run, self._tables, layout)
        self._private: PrivateCopy | None = None
        self._database: sqlite3.Connection | None = None  # what the four numbers below are about
        self.line = 0  # the last line taken in
        self.offset = 0
        self.tail = 0  # the `checksum` at that offset
        self.generation = 0  # moves when another database comes into use, which voids what callers cached

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._connection().execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            file = self._private or self._shared
            _raise_if_full(error, file.path)
            file.is_damaged = not is_busy(error)
            self.refresh()
            return self._connection().execute(query, values).fetchall()

    def refresh(self) -> None:
        """Take in at least the lines that the bus has now."""
        self._update(None)

    def change(self, function: Change) -> None:
        """Catch up, then call `function` with a fresh intake and store that, in one transaction.

        If the database proves damaged, it is rebuilt and `function` is called again. The change is not on the bus,
        so it is lost whenever `generation` moves.
        """
        self._update(function)

    def checksum(self, offset: int) -> int:
        """Of the bus up to an offset that it once reached. Another bus, or an older copy, has another."""
        with bus.open_log(self.workspace) as log:
            return log.checksum(offset)

    def close(self) -> None:
        self._shared.close()
        self._drop_private()
        self._database = None

    def _connection(self) -> sqlite3.Connection:
        file = self._private or self._shared
        if not self._database or self._database is not file.database:
            self.refresh()
        assert self._database
        return self._database

    def _update(self, change: Change | None) -> None:
        with bus.open_log(self.workspace, append_log.READ | append_log.CREATE) as log:
            if self._private and self._try_shared(log, change):
                self._drop_private()
            elif self._private:
                self._write(self._private, log, change)
            elif not self._wait_for_shared(log, change):
                self._private = PrivateCopy(self._tables, None if self._shared.is_damaged else self._shared.database)
                self._write(self._private, log, change)

    def _drop_private(self) -> None:
        if self._private:
            self._private.discard()
        self._private = None

    def _wait_for_shared(self, log: AppendLog, change: Change | None) -> bool:
        """False if whoever is in the way has stopped making progress."""
        size = log.size()
        last_seen, progressed_at = None, 0.0
        for waited in watch(None, _LONGEST_PAUSE):
            position = self._shared_position(log)
            if position and not change and _has_caught_up(position, log, size):
                self._use(self._shared.database, position)
                return True
            if self._try_shared(log, change):
                return True
            if position != last_seen:
                last_seen, progressed_at = position, waited
            is_stuck = waited - progressed_at > _SECONDS_WITHOUT_PROGRESS
            if is_stuck or not self.workspace.run.is_writable():
                break
        return False

    def _shared_position(self, log: AppendLog) -> _Position | None:
        """Read without the lock. None if there is no shared index that can be used as it is."""
        try:
            database = self._shared.for_reading()
            return _position(database, log) if database else None
        except sqlite3.DatabaseError:
            return None

    def _try_shared(self, log: AppendLog, change: Change | None) -> bool:
        """False if it cannot be written at this moment."""
        try:
            lock = self._shared.lock()
        except OSError as error:
            if isinstance(error, BlockingIOError) or error.errno in _NOT_WRITABLE:
                return False
            raise
        with lock:
            return self._write(self._shared, log, change)

    def _write(self, file: SharedFile | PrivateCopy, log: AppendLog, change: Change | None) -> bool:
        """False if SQLite finds it busy. One that fails in another way is rebuilt, once."""
        is_rebuilt = False
        while True:
            try:
                self._catch_up(file.for_writing(), log, change)
                return True
            except sqlite3.DatabaseError as error:
                if is_busy(error):
                    return False
                _raise_if_full(error, file.path)
                if is_rebuilt:
                    raise OSError(errno.EIO, f"cannot write the index ({error})", file.path) from None
            file.discard()
            is_rebuilt = True

    def _catch_up(self, database: sqlite3.Connection, log: AppendLog, change: Change | None) -> None:
        position, size = _position(database, log), log.size()
        lines = _with_progress(log.lines(position.offset), position.offset, size)
        while position.offset < size:  # and no further, or a busy writer could keep us here
            before, position = position, self._take(database, log, lines, position)
            if position == before:
                break  # the last line has not ended
        if change:
            with database:
                intake = self._begin(database, log)
                change(intake)
                intake.store()
        self._use(database, position)

    def _begin(self, database: sqlite3.Connection, log: AppendLog) -> Intake:
        database.execute("BEGIN IMMEDIATE")
        intake = self._intake(database)
        intake.line_at = log.line_at
        return intake

    def _take(
        self, database: sqlite3.Connection, log: AppendLog, lines: Iterator[tuple[bytes, int]], start: _Position
    ) -> _Position:
        """As many lines as go into one commit."""
        offset, number = start.offset, start.line
        commit_at = time.monotonic() + _SECONDS_A_COMMIT
        with database:
            intake = self._begin(database, log)
            for line, end in lines:
                number += 1
                try:
                    intake.take(bus.parse(line), number, offset)
                except ValueError as why:
                    intake.skip(number, why)
                offset = end
                if time.monotonic() > commit_at:
                    break
            intake.store()
            reached = _Position(offset, number, log.checksum(offset))
            database.execute("UPDATE position SET offset = ?, line = ?, tail = ?", reached)
        return reached

    def _use(self, database: sqlite3.Connection | None, position: _Position) -> None:
        if database is not self._database:
            self._database = database
            self.generation += 1
        self.offset, self.line, self.tail = position


def _position(database: sqlite3.Connection, log: AppendLog) -> _Position:
    row = database.execute("SELECT offset, line, tail FROM position").fetchone()
    if not row or row[2] != log.checksum(row[0]):
        raise sqlite3.DatabaseError("another bus")
    return _Position(*row)


def _has_caught_up(position: _Position, log: AppendLog, size: int) -> bool:
    """Whether all that is left of the bus's first `size` bytes is, at most, a line that has not ended."""
    return position.offset >= size or next(log.lines(position.offset), None) is None


def _raise_if_full(error: sqlite3.DatabaseError, path: str) -> None:
    if error_code(error) == sqlite3.SQLITE_FULL:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)


def _with_progress(lines: Iterator[tuple[bytes, int]], start: int, size: int) -> Iterator[tuple[bytes, int]]:
    is_worth_showing = size - start >= _BYTES_WORTH_A_PROGRESS_BAR and sys.stderr.isatty()
    return _showing_progress(lines, start, size) if is_worth_showing else lines


def _showing_progress(lines: Iterator[tuple[bytes, int]], start: int, size: int) -> Iterator[tuple[bytes, int]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Indexing the bus", total=size - start)
        for count, (line, end) in enumerate(lines):
            if count % 1000 == 0:
                progress.update(bar, completed=end - start)
            yield line, end
