"""What the mesh knows of a team's work. It is kept in the state folder, where no worker can move it."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from mesh_core.base import json_store
from mesh_core.base.files import Descriptor, Folder
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work.plans import step_work
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Step, StepStatus
from mesh_core.work.plans.step_work import Work

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_COMPLETED = "completed"


class WorkerFile(StrEnum):
    """What is kept of each worker, by how its file's name ends."""

    MARK = "step"
    LENT = "review"
    PLACED = "placed"
    LEFT_BEHIND = "behind"
    SET_ASIDE = "named"
    MIRROR = "mirror"
    LOCK = "git-lock"

    def of(self, worker: Worker) -> str:
        return f"{worker.id}.{self}"


@dataclass(frozen=True)
class Mark:
    """The step that a worktree was last prepared for, until that is completed there."""

    step: str
    base: str  # what the step began from
    found: str = ""  # what the branch held before; release 0.1.0 did not say
    entered: bool = True  # False while the worktree is being brought to the step's start

    @property
    def before(self) -> str:
        return self.found or self.base


@dataclass(frozen=True)
class Lent:
    """How a worktree was before a review took place in it."""

    shown: str  # the commit under review
    snapshot: str  # a commit of the files that it held
    head: str
    branch: str  # the one that HEAD was on
    tip: str  # of the worker's own branch
    entered: bool = False  # True while its files are those under review


@dataclass(frozen=True)
class Unfinished:
    """Where a step's latest unfinished work is."""

    worker: str
    base: str
    commit: str = ""  # of that work, once the worktree has gone on to another step


@dataclass(frozen=True)
class _Commits:
    commits: tuple[str, ...] = ()


class CommitList:
    def __init__(self, folder: Folder, name: str) -> None:
        self._file = json_store.Document(_Commits, folder, name)

    def read(self) -> tuple[str, ...]:
        return (self._file.read() or _Commits()).commits

    def add(self, commit: str) -> None:
        self._file.write(_Commits(tuple(dict.fromkeys((*self.read(), commit)))))

    def clear(self) -> None:
        self._file.write(_Commits())


@dataclass(frozen=True)
class Placed:
    """What the mesh and the plan's setup have put in a worktree."""

    files: dict[str, str]  # each one's `set_up.signature`
    is_set_up: bool


class Records:
    def __init__(self, workspace: Workspace, team: Team) -> None:
        self._folder = teams.folder(workspace)
        self.private = Journal(workspace, team.plan).private

    def mark(self, worker: Worker) -> Mark | None:
        stored = self._folder.read_json(WorkerFile.MARK.of(worker))
        return Mark(**stored) if stored else None

    def write_mark(self, worker: Worker, mark: Mark | None) -> None:
        if mark:
            self._folder.write_json(WorkerFile.MARK.of(worker), vars(mark))
        else:
            self._folder.remove(WorkerFile.MARK.of(worker))

    def lent(self, worker: Worker) -> json_store.Document[Lent]:
        return json_store.Document(Lent, self._folder, WorkerFile.LENT.of(worker))

    def placed(self, worker: Worker) -> json_store.Document[Placed]:
        return json_store.Document(Placed, self._folder, WorkerFile.PLACED.of(worker))

    def left_behind(self, worker: Worker) -> CommitList:
        """The commits that a worker's branch held between steps, and holds no longer. A merge still takes them."""
        return CommitList(self._folder, WorkerFile.LEFT_BEHIND.of(worker))

    def set_aside(self, worker: Worker) -> CommitList:
        """A worker's commits that have been given a branch, which the user may have deleted since."""
        return CommitList(self._folder, WorkerFile.SET_ASIDE.of(worker))

    def unfinished(self, step: str) -> json_store.Document[Unfinished]:
        return step_work.document(Unfinished, self.private, "holders", step)

    def lock(self, worker: Worker) -> Descriptor:
        """The mesh changes a worktree in one process at a time."""
        return self._folder.lock(WorkerFile.LOCK.of(worker))

    def forget(self, worker: Worker, *only: WorkerFile) -> None:
        """By default, all that is kept of a worker."""
        for file in only or WorkerFile:
            self._folder.remove(file.of(worker))

    def complete(self, work: Work) -> None:
        step_work.document(Work, self.private, _COMPLETED, work.step).write(work)

    def discard(self, work: Work) -> None:
        self.complete(replace(work, brings=()))
        step_work.discard(self.private, work.step)

    def of_step(self, plan: Plan, step: Step) -> Work | None:
        """A completed step's work. Of a team that release 0.1.0 started, only the journal may tell."""
        work = step_work.document(Work, self.private, _COMPLETED, step.id).read()
        if work or plan.terms.is_merged or step.status is not StepStatus.COMPLETED:
            return work
        if not _COMMIT.fullmatch(step.commit):
            return None
        return Work(step.id, step.message_id, f"{step.commit}^", step.commit, step.assignee, (step.commit,))

    def completed(self, plan: Plan | None) -> list[Work]:
        """The work of all completed steps: in the plan's order, and then any that the journal no longer has."""
        folder = self.private / _COMPLETED
        files = (name for name in sorted(folder.names()) if name.endswith(".json"))
        recorded = filter(None, (json_store.Document(Work, folder, name).read() for name in files))
        listed = filter(None, (self.of_step(plan, step) for step in plan.listed())) if plan else ()
        return list({work.step: work for work in (*listed, *recorded)}.values())
