"""A SQLite index of the bus, so that no command reads more than the lines that are new.

It is disposable: one that is missing, damaged or of another bus is rebuilt. One of another layout is left to the
release that made it, which may still be running, and ours goes beside it: each would rebuild the other's for ever.
Any process may bring it up to date, under a blocking lock, and it commits with the offset it reached.
"""

import errno
import os
import sqlite3
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from mesh_core.base import bus
from mesh_core.base.workspace import BUS, Workspace

_FILE = "index.sqlite"
_LINES_A_COMMIT = 5000
_BYTES_WORTH_A_PROGRESS_BAR = 4 << 20
_OWN_TABLES = """
    CREATE TABLE position (offset INTEGER, line INTEGER, tail INTEGER);
    INSERT INTO position VALUES (0, 0, 0);
    CREATE TABLE skipped (line INTEGER PRIMARY KEY, why TEXT);
"""


class Intake(ABC):
    """Takes a run of bus lines into the tables."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    @abstractmethod
    def take(self, event: dict[str, Any], number: int, offset: int) -> None:
        """Raises ValueError to have the line skipped."""

    @abstractmethod
    def store(self) -> None:
        """Write what has been held back."""


class Index:
    def __init__(self, workspace: Workspace, tables: str, intake: type[Intake]) -> None:
        self.workspace, self._tables, self._intake = workspace, _OWN_TABLES + tables, intake
        self._layout = zlib.crc32(self._tables.encode()) >> 1
        self._name_beside = f"{_FILE}.{self._layout}"
        self._name = self._name_beside if os.path.exists(workspace.run.path(self._name_beside)) else _FILE
        self._open: tuple[sqlite3.Connection, os.stat_result] | None = None
        self.line = 0  # the last line taken in
        self.offset = 0
        self.tail = 0  # the `checksum` at that offset
        self.generation = 0  # moves when the index is opened anew, which voids what callers cached

    @property
    def _path(self) -> str:
        return self.workspace.run.path(self._name)

    def rows(self, query: str, *values: object) -> list[Any]:
        if not self._open:
            self.refresh()
        try:
            return self._connection().execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            self._rebuild_after(error)
            return self._connection().execute(query, values).fetchall()

    def refresh(self) -> None:
        try:
            with self.workspace.run.lock("index.lock"):
                self._catch_up()
        except sqlite3.DatabaseError as error:
            self._rebuild_after(error)

    def checksum(self, offset: int) -> int:
        """Of the bus up to an offset that it once reached. Another bus, or an older copy, has another."""
        with self.workspace.mesh.reader(BUS) as file:
            return _tail(file, offset)

    def close(self) -> None:
        if self._open:
            self._open[0].close()
        self._open = None

    def _rebuild_after(self, error: sqlite3.DatabaseError) -> None:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self._path)
        with self.workspace.run.lock("index.lock"):
            try:
                self._discard()
                self._catch_up()
            except sqlite3.DatabaseError as again:
                self.close()
                raise OSError(errno.EIO, f"cannot write the index ({again})", self._path) from None

    def _discard(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            self.workspace.run.remove(self._name + suffix)

    def _connection(self) -> sqlite3.Connection:
        assert self._open
        return self._open[0]

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        if os.path.islink(path) or not os.path.isfile(path):
            self._discard()  # a log left by a deleted index must not be replayed into the new one
        elif self._open and os.path.samestat(self._open[1], os.stat(path)):
            return self._open[0]
        self.close()
        database = sqlite3.connect(path, timeout=30)
        self._open = database, os.stat(path)
        self.generation += 1
        database.executescript("PRAGMA synchronous = NORMAL; PRAGMA trusted_schema = OFF; PRAGMA cache_size = 100")
        layout = database.execute("PRAGMA user_version").fetchone()[0]
        if layout == 0:
            database.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN; {self._tables}; PRAGMA user_version = {self._layout}; COMMIT"
            )
        elif layout != self._layout and self._name == _FILE:
            self._name = self._name_beside
            self.close()
            return self._connect()
        elif layout != self._layout:
            raise sqlite3.DatabaseError("another layout")
        return database

    def _catch_up(self) -> None:
        database = self._connect()
        position = database.execute("SELECT offset, line, tail FROM position").fetchone()
        with open(self.workspace.mesh.open(BUS, os.O_RDONLY | os.O_CREAT).number, "rb") as file:
            if not position or position[2] != _tail(file, position[0]):
                raise sqlite3.DatabaseError("another bus")
            self.offset, self.line, self.tail = position
            file.seek(self.offset)
            new = _with_progress(bus.lines(file), self.offset, os.fstat(file.fileno()).st_size)
            while self._take(database, file, islice(new, _LINES_A_COMMIT)):
                pass

    def _take(self, database: sqlite3.Connection, file: BinaryIO, lines: Iterable[tuple[bytes, int]]) -> bool:
        offset, number, intake = self.offset, self.line, self._intake(database)
        with database:
            for line, end in lines:
                number += 1
                try:
                    intake.take(bus.parse(line), number, offset)
                except ValueError as why:
                    database.execute("INSERT OR REPLACE INTO skipped VALUES (?, ?)", (number, ascii(str(why))[1:-1]))
                offset = end
            if offset == self.offset:
                return False
            intake.store()
            tail = _tail(file, offset)
            database.execute("UPDATE position SET offset = ?, line = ?, tail = ?", (offset, number, tail))
        self.offset, self.line, self.tail = offset, number, tail
        return True


def _tail(file: BinaryIO, offset: int) -> int:
    """A checksum of the bytes before an offset, which tells this bus from one put in its place."""
    return zlib.crc32(os.pread(file.fileno(), min(offset, 256), max(offset - 256, 0)))


def _with_progress(lines: Iterator[tuple[bytes, int]], start: int, size: int) -> Iterator[tuple[bytes, int]]:
    if size - start < _BYTES_WORTH_A_PROGRESS_BAR or not sys.stderr.isatty():
        yield from lines
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Indexing the bus", total=size - start)
        for count, (line, end) in enumerate(lines):
            if count % 1000 == 0:
                progress.update(bar, completed=end - start)
            yield line, end
