"""The SQLite files that hold the bus's index: the one that processes share, and a private copy of it.

- The shared file is created, written and deleted only under `run/index.lock`. Reading it takes no lock.
- A file of another layout is left to the release that made it, which may still be running, and ours goes beside it:
  each would rebuild the other's for ever. It is deleted once nobody has touched it for a week.
- No connection waits for one of SQLite's own locks. The caller decides how long to try.
"""

import contextlib
import fcntl
import os
import re
import sqlite3
import stat
import time

from mesh_core.base.files import Descriptor, Folder

_FILE = "index.sqlite"
_LOCK = "index.lock"
_ANY_LAYOUT = re.compile(r"index\.sqlite(\.\d+)?")
_SUFFIXES = ("", "-wal", "-shm")
_SECONDS_UNTIL_ABANDONED = 7 * 24 * 3600


def error_code(error: sqlite3.Error) -> int:
    """Without the detail that an extended code adds."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_busy(error: sqlite3.Error) -> bool:
    """Another process is in the way, which says nothing against the file."""
    return error_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def _connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0)
    try:
        database.executescript("PRAGMA synchronous = NORMAL; PRAGMA trusted_schema = OFF; PRAGMA cache_size = 100")
    except sqlite3.Error:
        database.close()
        raise
    return database


class SharedFile:
    def __init__(self, folder: Folder, tables: str, layout: int) -> None:
        self._folder, self._tables, self._layout = folder, tables, layout
        self._name_beside = f"{_FILE}.{layout}"
        self._name = _FILE
        self._opened: os.stat_result | None = None
        self._has_tidied = False
        self.database: sqlite3.Connection | None = None
        self.is_damaged = False  # said of the file that is open

    @property
    def path(self) -> str:
        return self._folder.path(self._name)

    def lock(self) -> Descriptor:
        """Raises BlockingIOError if it is held."""
        return self._folder.lock(_LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def for_reading(self) -> sqlite3.Connection | None:
        """None if the file has to be made first."""
        if not self._is_still_in_place():
            self.close()
            has_one_beside = os.path.exists(self._folder.path(self._name_beside))
            self._open(self._name_beside if has_one_beside else _FILE)
        return None if self.is_damaged else self.database

    def for_writing(self) -> sqlite3.Connection:
        """Under the lock."""
        database = self.for_reading()
        if not database:
            self.discard()  # a log left by a deleted index must not be replayed into the new one
            database = self._create()
        if not self._has_tidied:
            self._has_tidied = True
            self._remove_abandoned()
        return database

    def discard(self) -> None:
        """Under the lock."""
        self.close()
        self._remove(self._name)

    def close(self) -> None:
        if self.database:
            self.database.close()
        self.database, self._opened, self.is_damaged = None, None, False

    def _is_still_in_place(self) -> bool:
        found = self._stat()
        return found is not None and self._opened is not None and os.path.samestat(found, self._opened)

    def _stat(self) -> os.stat_result | None:
        """None for anything but a plain file. SQLite would follow a link."""
        try:
            with self._folder.enter() as folder:
                found = os.lstat(self._name, dir_fd=folder)
        except FileNotFoundError:
            return None
        return found if stat.S_ISREG(found.st_mode) else None

    def _open(self, name: str) -> None:
        self._name = name
        self._opened = self._stat()
        if not self._opened:
            return
        try:
            self.database = _connect(self.path)
            layout = self.database.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.Error:
            self.close()
            raise
        if layout == self._layout and self._is_still_in_place():
            return
        self.close()
        is_of_another_release = layout not in (0, self._layout)  # 0 while it is being made
        if is_of_another_release and name == _FILE:
            self._open(self._name_beside)

    def _create(self) -> sqlite3.Connection:
        database = _connect(self.path)
        try:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(f"BEGIN; {self._tables}; PRAGMA user_version = {self._layout}; COMMIT")
        except sqlite3.Error:
            database.close()
            raise
        self.database, self._opened = database, self._stat()
        return database

    def _remove(self, name: str) -> None:
        for suffix in _SUFFIXES:
            self._folder.remove(name + suffix)

    def _remove_abandoned(self) -> None:
        names = self._folder.names()
        for name in names:
            if name == self._name or not _ANY_LAYOUT.fullmatch(name):
                continue
            with contextlib.suppress(OSError):  # its owner may be closing it
                parts = [name + suffix for suffix in _SUFFIXES if name + suffix in names]
                touched = max(os.lstat(self._folder.path(part)).st_mtime for part in parts)
                if time.time() - touched > _SECONDS_UNTIL_ABANDONED:
                    self._remove(name)


class PrivateCopy:
    """A temporary file that has no name, and goes with this process. It starts empty if `source` cannot be read."""

    path = "a temporary copy of the index"

    def __init__(self, tables: str, source: sqlite3.Connection | None) -> None:
        self._tables = tables
        self.database = _copy(source) if source else None
        self.is_damaged = False

    def for_writing(self) -> sqlite3.Connection:
        if not self.database or self.is_damaged:
            self.discard()
            self.database = _connect("")
            self.database.executescript(self._tables)
        return self.database

    def discard(self) -> None:
        if self.database:
            self.database.close()
        self.database, self.is_damaged = None, False


def _copy(source: sqlite3.Connection) -> sqlite3.Connection | None:
    copy = _connect("")
    try:
        with source:
            # `backup` would wait without end for a busy source. Inside a read that has begun, it cannot be busy.
            source.execute("BEGIN")
            source.execute("SELECT count(*) FROM sqlite_master").fetchall()
            source.backup(copy)
    except sqlite3.Error:
        copy.close()
        return None
    return copy
