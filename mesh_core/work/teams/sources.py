"""What a team has to merge: its completed steps' commits, and what its workers committed between steps."""

import contextlib
from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.fleet.teams import Worker
from mesh_core.work import changes
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.terms import Conflict
from mesh_core.work.teams import commits
from mesh_core.work.teams.commits import GitConflict
from mesh_core.work.teams.records import Records
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class Source:
    commit: str
    branch: str  # of the worker that made it
    step: str = ""  # empty if it was made between steps

    @property
    def name(self) -> str:
        return f"step {self.step}" if self.step else self.branch


def plan_of(trees: Trees) -> Plan | None:
    """None if the journal is lost or damaged. The records say what was completed even then."""
    with contextlib.suppress(FileNotFoundError, MeshError):
        return Journal(trees.workspace, trees.team.plan).read()
    return None


def finished(trees: Trees, plan: Plan | None) -> list[Source]:
    records, found = trees.records, []
    for work in records.completed(plan):
        worker = trees.team.worker(work.worker)
        found += [Source(commit, worker.branch if worker else "", work.step) for commit in work.brings]
    tips = trees.branches()
    for worker in trees.team.workers:
        tip = _finished_tip(records, worker, tips.get(worker.branch, ""))
        between_steps = (*records.left_behind(worker).read(), tip)
        found += [Source(commit, worker.branch) for commit in between_steps if commit]
    return found


def _finished_tip(records: Records, worker: Worker, tip: str) -> str:
    """A worker's branch without its unfinished work. Read `tip` first: a step writes its mark before it moves."""
    if mark := records.mark(worker):
        return mark.before
    lent = records.lent(worker).read()
    return lent.tip if lent else tip


def unmerged(trees: Trees, plan: Plan | None, target: str) -> list[Source]:
    found = finished(trees, plan)
    new = set(commits.beyond(trees.shared, (source.commit for source in found), [target]))
    return [source for source in found if source.commit in new]


def merged(trees: Trees, target: str, found: list[Source]) -> str | GitConflict:
    names: dict[str, str] = {}
    for source in found:
        names.setdefault(source.commit, source.name)
    return commits.merged(trees.shared, target, names)


def as_conflict(trees: Trees, found: GitConflict, is_whole_team: bool) -> Conflict:
    """With the steps that made each side. `is_whole_team` says that all of the team's work was being merged."""
    git, works = trees.shared, trees.records.completed(plan_of(trees))
    trees.pin(found.ours, found.theirs)

    def steps_of(side: str, other: str) -> tuple[str, ...]:
        not_in_other = commits.beyond(git, (work.commit for work in works), [other])
        only_here = set(not_in_other).difference(commits.beyond(git, not_in_other, [side]))
        made = (work for work in works if work.commit in only_here)
        return tuple(
            work.step for work in made if set(changes.paths_between(git, work.base, work.commit)) & set(found.files)
        )

    sides = steps_of(found.ours, found.theirs), steps_of(found.theirs, found.ours)
    return Conflict(found.source, found.ours, found.theirs, found.files, *sides, is_whole_team and found.is_last)
