"""Measuring what a step changes in the user's own tree, by a snapshot before it and one after.

Git is asked on a thread, and writes only to the state folder. Where it cannot tell, as outside a repository, nothing
is recorded, and the step goes on.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from mesh_core.base import json_store, repository
from mesh_core.base.background import Background
from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.mail.endpoint import Endpoint
from mesh_core.work import changes
from mesh_core.work.plans import step_work
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.step import Stage, Step, StepStatus, is_internal
from mesh_core.work.plans.step_work import Work

_MOST_FILES, _MOST_BYTES = 2000, 32 << 20  # of uncommitted files, which a snapshot copies


@dataclass(frozen=True)
class _Start:
    tree: str  # empty if git could not tell
    others_ended: int  # how many of the plan's steps had ended by then
    is_shared: bool  # another step was at work in the tree


class SharedTree:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._objects = journal, journal.private / "objects"
        self._start: Background[str] | None = None
        self._ended_at_start = 0
        self._is_start_ready = False
        self._ends: dict[str, Background[None]] = {}  # by attempt
        self._later_changes: dict[str, Background[list[str]]] = {}  # by attempt

    @property
    def is_busy(self) -> bool:
        return bool(self._start or self._ends or self._later_changes)

    @property
    def has_a_new_start(self) -> bool:
        return self._start is not None and self._start.has_ended

    @contextlib.contextmanager
    def handing_out(self) -> Iterator[None]:
        """One snapshot serves all the steps that begin in a round, unless another step has ended since it was taken."""
        if self.has_a_new_start and self._ended_at_start != self._count_ended():
            self._start = None
        self._is_start_ready = self.has_a_new_start
        try:
            yield
        finally:
            self._start = None if self._is_start_ready else self._start

    def note_start(self, step: Step) -> bool:
        """Record the tree as a step's first attempt will find it. False until that is done."""
        noted = self._start_of(step)
        if is_internal(step.id) or not self._checkout() or noted.read():
            return True
        if not self._start:
            self._start, self._ended_at_start = Background(self._journal.workspace, self._snapshot), self._count_ended()
        if self._is_start_ready:
            noted.write(_Start(self._start.result(), self._count_ended(), self._is_another_at_work(step)))
        return self._is_start_ready

    def note_end(self, step: Step) -> bool:
        """Record what a step has changed. False until that is done."""
        start = self._start_of(step).read()
        if not start or not start.tree:
            return True
        if step.message_id not in self._ends:
            work = Work(step.id, step.message_id, start.tree, "", is_shared=self._has_shared(step, start))
            self._ends[step.message_id] = Background(self._journal.workspace, partial(self._record, work))
        return self._ends[step.message_id].has_ended

    def changed_since_its_end(self, step: Step) -> list[str] | None:
        """The files that changed after a step's answer, or None until that is known.

        If other steps have been at work in the tree, only the files that this one changed count.
        """
        start = self._start_of(step).read()
        if not start or not (work := step_work.of_attempt(self._journal.private, step)):
            return []
        if step.message_id not in self._later_changes:
            compare = partial(self._changed_since, work, self._has_shared(step, start))
            self._later_changes[step.message_id] = Background(self._journal.workspace, compare)
        looking = self._later_changes[step.message_id]
        return looking.result() if looking.has_ended else None

    def sweep(self) -> None:
        stages = {step.message_id: step.stage for step in self._journal.plan.running_steps()}
        self._ends = {attempt: end for attempt, end in self._ends.items() if stages.get(attempt) is Stage.CHECKING}
        self._later_changes = {
            attempt: found for attempt, found in self._later_changes.items() if stages.get(attempt) is Stage.APPROVED
        }

    def clear_away(self) -> None:
        shutil.rmtree(self._objects.path(), ignore_errors=True)

    def _start_of(self, step: Step) -> json_store.Document[_Start]:
        return step_work.document(_Start, self._journal.private, "starts", step.id)

    def _count_ended(self) -> int:
        counts = self._journal.plan.counts
        return counts[StepStatus.COMPLETED] + counts[StepStatus.FAILED]

    def _has_shared(self, step: Step, start: _Start) -> bool:
        return start.is_shared or self._is_another_at_work(step) or self._count_ended() != start.others_ended

    def _is_another_at_work(self, step: Step) -> bool:
        running = self._journal.plan.running_steps()
        others = (other for other in running if other.id != step.id and not is_internal(other.id))
        return any(not Endpoint.stored(other.assignee, other.instance).is_remote for other in others)

    def _checkout(self) -> Git | None:
        root = self._journal.workspace.root
        return Git(root, found) if (found := repository.around(root)) else None

    def _git_variables(self, checkout: Git) -> dict[str, str]:
        """Those that have git read the user's objects, and write new ones to the state folder."""
        theirs = os.path.join(checkout.repository.common, "objects")
        (self._objects / "info").write_if_different("alternates", os.fsencode(f"{theirs}\n"))
        return {"GIT_OBJECT_DIRECTORY": self._objects.path()}

    def _snapshot(self) -> str:
        """A git tree of the user's files as they are. Empty if git cannot tell, or too much is uncommitted."""
        with contextlib.suppress(MeshError, OSError):
            if checkout := self._checkout():
                paths = changes.differing(checkout)
                if len(paths) <= _MOST_FILES and changes.size_of(checkout, paths) <= _MOST_BYTES:
                    return changes.tree_with(checkout, paths, self._git_variables(checkout))
        return ""

    def _changed_since(self, work: Work, only_its_own: bool) -> list[str]:
        with contextlib.suppress(MeshError, OSError):
            if (tree := self._snapshot()) and (checkout := self._checkout()):
                changed = changes.paths_between(checkout, work.commit, tree, self._git_variables(checkout))
                return sorted(set(changed) & set(work.paths)) if only_its_own else changed
        return []

    def _record(self, work: Work) -> None:
        with contextlib.suppress(MeshError, OSError):
            if (tree := self._snapshot()) and (checkout := self._checkout()):
                step_work.record(
                    self._journal.private, replace(work, commit=tree), checkout, self._git_variables(checkout)
                )
