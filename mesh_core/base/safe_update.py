"""Replacing a file that others may be changing too, without ever waiting long for them.

A writer may be suspended at any point, with Ctrl-Z, and resumed hours later. So a lock is only waited for
briefly, and what keeps a change from being lost is `replace_if`.
"""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator

from mesh_core.base import polling
from mesh_core.base.files import Folder

_PATIENCE_SECONDS = 0.1


@contextlib.contextmanager
def lock_if_free(folder: Folder, name: str) -> Iterator[None]:
    """Hold a lock, or after a moment go on without it."""
    with folder.open(name, os.O_RDWR | os.O_CREAT) as file:
        for _ in polling.watch(_PATIENCE_SECONDS):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
        yield


def replace_if(folder: Folder, name: str, data: bytes, is_unchanged: Callable[[], bool], keep_as: str = "") -> bool:
    """Put `data` in a file's place. False if another writer came first; the caller then reads it again.

    Each writer deletes the others' drafts before it asks `is_unchanged`. So one that is overtaken between
    that question and its rename has nothing left to rename. `keep_as` is a name for the old file.
    """
    prefix = f".{name}.draft-"
    draft = prefix + os.urandom(6).hex()
    folder.write(draft, data)
    try:
        with folder.enter() as here:
            for other in os.listdir(here):
                if other.startswith(prefix) and other != draft:
                    with contextlib.suppress(OSError):  # it is gone already, or is no file
                        os.unlink(other, dir_fd=here)
            if not is_unchanged():
                return False
            try:
                if keep_as:
                    os.rename(name, keep_as, src_dir_fd=here, dst_dir_fd=here)
                os.rename(draft, name, src_dir_fd=here, dst_dir_fd=here)
            except FileNotFoundError:
                return False
            return True
    finally:
        folder.remove(draft)
