"""Waiting for a remote, in a job or a command. A link that is cut only delays the work, and the reason is shown."""

import contextlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from mesh_core.base import bus, json_store, polling
from mesh_core.base.errors import Unreachable
from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace
from mesh_core.link.wire import LinkDown
from mesh_core.work.plans import step_work

T = TypeVar("T")
RUN_AGAIN = os.EX_TEMPFAIL  # the exit status of a job that has only stopped waiting
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.3, 3.0


@dataclass(frozen=True)
class Wait:
    reason: str
    is_stalled: bool = True  # it may not pass without a person


class NotYet(Unreachable):
    def __init__(self, wait: Wait) -> None:
        super().__init__(wait.reason)
        self.wait = wait


def patiently(work: Callable[[], T], on_wait: Callable[[Wait], None]) -> T:
    """Try `work` until the remote can be reached and is ready for it. It must be safe to repeat."""
    for _ in polling.watch(None, _LONGEST_PAUSE, _SHORTEST_PAUSE):
        try:
            return work()
        except LinkDown as error:
            on_wait(Wait(str(error)))
        except NotYet as error:
            on_wait(error.wait)
    raise AssertionError


def in_a_job(workspace: Workspace, private: Folder, attempt: str, work: Callable[[], T]) -> T:
    """As `patiently`, and note the wait in `private`, the plan's part of the state folder, for `mesh-task status`.

    If no dispatcher is running, the job ends, and the next dispatcher starts it again.
    """
    noted = _document(private, attempt)

    def on_wait(wait: Wait) -> None:
        if noted.read() != wait:
            noted.write(wait)
        if not bus.wake(workspace):
            sys.exit(RUN_AGAIN)

    try:
        return patiently(work, on_wait)
    finally:
        forget(private, attempt)


def of_attempt(private: Folder, attempt: str) -> Wait | None:
    """What an attempt's job waits for. None if it does not wait, or a sandbox hides that."""
    with contextlib.suppress(PermissionError):
        return _document(private, attempt).read()
    return None


def forget(private: Folder, attempt: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_document(private, attempt).path)


def _document(private: Folder, attempt: str) -> json_store.Document[Wait]:
    return step_work.document(Wait, private, "waits", attempt)
