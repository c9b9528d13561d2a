"""Keeping an error to the one receiver, plan, team or schedule that it is about, and telling the operator of it."""

import contextlib
import time
import traceback
from collections.abc import Callable, Iterator

from mesh_core.base import clock
from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.mail.writer import BusWriter, MeshMessage

RETRY_SECONDS = 1.0
_LASTING_SECONDS = 3.0  # a file that was missing or locked for a moment is not worth a notice
_FORGOTTEN_SECONDS = 60.0


class Faults:
    def __init__(self, writer: BusWriter, log: Callable[[str], None], log_path: str) -> None:
        self._writer, self._log, self._log_path = writer, log, log_path
        self._seen: dict[str, tuple[float, float]] = {}  # by subject: when it began to fail, and when it last did

    @contextlib.contextmanager
    def contained(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.report(subject, error)

    def is_failing(self, subject: str) -> bool:
        """Whether it failed a moment ago, and is to be left alone until it is tried again."""
        return subject in self._seen and time.monotonic() - self._seen[subject][1] < RETRY_SECONDS

    def report(self, subject: str, error: Exception) -> None:
        """`subject` is what the error holds up, such as "mail for codex-2"."""
        now = time.monotonic()
        self._seen = {name: times for name, times in self._seen.items() if now - times[1] < _FORGOTTEN_SECONDS}
        began, _ = self._seen.get(subject, (now, now))
        self._seen[subject] = began, now
        is_foreseen = isinstance(error, MeshError | OSError)
        self._log(str(error) if is_foreseen else "".join(traceback.format_exception(error)))
        # A fleet that cannot be seen shows on each message that it holds.
        if isinstance(error, Unreachable) or (isinstance(error, OSError) and now - began < _LASTING_SECONDS):
            return
        today = clock.stamp().partition("T")[0]
        summary = f"The dispatcher has a fault, which may hold up {subject}: {in_words(error)}. See {self._log_path}"
        with contextlib.suppress(Exception):  # the fault may be on this path too
            self._writer.send(MeshMessage(f"fault {today} {subject} {in_words(error)}", summary))


def in_words(error: Exception) -> str:
    return (str(error) if isinstance(error, MeshError | OSError) else repr(error))[:500].rstrip(".")
