"""A file of lines that are only ever added, as the bus and a plan's journal are.

- Each append is one write with O_APPEND, so the lines of two writers never mix, with the lock or without it.
- A writer that finds a torn last line starts a new line, so the damage stays in one line. If it learns
  too late that its first line has joined a torn one, it writes all of its lines again.
- A reader takes only lines that have ended; the rest may still be being written.
- A reader that keeps an offset keeps its `checksum` too, which tells this file from one put in its place.

mesh-send imports this before it posts, so it imports nothing slow at the top.
"""

from __future__ import annotations

import errno
import fcntl
import os
import sys

from mesh_core.base import system
from mesh_core.base.files import Folder
from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator

READ = os.O_RDONLY
WRITE = os.O_RDWR | os.O_APPEND
CREATE = os.O_CREAT

_BYTES_IN_A_CHECKSUM = 256
_SECONDS_FOR_A_WRITE_TO_END = 0.01


class AppendLog:
    """The open file, for a `with` block. Of a line longer than `longest_line`, a reader gets only the start."""

    def __init__(self, folder: Folder, name: str, mode: int = READ, longest_line: int = sys.maxsize) -> None:
        self._folder, self._name, self._longest_line = folder, name, longest_line
        self._file = folder.open(name, mode).number
        self._is_locked = False

    def __enter__(self) -> AppendLog:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    def size(self) -> int:
        return os.fstat(self._file).st_size

    def inode(self) -> int:
        return os.fstat(self._file).st_ino

    def lock(self, seconds: float) -> bool:
        """Hold the writers' lock until `unlock` or the block's end. False if it was not free within that time."""
        if self._try_lock():
            return True
        from mesh_core.base.polling import watch

        return any(self._try_lock() for _ in watch(seconds))

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        self._is_locked = True
        return True

    def unlock(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)
        self._is_locked = False

    def append(self, lines: bytes) -> None:
        """Add whole lines. With none, this only ends a torn last line."""
        data = b"\n" + lines if self._is_torn() else lines
        if data and os.write(self._file, data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self._folder.path(self._name))
        if lines and not self._begins_a_line(os.lseek(self._file, 0, os.SEEK_CUR) - len(lines)):
            self.append(lines)  # another writer was killed in mid-write, just after our check

    def sync(self) -> None:
        system.sync(self._file)

    def _is_torn(self) -> bool:
        if self._has_ended():
            return False
        if self._is_locked:
            return True
        from mesh_core.base.polling import watch

        # Without the lock, this may be another writer's line that shows in part.
        return not any(self._has_ended() for _ in watch(_SECONDS_FOR_A_WRITE_TO_END))

    def _has_ended(self) -> bool:
        return self._begins_a_line(self.size())

    def _begins_a_line(self, offset: int) -> bool:
        return offset == 0 or os.pread(self._file, 1, offset - 1) == b"\n"

    def lines(self, offset: int = 0) -> Iterator[tuple[bytes, int]]:
        """Each ended line from an offset on, with the offset after it. Only the newest call may be read on."""
        longest = self._longest_line
        with open(self._file, "rb", closefd=False) as file:
            file.seek(offset)
            while line := file.readline(longest):
                piece = line
                offset += len(piece)
                while not piece.endswith(b"\n"):
                    if len(piece) < longest:
                        return  # a write can show in part; reading on would take its end for a whole line
                    piece = file.readline(longest)
                    offset += len(piece)
                yield line, offset

    def line_at(self, offset: int) -> bytes:
        """The line that starts there. This does not disturb a call of `lines`."""
        wanted = 4096
        while True:
            data = os.pread(self._file, min(wanted, self._longest_line), offset)
            line, newline, _ = data.partition(b"\n")
            if newline or len(data) < wanted:
                return line + newline
            wanted *= 8

    def last_line(self) -> bytes:
        """The last one that has ended, or nothing. It costs no more in a long file."""
        size, wanted = self.size(), 4096
        while True:
            start = max(size - wanted, 0)
            ended, end, _ = os.pread(self._file, size - start, start).rpartition(b"\n")
            _, end_of_the_one_before, line = ended.rpartition(b"\n")
            if end_of_the_one_before or not start:
                return line + end
            wanted *= 8

    def checksum(self, offset: int) -> int:
        """Of the last bytes before an offset. Another file, or an older copy of this one, has another."""
        import zlib

        start = max(offset - _BYTES_IN_A_CHECKSUM, 0)
        return zlib.crc32(os.pread(self._file, offset - start, start))
