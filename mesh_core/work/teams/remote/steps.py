"""The git work of a step's stage, for a worker on a remote. No lock is held while a link is waited for."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from mesh_core.base.errors import MeshError
from mesh_core.work.plans import remote_waits
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.step import Stage
from mesh_core.work.teams.remote.mirror import Mirror, note_a_change
from mesh_core.work.teams.set_up import Commands
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees

T = TypeVar("T")


def on_the_mirror(tree: WorkerTree, attempt: str, stage: str, is_a_review: bool, work: Callable[[], T]) -> T:
    trees, mirror = tree.trees, Mirror(tree)
    reopen = Commands.of(Journal(trees.workspace, trees.team.plan).read()) if stage == Stage.PREPARING else None

    def pull_and_work() -> T:
        with tree.locked():
            if not mirror.pull(reopen):
                raise mirror.lost()
            if mirror.unresolved and stage in (Stage.CHECKING, Stage.SAVING) and not is_a_review:
                raise MeshError(mirror.unresolved)
            note_a_change(trees, tree.worker)
            return work()

    def push() -> None:
        with tree.locked():
            mirror.push()

    result = remote_waits.in_a_job(trees.workspace, tree.records.private, attempt, pull_and_work)
    remote_waits.in_a_job(trees.workspace, tree.records.private, attempt, push)
    return result


def before_it_is_taken_up(trees: Trees, step: str, taker: str) -> str:
    """Bring home what a remote worker has done of a step that goes to another. Returns a notice.

    This does not wait for the link, since that may be why the step was moved.
    """
    records = trees.records
    unfinished = records.unfinished(step).read()
    if (
        not unfinished
        or unfinished.worker == taker
        or not (worker := trees.team.worker(unfinished.worker))
        or not worker.remote
    ):
        return ""
    with contextlib.suppress(MeshError), WorkerTree(trees, worker).locked() as tree:  # it may have lost its mirror
        mark, mirror, notice = records.mark(worker), Mirror(tree), ""
        if not mark or mark.step != step or records.lent(worker).read():
            return ""
        try:
            mirror.pull()
        except MeshError as error:
            notice = (
                f"step {step} goes on without the latest work of {worker.id}, which is kept on {worker.remote}, "
                f"and comes home to a branch with its next step or when the team is stopped: {error}"
            )
        note_a_change(trees, worker)
        return notice
    return ""
