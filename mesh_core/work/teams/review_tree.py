"""Lending a worktree to a review, and putting it back as it was. Each may be repeated after a crash."""

from dataclasses import replace

from mesh_core.work.teams import commits
from mesh_core.work.teams.records import Lent, WorkerFile
from mesh_core.work.teams.worker_tree import WorkerTree


def lend(tree: WorkerTree, shown: str) -> None:
    take_back(tree)
    snapshot = tree.snapshot(f"Uncommitted work of {tree.worker.id}")
    tree.trees.pin(snapshot)
    lent = Lent(shown, snapshot, tree.head(), commits.branch_of(tree.git), tree.trees.tip(tree.worker))
    tree.records.lent(tree.worker).write(lent)
    tree.replace_files(shown)
    tree.detach(shown)
    tree.records.lent(tree.worker).write(replace(lent, entered=True))
    tree.update_submodules()


def take_back(tree: WorkerTree) -> None:
    """What the reviewer has changed is no part of anybody's work."""
    if not (lent := tree.records.lent(tree.worker).read()):
        return
    if lent.entered:
        what = f"what was changed in {tree.worker.id}'s worktree during a review"
        tree.set_aside(what, "Changed during a review", lent.shown, lent.snapshot, lent.tip)
        tree.records.lent(tree.worker).write(replace(lent, entered=False))
    tree.replace_files(lent.snapshot)
    if lent.snapshot != lent.head:
        tree.git.run("read-tree", "-m", "-i", lent.head)
    if lent.tip:
        tree.put_branch(lent.tip)
    if lent.branch != tree.worker.branch:  # which it may have moved meanwhile
        tree.detach(lent.head)
    tree.records.forget(tree.worker, WorkerFile.LENT)
    tree.update_submodules()
