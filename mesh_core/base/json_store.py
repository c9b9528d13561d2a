"""JSON files of state, read into frozen dataclasses. Another release may read and write the same files.

- What is not understood is kept: unknown keys at any depth, and rows that do not fit their dataclass.
- A file of another version is never written. A cache is read as far as it is understood; any other file
  raises `NewerVersion`.
- A damaged file reads as a missing one, and reading leaves it alone. The next write replaces a cache, and
  first renames any other file to `NAME.damaged-TIME`.
- No writer waits long for another, and none undoes another's change: see `safe_update`.
"""

import abc
import contextlib
import dataclasses
import errno
import json
import os
import stat
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from mesh_core.base import clock, safe_update, schema
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder, encode

T = TypeVar("T")

VERSION = 1
_MOST_DEPTH = 32
_MOST_ATTEMPTS = 100  # each that fails means that another writer got through
# For a file in the workspace, where any agent may have put anything.
_MOST_BYTES = 4 << 20
_MOST_ROWS = 20_000


class NewerVersion(MeshError):
    def __init__(self, subject: str, found: object, known: int = VERSION) -> None:
        super().__init__(
            f"{subject} is stored in format version {found!r:.20}, and this agent-mesh reads version {known}. "
            "Upgrade agent-mesh."
        )


class Damaged(MeshError):
    """Says which file and why. What to do about it is for the caller to add."""


def refuse_newer(subject: str, found: object, known: int = VERSION) -> None:
    """`subject` is what a user would call it, such as "plan p1a2b3c"."""
    if found != known:
        raise NewerVersion(subject, found, known)


class _Bytes(NamedTuple):
    data: bytes | None = None  # None if the file is missing or could not be taken in
    damage: str = ""
    is_folder: bool = False


class _Loaded(NamedTuple, Generic[T]):
    value: T
    stored: Any = None  # the JSON, with all that was not understood
    damage: str = ""
    version: object = VERSION


class _Store(abc.ABC, Generic[T]):
    def __init__(
        self,
        folder: Folder,
        name: str,
        *,
        is_cache: bool = False,  # all that it holds can be found out again
        in_workspace: bool = False,
        has_version_key: bool = True,  # if not, a file with no such key is of this version
        subject: str = "",  # what errors call it; by default its path
        lock: tuple[Folder, str] | None = None,  # one that the first release takes, and relies on
    ) -> None:
        self.folder, self.name, self.path = folder, name, folder.path(name)
        self._is_cache, self._in_workspace, self._has_version_key = is_cache, in_workspace, has_version_key
        self._subject, self._lock = subject or self.path, lock

    @abc.abstractmethod
    def _empty(self) -> T: ...

    @abc.abstractmethod
    def _decode(self, stored: Any) -> T:
        """Raises MeshError if the file as a whole does not fit."""

    @abc.abstractmethod
    def encode_all(self, value: T, stored: Any) -> Any:
        """The JSON for a value, with what `stored` holds besides."""

    def _is_same(self, old: T, new: T) -> bool:
        return old == new

    def _replaces_damage(self, loaded: _Loaded[T], new: T) -> bool:
        return bool(loaded.damage)

    def read(self, strict: bool = False) -> T:
        """With `strict`, damage raises `Damaged`, and a cache of another version raises too."""
        loaded = self._load(self._bytes())
        if strict or not self._is_cache:
            refuse_newer(self._subject, loaded.version)
        if strict and loaded.damage:
            raise Damaged(f"{self.path} is damaged: {loaded.damage.rstrip('.')}.")
        return loaded.value

    def write(self, value: T) -> None:
        self.update(lambda _: value)

    def update(self, change: Callable[[T], T]) -> None:
        """Store what `change` makes of the value. It may be called several times, and must leave its argument alone."""
        if self._revised(self._bytes(), change) is None:
            return  # the usual case, which needs no lock
        with safe_update.lock_if_free(*self._lock) if self._lock else contextlib.nullcontext():
            if not any(self._try_update(change) for _ in range(_MOST_ATTEMPTS)):
                raise MeshError(f"{self.path} keeps changing, so it was not written. Try again.")

    def _try_update(self, change: Callable[[T], T]) -> bool:
        before = self._bytes()
        if (revised := self._revised(before, change)) is None:
            return True
        data, replaces_damage = revised
        must_keep = before.is_folder or (replaces_damage and not self._is_cache)
        keep_as = f"{self.name}.damaged-{clock.stamp().replace(':', '')}" if must_keep else ""
        return safe_update.replace_if(self.folder, self.name, data, lambda: self._bytes() == before, keep_as)

    def _revised(self, before: _Bytes, change: Callable[[T], T]) -> tuple[bytes, bool] | None:
        """The new bytes, and whether they replace something damaged. None if nothing is to be written."""
        loaded = self._load(before)
        if self._is_cache and loaded.version != VERSION:
            return None
        refuse_newer(self._subject, loaded.version)
        if self._is_same(loaded.value, new := change(loaded.value)):
            return None
        document = self.encode_all(new, loaded.stored)
        if self._has_version_key:
            document = {"version": VERSION, **document}
        return encode(json.dumps(document, ensure_ascii=False, indent=1) + "\n"), self._replaces_damage(loaded, new)

    def _bytes(self) -> _Bytes:
        try:
            with self.folder.open(self.name) as descriptor:
                mode = os.fstat(descriptor).st_mode
                if not stat.S_ISREG(mode):
                    return _Bytes(damage="it is not a plain file", is_folder=stat.S_ISDIR(mode))
                with open(descriptor, "rb", closefd=False) as file:
                    data = file.read(_MOST_BYTES + 1 if self._in_workspace else -1)
        except FileNotFoundError:
            return _Bytes()
        except MeshError:
            return _Bytes(damage="it is a symbolic link, or lies behind one")
        except OSError as error:
            if error.errno in (errno.ENXIO, errno.EOPNOTSUPP):  # a socket
                return _Bytes(damage="it is not a plain file")
            raise
        # Brackets are counted before parsing, since each becomes an object in memory.
        if self._in_workspace and (len(data) > _MOST_BYTES or data.count(b"[") + data.count(b"{") > _MOST_ROWS):
            return _Bytes(damage="it is too large")
        return _Bytes(data)

    def _load(self, found: _Bytes) -> _Loaded[T]:
        if found.data is None:
            return _Loaded(self._empty(), damage=found.damage)
        try:
            stored = json.loads(found.data)
        except (ValueError, RecursionError):
            return _Loaded(self._empty(), damage="it cannot be read as JSON")
        states_version = isinstance(stored, dict) and "version" in stored
        version = stored["version"] if states_version else VERSION
        if isinstance(version, dict | list) or (self._has_version_key and not states_version):
            return _Loaded(self._empty(), damage="it has no version")
        if _is_too_deep(stored):
            return _Loaded(self._empty(), damage="it is nested too deeply", version=version)
        try:
            return _Loaded(self._decode(stored), stored, version=version)
        except MeshError as error:
            return _Loaded(self._empty(), damage=str(error), version=version)


