"""Tests wait for a condition, never for a time."""

import inspect
import time

PATIENCE = 40  # seconds; only a failing test waits this long


def wait_until(condition, what=None, timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise AssertionError(f"still waiting after {timeout} s for: {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
