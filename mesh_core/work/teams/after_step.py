"""Committing a step's work, and recording it. It may be repeated after a crash."""

import os
import re

from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.work import changes
from mesh_core.work.listing import first_few
from mesh_core.work.plans import step_work
from mesh_core.work.plans.step_work import Work
from mesh_core.work.plans.terms import Conflict
from mesh_core.work.teams import commits, lost_base, submodule_work
from mesh_core.work.teams.records import Mark
from mesh_core.work.teams.worker_tree import WorkerTree

_MARKER = re.compile(rb"^(?:<{7,}|>{7,})(?: [^\r\n]*)?(?=\r?$)", re.MULTILINE)


def save(tree: WorkerTree, step: str, attempt: str, title: str, conflict: Conflict | None) -> Work:
    work = step_work.latest(tree.records.private, step)
    if not work or not attempt or work.attempt != attempt:  # it is not recorded yet
        work = _record(tree, step, attempt, title, conflict)
    tree.put_branch(work.commit, f"commit: step {step}")
    tree.end_operation()
    return work


def restore_its_base(tree: WorkerTree, step: str, title: str) -> None:
    """Bring back what a step began from, if its worker has dropped that, so that a check tests what is merged."""
    mark = tree.records.mark(tree.worker)
    if mark and mark.step == step and not commits.contains(tree.git, tree.head(), mark.base):
        refuse_unresolved(tree, mark, None)
        lost_base.bring_back(tree, mark, _message(tree, step, title))


def _message(tree: WorkerTree, step: str, title: str) -> str:
    return f"{title}\n\nStep {step}, by {tree.worker.id} ({tree.worker.tool})."


def _mark_of_a_repeated_save(tree: WorkerTree, step: str, attempt: str) -> Mark | None:
    """A save for release 0.1.0 removes the mark, and may then be repeated, by that dispatcher or by its successor."""
    if not attempt:
        return Mark(step, tree.head())
    saved = step_work.latest(tree.records.private, step)
    return Mark(step, saved.base) if saved and not saved.attempt and saved.worker == tree.worker.id else None


def _record(tree: WorkerTree, step: str, attempt: str, title: str, conflict: Conflict | None) -> Work:
    git, worker = tree.git, tree.worker
    mark = tree.records.mark(worker) or _mark_of_a_repeated_save(tree, step, attempt)
    if not mark or mark.step != step:  # the journal was edited
        whose = f"that of step {mark.step}" if mark else "not that of this step"
        raise MeshError(f"the work is {whose}, so it was not committed.")
    refuse_unresolved(tree, mark, conflict)
    if not conflict:
        restore_its_base(tree, step, title)
    commit = tree.snapshot(_message(tree, step, title))
    if conflict and commits.beyond(git, [conflict.ours, conflict.theirs], [commit]):
        raise MeshError("the merge was abandoned, so the conflict is not settled. It is begun anew for each attempt.")
    fork = git.run("merge-base", mark.base, commit)
    has_its_base = fork == mark.base
    brings = (commit,) if has_its_base else (commit, mark.base)
    tree.trees.pin(*brings)
    if commits.beyond(git, [mark.before], brings):
        tree.trees.pin(mark.before)
        tree.records.left_behind(worker).add(mark.before)
    tree.set_aside_commits(f"what {worker.id} committed and left out of step {step}", accounted=brings)
    tree.tell(*submodule_work.hand_over(git, commit, tree.trees.home, worker.branch))
    if nested := [path for path in changes.untracked(git) if path.endswith("/")]:
        tree.tell(
            f"step {step} made a repository of its own, which is not merged: {first_few(nested)}, in {git.tree}. "
            "To have its files merged, a step must remove its .git."
        )
    if inside := submodule_work.own_work(git):
        tree.tell(f"step {step} left work in a submodule, which is not merged: {first_few(inside)}, in {git.tree}")
    work = Work(step, attempt, fork, commit, worker.id, brings, notice="\n".join(tree.notices))
    step_work.record(tree.records.private, work, git)
    return work


def keep_only(tree: WorkerTree, work: Work) -> None:
    """Put the worktree back to a step's approved work. What its author has changed since is set aside."""
    what = f"what was changed in {tree.worker.id}'s worktree after step {work.step} was answered"
    tree.set_aside(what, f"After step {work.step}, by {tree.worker.id}", *work.brings)
    tree.reset_to(work.commit)


def refuse_unresolved(tree: WorkerTree, mark: Mark, conflict: Conflict | None) -> None:
    """Raises MeshError if a conflict is left. The files decide that, since a sandbox may forbid `git add`."""
    git, unmerged = tree.git, changes.unmerged(tree.git)
    if commits.operation(git) == "rebase":
        raise MeshError("a git rebase is not finished. Finish it, or: git rebase --abort")
    added = [entry.partition("\t")[2] for entry in git.paths("ls-files", "--resolve-undo")]
    in_merges = git.paths(
        "log", "--merges", "-c", "--name-only", "--format=", "--no-show-signature", f"{mark.base}..{tree.head()}"
    )
    suspects = dict.fromkeys([*unmerged, *added, *in_merges, *(conflict.files if conflict else ())])
    sides = [mark.base, *([conflict.theirs] if conflict else [])]
    left = [path for path in suspects if _has_new_markers(git, path, sides) or _is_untouched(git, path, unmerged)]
    if left:
        raise MeshError(f"a conflict is not resolved in {first_few(left)}. Settle it, and remove every marker.")


def _has_new_markers(git: Git, path: str, sides: list[str]) -> bool:
    if os.path.islink(file := os.path.join(git.tree, path)) or not os.path.isfile(file):
        return False
    with open(file, "rb") as opened:
        markers = set(_MARKER.findall(opened.read()))
    for side in sides if markers else ():
        markers -= set(_MARKER.findall(os.fsencode(git.attempt("cat-file", "blob", f"{side}:{path}").output)))
    return bool(markers)


def _is_untouched(git: Git, path: str, unmerged: dict[str, list[str]]) -> bool:
    """Whether a file in conflict is as git left it. With no markers, as in a binary, that is one side's version."""
    file, begun = os.path.join(git.tree, path), os.path.join(git.folder, "MERGE_HEAD")
    if path not in unmerged or not os.path.lexists(file) or not os.path.exists(begun):
        return False
    if os.lstat(file).st_mtime_ns > os.stat(begun).st_mtime_ns:
        return False
    return not os.path.isfile(file) or git.run("hash-object", "--", path) in unmerged[path]
