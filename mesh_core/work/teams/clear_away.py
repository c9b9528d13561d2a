"""Removing a team's worktrees and branches. Unless a person discards it, nothing goes that is not merged."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from mesh_core.base.errors import MeshError
from mesh_core.fleet.teams import Worker
from mesh_core.work.listing import first_few
from mesh_core.work.teams import commits, records, review_tree, set_aside, sources, unsaved
from mesh_core.work.teams.records import Commits, Records
from mesh_core.work.teams.remote import mirror
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees

_UNMERGED = "it has unmerged commits"


@dataclass
class Cleared:
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # why each was
    discarded: dict[str, str] = field(default_factory=dict)  # what each held; they are among the removed
    has_finished_work: bool = False  # which a merge would take
    unfinished: list[str] = field(default_factory=list)  # the kept branches with commits that it would not


def clear_away(trees: Trees, discard: bool = False, needed: Mapping[Worker, str] = {}) -> Cleared:
    """`needed` says why a worktree is to be kept even if it holds nothing."""
    known, cleared = Records(trees.workspace, trees.team), Cleared()

    def goes(what: str, holds: str) -> bool:
        if holds:
            (cleared.discarded if discard else cleared.kept)[what] = holds
        return discard or not holds

    # A step that never began its work has left only merges of finished ones.
    merged = [trees.target(), *(mark.base for mark in map(known.mark, trees.team.workers) if mark)]
    unmerged = sources.unmerged(trees, sources.plan_of(trees), merged[0])
    merged = merged[:1] if unmerged else merged
    held = {
        worker: _own_work(trees, worker, merged) or needed.get(worker, "")
        for worker in trees.team.workers
        if os.path.lexists(worker.worktree)
    }
    set_aside.of_all(trees)
    for worker in trees.team.workers:
        if worker not in held or goes(worker.worktree, held[worker]):
            trees.remove(worker)
            known.forget(worker, "review", "placed")
            cleared.removed += [worker.worktree] if worker in held else []
    branches, in_use = trees.branches(), trees.shared.run("worktree", "list", "--porcelain").split("\n")
    on_no_branch = commits.beyond(trees.shared, (source.commit for source in unmerged), branches.values())
    for branch, commit in branches.items():
        holds = f"{_UNMERGED}, up to {commit[:12]}" if commits.beyond(trees.shared, [commit], merged) else ""
        if f"branch refs/heads/{branch}" in in_use:
            cleared.kept[branch] = holds or "it is checked out"
        elif goes(branch, holds):
            trees.shared.run("update-ref", "-d", f"refs/heads/{branch}", commit)
            cleared.removed.append(branch)
    for source in (source for source in unmerged if source.commit in on_no_branch):
        goes(f"the work of {source.name}", f"it is not merged, and is at {source.commit[:12]}")
    unfinished = commits.beyond(trees.shared, branches.values(), [*merged, *(source.commit for source in unmerged)])
    cleared.unfinished = [branch for branch in cleared.kept if branches.get(branch) in unfinished]
    cleared.has_finished_work = bool(unmerged) and not discard
    _forget(trees, known, [source.commit for source in unmerged], discard)
    return cleared


def _forget(trees: Trees, known: Records, unmerged: list[str], discard: bool) -> None:
    for work in known.completed(sources.plan_of(trees)) if discard else ():
        if set(work.brings) & set(unmerged):
            known.discard(work)
    for worker in trees.team.workers:
        mark = known.mark(worker)
        if mark and not trees.tip(worker):
            records.add(known.left_behind(worker), mark.before)
            known.write_mark(worker, None)
        if discard:
            known.left_behind(worker).write(Commits())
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
