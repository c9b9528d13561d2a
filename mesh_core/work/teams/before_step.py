"""Bringing a worktree to the start of a step. It may be repeated after a crash."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from mesh_core.base.errors import MeshError
from mesh_core.work.plans.terms import Conflict
from mesh_core.work.teams import commits
from mesh_core.work.teams.commits import GitConflict
from mesh_core.work.teams.records import Mark, Unfinished
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


def work_so_far(trees: Trees, step: str, worker_id: str) -> Unfinished | None:
    """What another worker has done of a step, as a commit."""
    records = trees.records
    unfinished = records.unfinished(step).read()
    if not unfinished or unfinished.worker == worker_id or not (worker := trees.team.worker(unfinished.worker)):
        return unfinished if unfinished and unfinished.commit else None
    with contextlib.suppress(MeshError), WorkerTree(trees, worker).locked() as tree:  # it may have lost its worktree
        mark, lent = records.mark(worker), records.lent(worker).read()
        if mark and mark.step == step and mark.entered:
            commit = lent.snapshot if lent else tree.snapshot(f"Unfinished: step {step}, by {worker.id}")
            if not lent:
                tree.set_aside_commits(f"what {worker.id} dropped of step {step}", accounted=[commit])
                tree.put_branch(commit, "commit: unfinished")
                tree.end_operation()
            return replace(unfinished, commit=commit)
    unfinished = records.unfinished(step).read()
    return unfinished if unfinished and unfinished.commit else None


def prepare(tree: WorkerTree, step: str, needs: Mapping[str, str], so_far: Unfinished | None) -> GitConflict | None:
    """Returns the conflict, if the commits in `needs` do not merge. That says what a message calls each of them."""
    mark = tree.records.mark(tree.worker)
    is_retry = mark and mark.step == step and mark.entered and not so_far
    if mark and is_retry and not commits.beyond(tree.git, needs, [mark.base]):  # it goes on from what it left
        tree.records.unfinished(step).write(Unfinished(tree.worker.id, mark.base))
        return None
    found = _clear_last_step(tree, so_far.commit if so_far else "")
    if so_far and not commits.beyond(tree.git, needs, [so_far.base]):
        _enter(tree, Mark(step, so_far.base, found), so_far.commit)
        return None
    if isinstance(base := commits.merged(tree.git, found, needs), GitConflict):
        return base
    _enter(tree, Mark(step, base, found), base)
    return None


def prepare_conflict(tree: WorkerTree, step: str, conflict: Conflict) -> None:
    """A real merge is begun, so that the agent finds what git would show a person."""
    mark = tree.records.mark(tree.worker)
    is_under_way = tree.being_merged() == conflict.theirs or commits.contains(tree.git, tree.head(), conflict.theirs)
    if mark and mark.step == step and mark.entered and is_under_way:
        return
    mark = Mark(step, conflict.ours, _clear_last_step(tree), entered=False)
    _set_aside_between_steps(tree, mark.found)
    tree.records.write_mark(tree.worker, mark)
    tree.reset_to(conflict.ours)
    begin_merge(tree, conflict.theirs)
    tree.records.write_mark(tree.worker, replace(mark, entered=True))
    tree.update_submodules()


def begin_merge(tree: WorkerTree, theirs: str) -> None:
    merging = ("merge", "--no-commit", "--no-ff", "--no-autostash", "--no-verify-signatures", "--strategy=ort")
    errors = tree.git.attempt(*merging, theirs, variables=commits.identity(tree.git)).errors
    if not tree.being_merged():
        raise MeshError(f"git could not begin the merge: {errors.strip()}")


def _clear_last_step(tree: WorkerTree, taken_up: str = "") -> str:
    """Set aside what an unfinished step left, so that it is neither lost nor taken for the next one's work.

    Returns the commit that the worker's branch is then at.
    """
    worker, records = tree.worker, tree.records
    if mark := records.mark(worker):
        unfinished, what = records.unfinished(mark.step).read(), f"what {worker.id} left of step {mark.step}"
        left = tree.set_aside(what, f"Unfinished: step {mark.step}, by {worker.id}", taken_up)
        if mark.entered and unfinished and unfinished.worker == worker.id:
            records.unfinished(mark.step).write(replace(unfinished, commit=left))
        records.write_mark(worker, replace(mark, entered=False))
        tree.reset_to(mark.before)
        records.write_mark(worker, None)
        return mark.before
    tip = tree.trees.tip(worker) or tree.trees.target()
    if commits.resolve(tree.git, "HEAD") != tip or commits.operation(tree.git):
        _set_aside_between_steps(tree, tip)
        tree.reset_to(tip)
    return tip


def _set_aside_between_steps(tree: WorkerTree, tip: str) -> None:
    tree.set_aside(f"what {tree.worker.id} left between steps", f"Uncommitted work of {tree.worker.id}", tip)


def _enter(tree: WorkerTree, mark: Mark, start: str) -> None:
    """Move the worktree to `start`. Files that were left uncommitted between steps stay, unless they are in the way."""
    if start != mark.found:
        tree.trees.pin(mark.found)
        tree.records.write_mark(tree.worker, replace(mark, entered=False))
        if not tree.update_files(start):
            _set_aside_between_steps(tree, mark.found)
            tree.replace_files(start)
    tree.put_branch(start)
    tree.records.write_mark(tree.worker, mark)
    tree.records.unfinished(mark.step).write(Unfinished(tree.worker.id, mark.base))
    tree.update_submodules()
