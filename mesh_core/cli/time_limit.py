"""No command hangs past its --timeout.

A wait ends by itself when its time is up. This is for everything else that a command can meet: a stopped tmux server,
a lock that a suspended process holds, a slow git, a stdin that never ends. `GRACE_SECONDS` after the time is up, a
signal raises `TimeUp` wherever the command is. That ends its child processes, and says what was stored. Every file is
written so that a command may die at any point, so nothing is left half done.

A signal does not reach into SQLite, and cleaning up can block too. So a little later, the thread that keeps the time
says the same, and ends the process.
"""

from __future__ import annotations

import os
import select
import signal
import sys
import threading
import time
from typing import Protocol

from mesh_core.api.handle import Mesh
from mesh_core.api.posting import wait_command
from mesh_core.base.errors import NO_ANSWER, REFUSED, UNREACHABLE, TimeUp
from mesh_core.base.quick_start import json_line

GRACE_SECONDS = 3.0
_CLEAN_UP_SECONDS = 1.0


class RunningCommand(Protocol):
    """What a time limit needs of a `Context`."""

    mesh: Mesh
    program: str
    json: bool
    status: int | None


class TimeLimit:
    """It runs from its making until `lift`. Only the main thread may make one."""

    def __init__(self, context: RunningCommand, seconds: float, waits: bool, undone: str) -> None:
        self._context, self._seconds, self._waits, self._undone = context, seconds, waits, undone
        self._began = time.monotonic()
        self._lifted = threading.Event()
        self._earlier_handler = signal.signal(signal.SIGALRM, self._interrupt)
        self._timer = threading.Thread(target=self._keep_time, daemon=True)
        self._timer.start()

    @property
    def seconds_left(self) -> float:
        return max(self._seconds - (time.monotonic() - self._began), 0)

    def lift(self) -> None:
        self._lifted.set()
        self._timer.join()
        signal.signal(signal.SIGALRM, self._earlier_handler)

    def hold_back(self, is_held: bool) -> None:
        """While a result is printed, or a second could follow it. If that blocks, the thread ends the process."""
        signal.pthread_sigmask(signal.SIG_BLOCK if is_held else signal.SIG_UNBLOCK, {signal.SIGALRM})

    def _keep_time(self) -> None:
        # Two waits, so that a command that was itself suspended past its limit still gets the grace.
        if self._lifted.wait(min(self._seconds, threading.TIMEOUT_MAX)) or self._lifted.wait(GRACE_SECONDS):
            return
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)
        if not self._lifted.wait(_CLEAN_UP_SECONDS):
            self._end_the_process()

    def _interrupt(self, *_: object) -> None:
        if not self._lifted.is_set():
            raise self._time_up()

    def _time_up(self) -> TimeUp:
        mesh = self._context.mesh
        text = f"it was still held up {GRACE_SECONDS:g} s after its time limit of {self._seconds:g} s, and gave up"
        advice = "agent-mesh doctor may show what is in the way."
        status = NO_ANSWER if self._waits else UNREACHABLE
        if ids := mesh.stored_messages():
            kept = f"The message is kept ({', '.join(ids)}). To wait for it: {wait_command(ids, mesh.stored_as)}"
            named: dict[str, object] = {"messages": [{"id": message_id} for message_id in ids]}
            return TimeUp(f"{text}. {advice} {kept}", status, named if len(ids) > 1 else {"id": ids[0]})
        if plan := mesh.stored_plan():
            kept = f"Plan {plan} is kept. To watch it: mesh-task status {plan} --wait"
            return TimeUp(f"{text}. {advice} {kept}", status, {"id": plan})
        if self._undone:
            return TimeUp(f"{text}; {self._undone}. {advice}", REFUSED, {})
        return TimeUp(f"{text}; nothing was changed. {advice}", status, {})

    def _end_the_process(self) -> None:
        """The main thread may hold the streams' locks, or be blocked on them, so this writes past both."""
        context, error = self._context, self._time_up()
        if context.status is not None:
            os._exit(context.status)
        if context.json:
            stream, line = sys.stdout.fileno(), json_line(error.document | {"error": str(error)})
        else:
            stream, line = sys.stderr.fileno(), f"{context.program}: {error}"
        try:
            if select.select([], [stream], [], 0)[1]:
                os.write(stream, f"{line}\n".encode()[: select.PIPE_BUF])
        finally:
            os._exit(error.status)
