"""Frames over two pipes, with no write that blocks, and a deadline of our own: a frozen ssh may never end."""

import os
import select
import time
from collections import deque
from collections.abc import Sequence

from mesh_core.base.errors import Unreachable
from mesh_core.link import frames
from mesh_core.link.frames import Frame, FrameReader, Hello, Ping

_READ_BYTES = 1 << 18
_ROOM_BYTES = 1 << 18  # no more frames are made while this much waits
_MOST_UNSENT = 2 * frames.LONGEST_FRAME
_PINGS_IN_A_TIMEOUT = 3


class LinkDown(Unreachable):
    """The remote cannot be reached, which is no proof that anything there has ended."""

    def __init__(self, text: str, fix: str = "") -> None:
        super().__init__(text)
        self.fix = fix

    @property
    def with_its_fix(self) -> str:
        return f"{str(self).rstrip('.')}. To mend that, {self.fix}" if self.fix else str(self)


class Closed(LinkDown):
    """By the other end, or by whatever carried the link."""

    def __init__(self) -> None:
        super().__init__("the link was closed")


class Silent(LinkDown):
    """Nothing was closed, and nothing came."""


class Wire:
    def __init__(self, reading: int, writing: int, timeout_seconds: float) -> None:
        self._reading, self._writing, self.timeout_seconds = reading, writing, timeout_seconds
        os.set_blocking(reading, False)
        os.set_blocking(writing, False)
        self._reader, self._unsent = FrameReader(), bytearray()
        self._received: deque[Frame] = deque()
        self._heard_at, self._said_at = time.time(), time.monotonic()

    @property
    def has_room(self) -> bool:
        return len(self._unsent) < _ROOM_BYTES

    @property
    def has_news(self) -> bool:
        return bool(self._received)

    def send(self, frame: Frame) -> None:
        if len(self._unsent) > _MOST_UNSENT:
            raise LinkDown("it does not read what it is sent")
        line_end = b"\n" if isinstance(frame, Hello) else b""  # for what a shell's start-up files have printed
        self._unsent += line_end + frames.encode(frame)
        self._said_at = time.monotonic()

    def greeting(self) -> Hello:
        while not self._received:
            self.wait(self.timeout_seconds, pings=False)
        hello = self._received.popleft()
        assert isinstance(hello, Hello)  # the reader gives nothing before it
        return hello

    def take(self) -> Frame | None:
        if not self._received:
            return None
        self._heard_at = time.time()  # nothing more is read until these have been taken
        return self._received.popleft()

    def wait(self, seconds: float, others: Sequence[int] = (), pings: bool = True) -> list[int]:
        """Until bytes have moved, or the time is up. Returns those of `others` that can be read."""
        if pings and self._until_ping() <= 0:
            self.send(Ping())
        was_full = not self.has_room
        self._write()
        pause = min(seconds, self._silence_left(), self._until_ping() if pings else seconds)
        has_work = (was_full and self.has_room) or self._received
        pause = 0.0 if has_work else max(pause, 0.0)
        reading = [] if self._received else [self._reading]
        readable, _, _ = select.select([*reading, *others], [self._writing] if self._unsent else [], [], pause)
        # Before reading: what has lain in the pipe through a sleep or a freeze may have expired since.
        if self._silence_left() <= 0:
            raise Silent(f"it has not answered for {self.timeout_seconds:g} s")
        if self._reading in readable:
            self._read()
        return [number for number in readable if number != self._reading]

    def flush(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._unsent and select.select([], [self._writing], [], max(deadline - time.monotonic(), 0))[1]:
            self._write()

    def _until_ping(self) -> float:
        return self._said_at + self.timeout_seconds / _PINGS_IN_A_TIMEOUT - time.monotonic()

    def _silence_left(self) -> float:
        """By the wall clock, so that a machine that wakes dials again at once."""
        return self.timeout_seconds - abs(time.time() - self._heard_at)

    def _write(self) -> None:
        try:
            written = os.write(self._writing, self._unsent[:_ROOM_BYTES]) if self._unsent else 0
        except BlockingIOError:
            return
        except ConnectionError:
            raise Closed from None
        del self._unsent[:written]

    def _read(self) -> None:
        try:
            data = os.read(self._reading, _READ_BYTES)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            raise Closed
        self._heard_at = time.time()
        self._received.extend(self._reader.feed(data))
