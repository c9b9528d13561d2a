"""Calls that wait on other machines, each on a thread. Unlike a pool's, these keep no command from ending at Ctrl-C."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start(calls: Iterable[Callable[[], T]]) -> Callable[[], list[T]]:
    """Returns a function that waits for their results, in order."""
    futures = [_begin(call) for call in calls]
    return lambda: [future.result() for future in futures]


def _begin(call: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
