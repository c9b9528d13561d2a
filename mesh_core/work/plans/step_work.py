"""What each step has changed, as the mesh saw it. It is kept in the state folder, where no worker can move it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from mesh_core.base import json_store
from mesh_core.base.files import Folder, encode
from mesh_core.base.git import Git
from mesh_core.work import changes
from mesh_core.work.plans.step import Step
from mesh_core.work.plans.terms import Conflict
from mesh_core.work.plans.trusted_commands import file_name

T = TypeVar("T")
_LONGEST_PATCH = 1_000_000  # characters that are kept


@dataclass(frozen=True)
class Work:
    step: str
    attempt: str  # its message
    base: str  # what it began from, and what it came to: commits in a worktree, and trees otherwise
    commit: str
    worker: str = ""
    brings: tuple[str, ...] = ()  # what a merge takes: its commit, and what it began from if that is not in its history
    paths: tuple[str, ...] = ()  # the files that it changed
    renames: dict[str, str] = field(default_factory=dict)  # the old path by the new one; both are in `paths`
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    is_shared: bool = False  # other steps were at work in the same tree
    is_discarded: bool = False
    notice: str = ""  # for the plan's starter: what was not committed

    @property
    def summary(self) -> str:
        files = f"{self.files or 'no'} file{'' if self.files == 1 else 's'} changed"
        lines = f", +{self.insertions} -{self.deletions}" if self.files else ""
        shared = ", with other steps at work in the same tree" if self.is_shared and self.files else ""
        return files + lines + shared

    def listed(self) -> list[str]:
        """A line for each file that the summary counts."""
        old = set(self.renames.values())
        kept = (path for path in self.paths if path not in old)
        return [f"{self.renames[path]} => {path}" if path in self.renames else path for path in kept]

    def describe(self) -> dict[str, Any]:
        counts = {"files": self.files, "insertions": self.insertions, "deletions": self.deletions}
        return counts | {"shared": self.is_shared, "summary": self.summary}


def document(kind: type[T], private: Folder, folder: str, step: str) -> json_store.Document[T]:
    """A step's file in one of the folders of `private`, which is the plan's part of the state folder."""
    return json_store.Document(kind, private / folder, f"{file_name(step)}.json")


def measured(work: Work, checkout: Git, variables: Mapping[str, str] = {}) -> Work:
    """The same work, with its files and its counts of lines filled in."""
    between = checkout, work.base, work.commit, variables
    files, insertions, deletions = changes.counts(*between)
    paths = tuple(changes.paths_between(*between)) if files else ()
    renames = changes.renames(*between) if len(paths) > files else {}
    return replace(work, paths=paths, renames=renames, files=files, insertions=insertions, deletions=deletions)


def record(private: Folder, work: Work, checkout: Git, variables: Mapping[str, str] = {}) -> None:
    """Store a step's work, with its figures and its patch."""
    work = measured(work, checkout, variables)
    patch = changes.patch(checkout, work.base, work.commit, variables=variables) if work.files else ""
    kept = patch if len(patch) <= _LONGEST_PATCH else patch[:_LONGEST_PATCH] + "\n[The rest was not kept.]"
    (private / "patches").write(file_name(work.step), encode(kept))
    document(Work, private, "work", work.step).write(work)


def discard(private: Folder, step: str) -> None:
    if work := latest(private, step):
        document(Work, private, "work", step).write(replace(work, is_discarded=True))


def latest(private: Folder, step: str) -> Work | None:
    """The work that was last recorded for a step. None if there is none, or a sandbox hides it."""
    with contextlib.suppress(PermissionError):
        return document(Work, private, "work", step).read()
    return None


def of_attempt(private: Folder, step: Step) -> Work | None:
    work = latest(private, step.id) if step.message_id else None
    return work if work and work.attempt == step.message_id else None


def patch(private: Folder, work: Work) -> str:
    return (private / "patches").read(file_name(work.step)).decode()


def note_conflict(private: Folder, attempt: str, conflict: Conflict) -> None:
    document(Conflict, private, "conflicts", attempt).write(conflict)


def conflict_met(private: Folder, step: Step) -> Conflict | None:
    """The conflict that kept this attempt from beginning, if any."""
    return document(Conflict, private, "conflicts", step.message_id).read()
