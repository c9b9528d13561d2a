"""Bringing back the commit that a step began from, if its worker has amended it or reset it away.

That commit will be merged in any case, so the step's check and its reviewers must see the two together. What an amend
changed is the step's own change. What a reset dropped is put back. It may be repeated after a crash.
"""

from itertools import pairwise

from mesh_core.work import changes
from mesh_core.work.listing import first_few
from mesh_core.work.teams import commits, set_aside
from mesh_core.work.teams.commits import GitConflict
from mesh_core.work.teams.records import Mark
from mesh_core.work.teams.worker_tree import WorkerTree

AMEND = "commit (amend)"  # in a reflog


def bring_back(tree: WorkerTree, mark: Mark, message: str) -> None:
    """If the two conflict, the base stays out, and that conflict is met as any other."""
    git, worker, own = tree.git, tree.worker, tree.snapshot(message)
    fork = git.attempt("merge-base", mark.base, own, *_amended_into(tree, own)).output.strip()
    fork = fork or git.run("rev-list", "--max-parents=0", "--first-parent", mark.base)  # as after checkout --orphan
    if not commits.contains(git, own, fork):
        own = commits.make(git, f"{own}^{{tree}}", [fork, own], message)
    merged = commits.merged(git, own, {mark.base: f"what step {mark.step} began from"})
    result = own if isinstance(merged, GitConflict) else merged
    tree.set_aside_commits(f"what {worker.id} committed and left out of step {mark.step}", accounted=[result])
    tree.replace_files(result)
    tree.put_branch(result, f"commit: step {mark.step}")
    tree.update_submodules()
    if back := changes.paths_between(git, own, result):
        tree.tell(
            f"{worker.id} reset away finished work in step {mark.step}, and it was put back: {first_few(back)}. "
            "To undo finished work, a step must change the files, as git revert does."
        )


def _amended_into(tree: WorkerTree, commit: str) -> list[str]:
    """The commits that `git commit --amend` has replaced with this one, or with one in its history."""
    replaced: list[str] = []
    for (new, what), (old, _) in pairwise(set_aside.reflog(tree.git, "HEAD")):
        if what.startswith(AMEND) and not commits.beyond(tree.git, [new], [commit, *replaced]):
            replaced.append(old)
    return replaced
