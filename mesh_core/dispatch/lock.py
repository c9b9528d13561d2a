"""What makes a process the workspace's one dispatcher: its lock, the file that wakes it, and its log."""

import contextlib
import fcntl
import os
import time

from mesh_core.base import bus, clock
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor, encode
from mesh_core.base.wake_up import Listener
from mesh_core.base.workspace import Workspace

LOCK = "dispatcher.lock"  # holds the dispatcher's pid
LOG = "dispatcher.log"
_LONGEST_LOG = 1 << 20


class DispatcherLock:
    def __init__(self, workspace: Workspace) -> None:
        self._run = workspace.run
        self._lock: Descriptor | None = None
        self._listener: Listener | None = None
        self._logged: list[str] = []

    def is_held(self) -> bool:
        """A lock on a deleted file keeps nobody out."""
        return bool(self._lock and self._lock.is_at(self._run.path(LOCK)))

    def take(self) -> bool:
        """Take the lock, or take it again after `run/` was deleted. False if another dispatcher has it."""
        if not self.is_held():
            self.leave()
            try:
                self._lock = self._run.lock(LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            with contextlib.suppress(OSError):  # on a full disk, the lock still locks
                os.ftruncate(self._lock.number, 0)
                os.write(self._lock.number, f"{os.getpid()}\n".encode())
        if not self._listener or not self._listener.can_be_woken():
            self._stop_listening()
            self._listener = Listener(self._run, bus.WAKE)
        return True

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None

    def leave(self) -> None:
        # The lock goes first: whoever finds nobody listening must be able to start a successor.
        if self._lock:
            self._lock.close()
        self._lock = None
        self._stop_listening()

    def sleep(self, seconds: float) -> bool:
        """Returns early, and True, when woken."""
        if self._listener:
            return self._listener.sleep(max(seconds, 0))
        time.sleep(max(seconds, 0))
        return False

    def log(self, text: str) -> None:
        """A problem that lasts is written once."""
        if text in self._logged:
            return
        self._logged = [*self._logged[-9:], text]
        with (
            contextlib.suppress(OSError, MeshError),
            self._run.open(LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as log,
        ):
            if os.fstat(log).st_size > _LONGEST_LOG:
                os.ftruncate(log, 0)
            os.write(log, encode(f"{clock.stamp()} {text}\n"))
