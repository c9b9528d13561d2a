"""The one way to sleep until something changes."""

import time
from collections.abc import Iterator


def watch(seconds: float | None, longest_pause: float = 0.1, shortest_pause: float = 0.003) -> Iterator[float]:
    """Yields the time waited: at once, then after pauses that grow, and a last time when `seconds` are up.

    The caller looks in each turn, and leaves the loop when it has seen what it waits for. None sets no limit.
    """
    began, limit = time.monotonic(), float("inf") if seconds is None else seconds
    while True:
        waited = time.monotonic() - began
        yield waited
        if waited >= limit:
            return
        left = limit - (time.monotonic() - began)
        time.sleep(max(min(shortest_pause + waited / 20, longest_pause, left), 0))
