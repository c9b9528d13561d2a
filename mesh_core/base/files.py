"""Folders that the mesh keeps files in.

Sandboxed agents can write the workspace, so no link below a folder's root is ever followed.
A whole file is written under a temporary name, synced and renamed: a reader sees all of it or none.
"""

from __future__ import annotations

import fcntl
import os
import stat

from mesh_core.base import system
from mesh_core.base.errors import MeshError
from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any, BinaryIO

_SHARED_WITH_USER = "memory"  # holds the user's own files too, so git must go on seeing it


class Folder:
    """`root` is trusted. The folders below it are made, private, on first write."""

    def __init__(self, root: str, *parts: str) -> None:
        self.root, self.parts = root, parts

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.root, *self.parts, name)

    def path(self, name: str = "") -> str:
        return os.path.join(self.root, *self.parts, *([name] if name else []))

    def make(self) -> None:
        self.enter(create=True).close()

    def is_writable(self) -> bool:
        try:
            self.make()
        except OSError:
            return False
        return os.access(self.path(), os.W_OK)

    def enter(self, create: bool = False) -> Descriptor:
        try:
            return self._walk(create=False)
        except FileNotFoundError:
            if not create:
                raise
        os.makedirs(self.root, 0o700, exist_ok=True)
        return self._walk(create=True)

    def _walk(self, create: bool) -> Descriptor:
        here = Descriptor(os.open(self.root, os.O_RDONLY))
        for part in self.parts:
            with here as parent:
                made = create and _make_folder(parent, part)
                here = Descriptor(self._open_at(parent, part, os.O_RDONLY | os.O_DIRECTORY))
            if made and part != _SHARED_WITH_USER:
                with Descriptor(self._open_at(here.number, ".gitignore", os.O_WRONLY | os.O_CREAT)) as file:
                    os.write(file, b"*\n")
        return here

    def _open_at(self, parent: int, name: str, flags: int) -> int:
        if "/" in name or name in ("", ".", ".."):
            raise MeshError(f"{name!r} cannot be the name of a file in {self.path()}")
        try:
            # Without O_NONBLOCK, a FIFO planted under a file's name would hang us.
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=parent)
        except OSError as error:
            error.filename = self.path(name)
            if not isinstance(error, FileNotFoundError | PermissionError) and _is_link(parent, name):
                raise MeshError(
                    f"{name}, in {self.path()}, is a symbolic link, and the mesh follows none there. "
                    "Remove the link, or put a real file or folder in its place."
                ) from None
            raise

    def open(self, name: str, flags: int = os.O_RDONLY) -> Descriptor:
        with self.enter(create=bool(flags & os.O_CREAT)) as folder:
            return Descriptor(self._open_at(folder, name, flags))

    def reader(self, name: str) -> BinaryIO:
        return open(self.open(name).number, "rb")

    def read(self, name: str) -> bytes:
        with self.reader(name) as file:
            return file.read()

    def write(self, name: str, data: bytes, mode: int = 0o600, sync: bool = True) -> None:
        """Leave out `sync` only for a file that means nothing after a reboot, or is written again after one."""
        temporary = f".{os.urandom(6).hex()}.tmp"
        with self.enter(create=True) as folder:
            try:
                with open(self._open_at(folder, temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
                    os.fchmod(file.fileno(), mode)
                    file.write(data)
                    file.flush()
                    if sync:
                        system.sync(file.fileno())
                os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError as error:
                self.remove(temporary)
                error.filename = self.path(name)
                raise

    def write_if_different(self, name: str, data: bytes, mode: int = 0o600) -> None:
        """For a file that is brought up to date before each use, which mends it after a crash: it needs no sync."""
        try:
            with self.reader(name) as file:
                has_the_mode = os.fstat(file.fileno()).st_mode & mode == mode
                if has_the_mode and file.read() == data:
                    return
        except FileNotFoundError:
            pass
        self.write(name, data, mode, sync=False)

    def read_json(self, name: str) -> Any:
        """None if there is no such file."""
        import json

        try:
            return json.loads(self.read(name))
        except FileNotFoundError:
            return None

    def write_json(self, name: str, value: object) -> None:
        import json

        self.write(name, encode(json.dumps(value, ensure_ascii=False, indent=1) + "\n"))

    def names(self) -> list[str]:
        try:
            with self.enter() as folder:
                return sorted(name for name in os.listdir(folder) if not name.startswith("."))
        except FileNotFoundError:
            return []

    def move(self, name: str, destination: Folder) -> None:
        with self.enter() as here, destination.enter(create=True) as there:
            os.rename(name, name, src_dir_fd=here, dst_dir_fd=there)

    def remove(self, name: str) -> None:
        try:
            with self.enter() as folder:
                os.unlink(name, dir_fd=folder)
        except FileNotFoundError:
            pass

    def lock(self, name: str, how: int = fcntl.LOCK_EX) -> Descriptor:
        """Hold a lock until it is closed or this process dies. With LOCK_NB, may raise BlockingIOError."""
        file = self.open(name, os.O_RDWR | os.O_CREAT)
        try:
            fcntl.flock(file.number, how)
        except BaseException:
            file.close()
            raise
        return file


class Descriptor:
    """An open file descriptor. A `with` block gets its number and closes it."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __enter__(self) -> int:
        return self.number

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self.number)

    def is_at(self, path: str) -> bool:
        """False once the file has been deleted or replaced."""
        try:
            return os.path.samestat(os.fstat(self.number), os.lstat(path))
        except OSError:
            return False


def encode(text: str) -> bytes:
    """Arguments and JSON can both carry lone surrogates, which UTF-8 cannot."""
    return text.encode(errors="replace")


def file_version(path: str) -> tuple[int, ...]:
    """Differs once the file has been written or replaced."""
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_ino, found.st_mtime_ns, found.st_size


def _make_folder(parent: int, name: str) -> bool:
    try:
        os.mkdir(name, 0o700, dir_fd=parent)
    except FileExistsError:
        return False
    return True


def _is_link(parent: int, name: str) -> bool:
    try:
        return stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode)
    except OSError:
        return False
