"""Work that may block, such as git or a login shell, done on a thread so that the dispatcher's round goes on.

The work must not touch the bus or its index. Work that has to outlive the dispatcher is a job, in `jobs`.
"""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from mesh_core.base import bus
from mesh_core.base.workspace import Workspace

T = TypeVar("T")


class Background(Generic[T]):
    """It starts at once, and wakes the workspace's dispatcher when it ends."""

    def __init__(self, workspace: Workspace, work: Callable[[], T]) -> None:
        self._ended = threading.Event()
        self._outcome: tuple[T] | Exception | None = None
        threading.Thread(target=self._run, args=(workspace, work), daemon=True).start()

    def _run(self, workspace: Workspace, work: Callable[[], T]) -> None:
        try:
            self._outcome = (work(),)
        except Exception as error:
            self._outcome = error
        self._ended.set()
        bus.wake(workspace)

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def wait(self) -> None:
        self._ended.wait()

    def result(self) -> T:
        """Waits for the work, and returns what it did, or raises what it did."""
        self.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        assert self._outcome
        return self._outcome[0]
