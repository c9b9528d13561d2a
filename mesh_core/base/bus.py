"""The bus: an append-only file of JSON events, one a line.

- Lines are only ever added. Each `append` is one write under `flock`, synced before it returns.
- A writer that finds a torn last line starts a new line, so the damage stays in one line.
- A reader takes only lines that have ended; the rest may still be being written.
"""

from __future__ import annotations

import errno
import fcntl
import os
import stat

from mesh_core.base import clock
from mesh_core.base.files import encode, json_line
from mesh_core.base.workspace import BUS, Workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, BinaryIO

VERSION = 1
LONGEST_LINE = 16 << 20
WAKE = "wake"


def event(name: str, about: str, /, **fields: object) -> dict[str, object]:
    """`about` is the id of the message, plan or team that the event concerns."""
    return {"v": VERSION, "ts": clock.stamp(), "event": name, "id": about, **fields}


def append(workspace: Workspace, *events: dict[str, object]) -> None:
    """With no events, this only ends a last line that lacks its newline."""
    data = encode("".join(json_line(each) + "\n" for each in events))
    with workspace.mesh.open(BUS, os.O_RDWR | os.O_APPEND | os.O_CREAT) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = os.fstat(file).st_size
        if size and os.pread(file, 1, size - 1) != b"\n":
            data = b"\n" + data
        if os.write(file, data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), workspace.mesh.path(BUS))
        fcntl.flock(file, fcntl.LOCK_UN)
        os.fsync(file)


def wake(workspace: Workspace) -> bool:
    """Nudge the dispatcher. False if none is listening."""
    try:
        with workspace.run.open(WAKE, os.O_WRONLY) as fifo:
            return stat.S_ISFIFO(os.fstat(fifo).st_mode) and os.write(fifo, b".") > 0
    except OSError as error:
        return isinstance(error, BlockingIOError)  # full of earlier nudges


def lines(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each ended line from the file's position on, with the offset after it. Of a huge one, only its start."""
    while line := file.readline(LONGEST_LINE):
        rest = line
        while len(rest) == LONGEST_LINE and not rest.endswith(b"\n"):
            rest = file.readline(LONGEST_LINE)
        if not rest.endswith(b"\n"):
            return  # a write can show in part; reading on would take its end for a whole line
        yield line, file.tell()


def parse(line: bytes) -> dict[str, Any]:
    """Raises ValueError, with the reason, for a line that cannot be used."""
    import json

    if not line.endswith(b"\n"):
        raise ValueError(f"longer than {LONGEST_LINE >> 20} MiB")
    if not line.strip():
        raise ValueError("blank")
    try:
        record = json.loads(line.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise ValueError("not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("not one whole JSON object") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    if record.get("v", VERSION) != VERSION:
        raise ValueError(f"format version {record['v']!r:.20}, and this agent-mesh reads version {VERSION}")
    return record