class Document(_Store[T | None]):
    """A file that holds one dataclass. It reads as None if it is missing."""

    def __init__(self, kind: type[T], folder: Folder, name: str, **options: Any) -> None:
        super().__init__(folder, name, **options)
        self._kind = kind

    def _empty(self) -> None:
        return None

    def _decode(self, stored: Any) -> T:
        return schema.build_known(self._kind, stored)

    def encode_all(self, value: T | None, stored: Any) -> Any:
        return schema.to_table(value, stored)


class Rows(_Store[dict[str, T]]):
    """A file that holds many of one dataclass, by key. A row that does not fit is passed over, and kept.

    If the dataclass names a field as its `KEY`, they are stored as a list, and otherwise as a table by key.
    """

    def __init__(
        self,
        kind: type[T],
        folder: Folder,
        name: str,
        *,
        under: str = "",  # the key that the rows are under; by default they are the whole file
        as_lists: bool = False,  # a row is its fields' values in order, without their names
        **options: Any,
    ) -> None:
        super().__init__(folder, name, has_version_key=bool(under), **options)
        self._kind, self._under, self._key = kind, under, getattr(kind, "KEY", "")
        self._positions = [field.name for field in dataclasses.fields(kind)] if as_lists else []  # type: ignore[arg-type]

    def _empty(self) -> dict[str, T]:
        return {}

    def _is_same(self, old: dict[str, T], new: dict[str, T]) -> bool:
        return list(old.items()) == list(new.items())

    def _replaces_damage(self, loaded: _Loaded[dict[str, T]], new: dict[str, T]) -> bool:
        replaces_a_bad_row = any(key in new and self._built(row) is None for key, row in self._rows(loaded.stored))
        return bool(loaded.damage) or replaces_a_bad_row

    def _rows(self, stored: Any) -> list[tuple[str | None, Any]]:
        """Each row as it is stored, with its key if it has one."""
        if stored is None:
            return []
        rows = stored.get(self._under) if self._under else stored
        if not isinstance(rows, list if self._key else dict):
            raise MeshError(f"it holds no {'list' if self._key else 'table'} of rows")
        if self._in_workspace and len(rows) > _MOST_ROWS:
            raise MeshError("it is too large")
        return list(rows.items()) if isinstance(rows, dict) else [(schema.key_of(row, self._key), row) for row in rows]

    def _built(self, row: Any) -> T | None:
        if self._positions:
            row = dict(zip(self._positions, row, strict=False)) if isinstance(row, list) else None
        try:
            return schema.build_known(self._kind, row)
        except MeshError:
            return None

    def _decode(self, stored: Any) -> dict[str, T]:
        value: dict[str, T] = {}
        for key, row in self._rows(stored):
            if key is not None and (built := self._built(row)) is not None:
                value.setdefault(key, built)  # of two rows with one key, the first counts
        return value

    def encode_all(self, value: dict[str, T], stored: Any) -> Any:
        old = self._rows(stored)
        by_key = dict(reversed(old))
        written = [(key, self.encode_row(row, by_key.get(key))) for key, row in value.items()]
        not_understood = [(key, row) for key, row in old if key not in value and self._built(row) is None]
        pairs = [*written, *not_understood]
        rows = [row for _, row in pairs] if self._key else dict(pairs)
        return {**(stored or {}), self._under: rows} if self._under else rows

    def encode_row(self, row: T, old: Any) -> Any:
        if not self._positions:
            return schema.to_table(row, old)
        unknown = old[len(self._positions) :] if isinstance(old, list) else []
        return [*schema.to_table(row).values(), *unknown]


def _is_too_deep(stored: Any) -> bool:
    level = [stored]
    for _ in range(_MOST_DEPTH):
        containers = [value for value in level if isinstance(value, dict | list)]
        level = [item for value in containers for item in (value.values() if isinstance(value, dict) else value)]
        if not level:
            return False
    return True
