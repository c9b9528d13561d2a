"""How one process wakes another, and learns whether that one is there. Both work from a sandbox.

The listener holds a FIFO open. On a file system with none, such as WSL's /mnt/c, it holds a lock on a plain file
instead, and polls that for new bytes. The rule in quick_start.py holds here.
"""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time

from mesh_core.base.files import Descriptor, Folder

_POLL_SECONDS = 0.025
_LOCK_SECONDS = 1.0  # whoever asks if we are there holds it for a moment
_NUDGE_BYTES = 8


def nudge(folder: Folder, name: str) -> bool:
    """False if nobody is listening."""
    try:
        with folder.open(name, os.O_WRONLY) as file:
            if stat.S_ISFIFO(os.fstat(file).st_mode):
                return os.write(file, b".") > 0
            return _is_polled(folder, name) and os.pwrite(file, os.urandom(_NUDGE_BYTES), 0) > 0
    except BlockingIOError:  # it is full of earlier nudges
        return True
    except OSError:
        return _is_polled(folder, name)  # by a listener that we may not write to, which will still look in time


def has_listener(folder: Folder, name: str) -> bool:
    """A FIFO that nobody reads cannot be opened for writing."""
    try:
        with folder.open(name, os.O_WRONLY) as file:
            if stat.S_ISFIFO(os.fstat(file).st_mode):
                return True
    except OSError:
        pass
    return _is_polled(folder, name)


def _is_polled(folder: Folder, name: str) -> bool:
    try:
        if stat.S_ISREG(os.lstat(folder.path(name)).st_mode):  # to read a FIFO would be to pass for its listener
            with folder.open(name) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def lacks_fifos(folder: Folder) -> bool:
    """False where that cannot be tried."""
    if not folder.is_writable():
        return False
    name = f".{os.urandom(6).hex()}.fifo"
    try:
        os.mkfifo(folder.path(name), 0o600)
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    finally:
        folder.remove(name)  # one that fails may leave a plain file
    return False


class Listener:
    """It takes the name from whoever had it."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._path, self._last_nudge = folder.path(name), b""
        folder.remove(name)
        try:
            os.mkfifo(self._path, 0o600)
            self._has_fifo = True
        except OSError:
            self._has_fifo = False
        # As a writer too, we never see a FIFO's end.
        self._file: Descriptor = folder.open(name, os.O_RDWR if self._has_fifo else os.O_RDWR | os.O_CREAT)
        self._is_known = self._has_fifo or self._lock()

    def _lock(self) -> bool:
        from mesh_core.base.polling import watch

        for _ in watch(_LOCK_SECONDS):
            try:
                fcntl.flock(self._file.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            return True
        return False

    def can_be_woken(self) -> bool:
        """If not, as when its file has been deleted, it is to be closed and made again."""
        return self._is_known and self._file.is_at(self._path)

    def close(self) -> None:
        self._file.close()

    @property
    def descriptor(self) -> int | None:
        """For a caller that waits on other things too, for at most `longest_sleep`, and then asks `was_woken`."""
        return self._file.number if self._has_fifo else None

    @property
    def longest_sleep(self) -> float:
        return float("inf") if self._has_fifo else _POLL_SECONDS

    def was_woken(self) -> bool:
        if not self._has_fifo:
            before, self._last_nudge = self._last_nudge, os.pread(self._file.number, _NUDGE_BYTES, 0)
            return self._last_nudge != before
        try:
            return bool(os.read(self._file.number, 65536))
        except BlockingIOError:
            return False

    def sleep(self, seconds: float) -> bool:
        """Returns early, and True, when woken."""
        import select

        if not self._has_fifo:
            return self._poll(time.monotonic() + seconds)
        return bool(select.select([self._file.number], [], [], seconds)[0]) and self.was_woken()

    def _poll(self, until: float) -> bool:
        while not self.was_woken():
            if (left := until - time.monotonic()) <= 0:
                return False
            time.sleep(min(left, _POLL_SECONDS))
        return True
