"""Removing a team's worktrees and branches. Unless a person discards it, nothing goes that is not merged."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from mesh_core.base.errors import MeshError
from mesh_core.fleet.teams import Worker
from mesh_core.work.listing import first_few
from mesh_core.work.teams import commits, review_tree, set_aside, sources, unsaved
from mesh_core.work.teams.records import WorkerFile
from mesh_core.work.teams.remote import mirror
from mesh_core.work.teams.sources import Source
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees

_UNMERGED = "it has unmerged commits"


@dataclass
class Cleared:
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # why each was kept
    discarded: dict[str, str] = field(default_factory=dict)  # what each held; they are among the removed
    has_finished_work: bool = False  # which a merge would take
    unfinished: list[str] = field(default_factory=list)  # the kept branches with commits that a merge would not take

    def note(self, what: str, holds: str, discard: bool) -> None:
        """List something that holds work, as discarded or as kept."""
        (self.discarded if discard else self.kept)[what] = holds

    def may_remove(self, what: str, holds: str, discard: bool) -> bool:
        """`holds` says what work it has, if any, and is noted."""
        if holds:
            self.note(what, holds, discard)
        return discard or not holds


def clear_away(trees: Trees, discard: bool = False, needed: Mapping[Worker, str] = {}) -> Cleared:
    """`needed` says why a worktree is to be kept even if it holds nothing."""
    target, cleared = trees.target(), Cleared()
    unmerged = sources.unmerged(trees, sources.plan_of(trees), target)
    # What an unfinished step began from only merges finished work, so it can go once all of that is merged.
    bases = [] if unmerged else [mark.base for mark in map(trees.records.mark, trees.team.workers) if mark]
    merged = [target, *bases]
    _remove_worktrees(trees, merged, needed, discard, cleared)
    _remove_branches(trees, merged, unmerged, discard, cleared)
    cleared.has_finished_work = bool(unmerged) and not discard
    _forget(trees, [source.commit for source in unmerged], discard)
    return cleared


def _remove_worktrees(
    trees: Trees, merged: list[str], needed: Mapping[Worker, str], discard: bool, cleared: Cleared
) -> None:
    existing = (worker for worker in trees.team.workers if os.path.lexists(worker.worktree))
    held = {worker: _own_work(trees, worker, merged) or needed.get(worker, "") for worker in existing}
    set_aside.of_all(trees)
    for worker in trees.team.workers:
        if not cleared.may_remove(worker.worktree, held.get(worker, ""), discard):
            continue
        trees.remove(worker)
        trees.records.forget(worker, WorkerFile.LENT, WorkerFile.PLACED)
        if worker in held:
            cleared.removed.append(worker.worktree)


def _remove_branches(trees: Trees, merged: list[str], unmerged: list[Source], discard: bool, cleared: Cleared) -> None:
    git, branches, finished = trees.shared, trees.branches(), [source.commit for source in unmerged]
    checked_out, on_no_branch = commits.checked_out_branches(git), commits.beyond(git, finished, branches.values())
    for branch, commit in branches.items():
        holds = f"{_UNMERGED}, up to {commit[:12]}" if commits.beyond(git, [commit], merged) else ""
        if branch in checked_out:
            cleared.kept[branch] = holds or "it is checked out"
        elif cleared.may_remove(branch, holds, discard):
            git.run("update-ref", "-d", f"refs/heads/{branch}", commit)
            cleared.removed.append(branch)
    for source in (source for source in unmerged if source.commit in on_no_branch):
        cleared.note(f"the work of {source.name}", f"it is not merged, and is at {source.commit[:12]}", discard)
    unfinished = commits.beyond(git, branches.values(), [*merged, *finished])
    cleared.unfinished = [branch for branch in cleared.kept if branches.get(branch) in unfinished]


def _forget(trees: Trees, unmerged: list[str], discard: bool) -> None:
    """Drop the records and pins that no merge will need."""
    records = trees.records
    for work in records.completed(sources.plan_of(trees)) if discard else ():
        if set(work.brings) & set(unmerged):
            records.discard(work)
    for worker in trees.team.workers:
        mark = records.mark(worker)
        if mark and not trees.tip(worker):
            records.left_behind(worker).add(mark.before)
            records.write_mark(worker, None)
        if discard:
            records.left_behind(worker).clear()
    for ref in trees.pins() if discard or not unmerged else ():
        trees.shared.run("update-ref", "-d", ref)


def _own_work(trees: Trees, worker: Worker, merged: list[str]) -> str:
    """What a worktree holds that is nowhere else, in words."""
    try:
        with WorkerTree(trees, worker).locked() as tree:
            if tree.records.lent(worker).read():
                mirror.note_a_change(trees, worker)
            review_tree.take_back(tree)
        if files := unsaved.files(tree):
            return f"it has files that are not committed: {first_few(files)}"
        if files := unsaved.in_submodules(tree):
            return f"it has work in a submodule: {first_few(files)}"
        return _UNMERGED if commits.beyond(tree.git, [tree.head()], merged) else ""
    except (MeshError, OSError) as error:
        return f"what it holds could not be told: {error}"
