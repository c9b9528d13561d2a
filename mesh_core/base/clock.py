"""Times on the bus. Time limits use `time.monotonic`, which does not count a sleeping machine's hours."""

import time


def stamp(seconds: float | None = None) -> str:
    """ISO 8601 in UTC with milliseconds, so that stamps sort as text."""
    seconds = time.time() if seconds is None else seconds
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{int(seconds % 1 * 1000):03d}Z"


def seconds(stamped: str) -> float:
    """Seconds since the epoch; 0 for text that is no time."""
    from datetime import datetime

    try:
        return datetime.fromisoformat(stamped).timestamp()
    except (ValueError, OverflowError):
        return 0.0


def local(stamped: str) -> str:
    return time.strftime("%m-%d %H:%M:%S", time.localtime(seconds(stamped))) if stamped else ""


def span(length: float) -> str:
    """A length of time in one unit: 42s, 7m, 3h or 2d."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if length >= 2 * size:
            return f"{length // size:.0f}{unit}"
    return f"{max(length, 0):.0f}s"
