"""One of a job's output streams, copied from a pipe to a file that never grows past a limit.

When the file is full, its middle is dropped. The first eighth stays, since an answer opens with its verdict, and so
does the end, half of the limit at the least. A line between them says how much is missing.
"""

import contextlib
import os
import select
import threading

from mesh_core.base import system
from mesh_core.base.files import Folder

DROPPED = ".dropped"  # after a stream's name: an empty file, there once any of the stream has been dropped
_PIPE_BYTES = 1 << 20
_LONGEST_PAUSE = 0.05


class CappedOutput:
    """For a `with` block, in which a child writes to `pipe`. The block's end waits for no one who still holds that."""

    def __init__(self, folder: Folder, name: str, most_bytes: int) -> None:
        self._folder, self._name, self._most_bytes = folder, name, most_bytes
        self._file = open(folder.open(name, os.O_RDWR | os.O_CREAT).number, "r+b")  # noqa: SIM115
        self._printed_bytes = 0
        self._has_dropped = False
        self.error: OSError | None = None  # why the file lacks the rest, as on a full disk
        self._reading_end, self.pipe = os.pipe()
        # A Node program that exits straight after printing loses whatever did not fit in the pipe.
        system.enlarge_pipe(self.pipe, _PIPE_BYTES)
        self._is_over = threading.Event()
        self._copier = threading.Thread(target=self._copy)  # so that a flood delays neither time limit nor stop

    def __enter__(self) -> "CappedOutput":
        self._copier.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        os.close(self.pipe)
        self._copier.join()
        os.close(self._reading_end)
        with contextlib.suppress(OSError):  # only what `error` has reported can be left to write
            self._file.close()

    def _copy(self) -> None:
        while not self._is_over.is_set():
            self._copy_waiting(_LONGEST_PAUSE)
        self._copy_waiting(0)

    def _copy_waiting(self, seconds: float) -> None:
        """One read takes all that the pipe holds."""
        is_readable = select.select([self._reading_end], [], [], seconds)[0]
        data = os.read(self._reading_end, _PIPE_BYTES) if is_readable else b""
        if data and not self.error:
            try:
                self._store(data)
            except OSError as error:
                self.error = error

    def _store(self, data: bytes) -> None:
        self._printed_bytes += len(data)
        room = self._most_bytes - self._file.tell()
        self._file.write(data[:room])
        if len(data) > room:
            self._drop_middle(data[room:])
        self._file.flush()

    def _drop_middle(self, newest: bytes) -> None:
        """The file is full, and `newest` is still to go in."""
        if not self._has_dropped:
            self._has_dropped = True
            self._folder.write(self._name + DROPPED, b"")
        start_bytes, end_bytes = self._most_bytes // 8, self._most_bytes // 2
        newest = newest[-end_bytes:]
        self._file.seek(len(newest) - end_bytes, os.SEEK_END)
        older = self._file.read()
        notice = f"\n[{self._printed_bytes - start_bytes - end_bytes} bytes were dropped here.]\n"
        self._file.seek(start_bytes)
        self._file.writelines([notice.encode(), older, newest])
        self._file.truncate()
