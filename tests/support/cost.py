"""A limit on processor time, which a busy machine does not use up."""

import contextlib
import signal

import pytest


@contextlib.contextmanager
def quickly(seconds=3):
    """It interrupts a pattern too, so a test of one that would never end fails."""
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail(f"this took over {seconds} s of processor time"))
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
