"""Tests wait for a condition, never for a time."""

import inspect
import time

PATIENCE = 40  # seconds; only a failing test waits this long
LONG_PATIENCE = 240  # for a whole plan that starts some hundred processes, beside other tests
LONGEST_PAUSE = 0.25


def wait_until(condition, what=None, timeout=PATIENCE):
    """Return the first true value of `condition()`.

    A slow condition, such as one that runs a command, is given a pause as long as it took, up to the longest. Asked
    again at once, it would take the processor from the very work that it waits for.
    """
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise AssertionError(f"still waiting after {timeout} s for: {what}")
        time.sleep(min(max(pause, time.monotonic() - began), LONGEST_PAUSE))
        pause = min(pause * 1.5, LONGEST_PAUSE)


def after_each_change(condition, state):
    """A cheaper form of a condition that runs a command to read the bus or a plan, in the folder `state`.

    It is false without being asked while none of those files has grown, for up to a second.
    """
    seen, asked_at = None, 0.0

    def ask_if_due():
        nonlocal seen, asked_at
        sizes = [
            path.stat().st_size for pattern in ("bus_queue.jsonl", "tasks/*.jsonl") for path in state.glob(pattern)
        ]
        if sizes == seen and time.monotonic() < asked_at + 1:
            return None
        value = condition()
        seen, asked_at = sizes, time.monotonic()
        return value

    return ask_if_due
