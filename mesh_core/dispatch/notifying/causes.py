"""Since when each cause has needed a person, and whether they have been told. It outlives the dispatcher."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from mesh_core.base import json_store
from mesh_core.base.workspace import Workspace
from mesh_core.work.needs import Need

_MOST_PAST = 1000


@dataclass(frozen=True)
class Cause:
    since: float
    instance: str = ""
    can_return: bool = True
    is_told: bool = False


@dataclass(frozen=True)
class _Stored:
    causes: dict[str, Cause] = field(default_factory=dict)  # by key, oldest first
    failing: dict[str, str] = field(default_factory=dict)  # by notifier, the notice that has reported it


class Causes:
    def __init__(self, workspace: Workspace) -> None:
        self._file = json_store.Document(_Stored, workspace.private, "notified.json", is_cache=True)
        self._stored = self._file.read() or _Stored()

    def __getitem__(self, need: Need) -> Cause:
        return self._stored.causes[need.key]

    @property
    def failing(self) -> dict[str, str]:
        return self._stored.failing

    def _change(self, stored: _Stored) -> None:
        if stored != self._stored:
            self._stored = stored  # first, so that a disk that is full cannot make a notification repeat
            self._file.write(stored)

    def keep_up(self, needs: Sequence[Need], now: float, may_last: Callable[[str, Cause], bool]) -> None:
        """Begin to time the new ones, and forget those that have passed. `may_last` is for those out of sight."""
        known, present = self._stored.causes, {need.key for need in needs}
        past = {key: cause for key, cause in known.items() if key not in present}
        for_ever = {*[key for key, cause in past.items() if cause.is_told and not cause.can_return][-_MOST_PAST:]}
        passed = {key for key, cause in past.items() if key not in for_ever and not may_last(key, cause)}
        kept = {key: cause for key, cause in known.items() if key not in passed}
        new = {need.key: Cause(now, need.instance, need.can_return) for need in needs if need.key not in known}
        self._change(replace(self._stored, causes=kept | new))

    def forget(self, keys: Collection[str]) -> None:
        kept = {key: cause for key, cause in self._stored.causes.items() if key not in keys}
        self._change(replace(self._stored, causes=kept))

    def mark_told(self, needs: Sequence[Need]) -> None:
        told = {need.key: replace(self[need], is_told=True) for need in needs}
        self._change(replace(self._stored, causes=self._stored.causes | told))

    def note_outcome(self, notifier: str, notice: str) -> None:
        """`notice` has reported that it fails, or is empty since it works."""
        others = {name: reported for name, reported in self.failing.items() if name != notifier}
        self._change(replace(self._stored, failing=others | ({notifier: notice} if notice else {})))
