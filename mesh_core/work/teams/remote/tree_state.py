"""All that a worktree holds, as commits; and making a worktree the same as another. Both sides use this."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from mesh_core.work import changes
from mesh_core.work.teams import commits, lost_base, set_aside
from mesh_core.work.teams.worker_tree import WorkerTree

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MADE = "commit: by way of a remote"  # in a reflog
_MOST_MADE = 1000


def refuse_unless_commits(named: Iterable[str]) -> None:
    """Names of commits from the other side go into git's arguments, so only whole ids are taken."""
    if not all(map(_COMMIT.fullmatch, named)):
        raise ValueError("a commit must be named by its whole id.")


@dataclass(frozen=True)
class TreeState:
    head: str
    files: str  # a commit of what is on the disk; `head` if nothing differs from that
    tip: str = ""  # of the worker's branch, unless HEAD is on that
    merging: str = ""  # the other side of a merge that has begun

    def __post_init__(self) -> None:
        refuse_unless_commits([self.head, self.files, *self.commits])

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.head, self.files, self.tip, self.merging))))


@dataclass(frozen=True)
class Made:
    """A commit that was made in a worktree, which may have been left behind since."""

    commit: str
    amends: str = ""

    def __post_init__(self) -> None:
        refuse_unless_commits([self.commit, self.amends or self.commit])


def look(tree: WorkerTree) -> TreeState:
    """What a worktree holds. It changes nothing, so the worker may be at work."""
    git, head = tree.git, tree.head()
    files = changes.tree_with(git, tree.files_to_save())
    is_on_its_branch = commits.branch_of(git) == tree.worker.branch
    tip = "" if is_on_its_branch else tree.trees.tip(tree.worker) or head
    return TreeState(head, _commit_of(tree, files, head), tip, tree.being_merged())


def _commit_of(tree: WorkerTree, files: str, head: str) -> str:
    """A commit of `files` on `head`. Its id is the same whenever and wherever it is made, so states can be compared."""
    heads_files, time = tree.git.run("log", "-1", "--no-show-signature", "--format=%T %ct", head, "--").split()
    if files == heads_files:
        return head
    who = f"agent-mesh <agent-mesh@localhost> {time} +0000"
    text = f"tree {files}\nparent {head}\nauthor {who}\ncommitter {who}\n\nUncommitted work\n"
    return tree.git.run("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)


def become(tree: WorkerTree, state: TreeState, is_accounted: bool, made: Iterable[Made] = ()) -> None:
    """Make a worktree hold `state`. Unless its own files are known elsewhere, they are first committed."""
    snapshot = tree.snapshot(f"Uncommitted work of {tree.worker.id}")
    if not is_accounted and snapshot != tree.head():
        _move_head(tree, snapshot, _MADE)
    _note_made(tree, made)
    tree.replace_files(state.files)
    tree.put_branch(state.tip or state.head)
    if state.tip:
        tree.detach(state.head)
    if state.merging:
        tree.trees.git_folder(tree.worker).write("MERGE_HEAD", f"{state.merging}\n".encode(), 0o644)
    tree.update_submodules()


def made_in(tree: WorkerTree) -> list[Made]:
    """The commits that were made in a worktree, with the oldest first."""
    of_head = pairwise(set_aside.reflog(tree.git, "HEAD"))
    amended = {new: old for (new, what), (old, _) in of_head if what.startswith(lost_base.AMEND)}
    latest = list(dict.fromkeys(set_aside.made_by(tree.trees, tree.worker)))[:_MOST_MADE]
    return [Made(commit, amended.get(commit, "")) for commit in reversed(latest)]


def _note_made(tree: WorkerTree, made: Iterable[Made]) -> None:
    """Enter commits in HEAD's reflog, which is where those left behind or amended are looked for. It moves HEAD."""
    for entry in made:
        if entry.amends:
            tree.detach(entry.amends)
        _move_head(tree, entry.commit, lost_base.AMEND if entry.amends else _MADE)


def _move_head(tree: WorkerTree, commit: str, reason: str) -> None:
    tree.git.run("update-ref", "--no-deref", "--create-reflog", "-m", reason, "HEAD", commit)
