"""What the mesh knows of a team's work. It is kept in the state folder, where no worker can move it."""

import re
from dataclasses import dataclass, replace
from typing import TypeVar

from mesh_core.base import json_store
from mesh_core.base.files import Descriptor
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work.plans import step_work
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Step, StepStatus
from mesh_core.work.plans.step_work import Work

T = TypeVar("T")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_COMPLETED = "completed"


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
    snapshot: str  # of its files
    head: str
    branch: str  # that HEAD named
    tip: str  # of the worker's own
    entered: bool = False


@dataclass(frozen=True)
class Holder:
    """Where a step's latest unfinished work is."""

    worker: str
    base: str
    commit: str = ""  # once it has left that worktree


@dataclass(frozen=True)
class Commits:
    commits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placed:
    """What the mesh and the plan's setup have put in a worktree."""

    files: dict[str, str]  # each one's `set_up.signature`
    is_set_up: bool


class Records:
    def __init__(self, workspace: Workspace, team: Team) -> None:
        self._team, self._folder = team, teams.folder(workspace)
        self.private = Journal(workspace, team.plan).private

    def _of_worker(self, kind: type[T], worker: Worker, suffix: str) -> json_store.Document[T]:
        return json_store.Document(kind, self._folder, f"{worker.id}.{suffix}")

    def mark(self, worker: Worker) -> Mark | None:
        stored = self._folder.read_json(f"{worker.id}.step")
        return Mark(**stored) if stored else None

    def write_mark(self, worker: Worker, mark: Mark | None) -> None:
        if mark:
            self._folder.write_json(f"{worker.id}.step", vars(mark))
        else:
            self._folder.remove(f"{worker.id}.step")

    def lent(self, worker: Worker) -> json_store.Document[Lent]:
        return self._of_worker(Lent, worker, "review")

    def placed(self, worker: Worker) -> json_store.Document[Placed]:
        return self._of_worker(Placed, worker, "placed")

    def left_behind(self, worker: Worker) -> json_store.Document[Commits]:
        """What its branch held between steps, and holds no longer."""
        return self._of_worker(Commits, worker, "behind")

    def named(self, worker: Worker) -> json_store.Document[Commits]:
        """Its commits that have been given a branch, which the user may have deleted since."""
        return self._of_worker(Commits, worker, "named")

    def holder(self, step: str) -> json_store.Document[Holder]:
        return step_work.document(Holder, self.private, "holders", step)

    def lock(self, worker: Worker) -> Descriptor:
        """The mesh changes a worktree in one process at a time."""
        return self._folder.lock(f"{worker.id}.git-lock")

    def forget(self, worker: Worker, *suffixes: str) -> None:
        """By default, all that is known of a worker."""
        for suffix in suffixes or ("step", "review", "placed", "behind", "named", "mirror", "git-lock"):
            self._folder.remove(f"{worker.id}.{suffix}")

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
        is_known = _COMMIT.fullmatch(step.commit)
        known = Work(step.id, step.message_id, f"{step.commit}^", step.commit, step.assignee, (step.commit,))
        return known if is_known else None

    def completed(self, plan: Plan | None) -> list[Work]:
        """In the plan's order, and then any that the journal no longer has."""
        folder = self.private / _COMPLETED
        files = (name for name in sorted(folder.names()) if name.endswith(".json"))
        recorded = filter(None, (json_store.Document(Work, folder, name).read() for name in files))
        listed = filter(None, (self.of_step(plan, step) for step in plan.listed())) if plan else ()
        return list({work.step: work for work in (*listed, *recorded)}.values())


def listed(document: json_store.Document[Commits]) -> tuple[str, ...]:
    return (document.read() or Commits()).commits


def add(document: json_store.Document[Commits], commit: str) -> None:
    document.write(Commits(tuple(dict.fromkeys((*listed(document), commit)))))
