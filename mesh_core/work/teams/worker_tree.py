"""Changing one worker's worktree. Whatever it holds is committed before it is replaced."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator

from mesh_core.base.polling import watch
from mesh_core.fleet.teams import Worker
from mesh_core.work import changes
from mesh_core.work.teams import commits, set_aside, set_up, submodules
from mesh_core.work.teams.records import Records
from mesh_core.work.teams.set_aside import MOVED_BY_THE_MESH
from mesh_core.work.teams.worktrees import Trees

_STALE_LOCK_SECONDS = 5.0
_OPERATION_FILES = (*commits.OPERATIONS, "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE", "REBASE_HEAD")


class WorkerTree:
    def __init__(self, trees: Trees, worker: Worker) -> None:
        self.trees, self.worker, self.git = trees, worker, trees.of(worker)
        self.records = Records(trees.workspace, trees.team)
        self.notices: list[str] = []  # for the plan's starter

    @contextlib.contextmanager
    def locked(self) -> Iterator["WorkerTree"]:
        with self.records.lock(self.worker):
            self.remove_stale_locks()
            yield self

    def remove_stale_locks(self) -> None:
        """A git that was killed leaves its lock. The worker's turn is over, so one that stays is of that kind."""
        own = [os.path.join(self.git.folder, name) for name in ("index", "HEAD", "ORIG_HEAD", "AUTO_MERGE")]
        branch = os.path.join(self.git.repository.common, "refs", "heads", self.worker.branch)
        for lock in (f"{path}.lock" for path in (*own, branch)):
            with contextlib.suppress(FileNotFoundError):
                for _ in watch(_STALE_LOCK_SECONDS):
                    if time.time() - os.lstat(lock).st_mtime > _STALE_LOCK_SECONDS:
                        break
                os.unlink(lock)

    def head(self) -> str:
        """A worker may have left HEAD on a branch with no commit."""
        return commits.resolve(self.git, "HEAD") or self.trees.tip(self.worker) or self.trees.target()

    def being_merged(self) -> str:
        return commits.resolve(self.git, "MERGE_HEAD") if commits.operation(self.git) == "merge" else ""

    def differing(self) -> list[str]:
        """The files that a snapshot takes from the disk."""
        paths = changes.differing(self.git)
        placed = set_up.unchanged(self.records, self.worker, paths)
        tracked = set(self.git.paths("ls-files")) if placed else set()
        return [path for path in paths if path in tracked or path not in placed]

    def snapshot(self, message: str) -> str:
        """A commit of all that the tree holds, on no branch yet; or HEAD, if that holds it already.

        `git add` would run git inside any repository that a worker has nested there, with that one's config.
        """
        paths = dict.fromkeys([*self.differing(), *changes.unmerged(self.git)])
        self.git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join([*paths, ""]))
        head, other = self.head(), self.being_merged()
        if not other:  # a merge stages the other side's files too
            changes.unstage_finder_files(self.git, head)
        tree = self.git.run("write-tree")
        parents = [head, other] if other and not commits.contains(self.git, head, other) else [head]
        is_same = len(parents) == 1 and tree == self.git.run("rev-parse", f"{head}^{{tree}}")
        return head if is_same else commits.make(self.git, tree, parents, message)

    def set_aside(self, what: str, message: str, *accounted: str) -> str:
        """Give a branch to all that it holds and has held, but for the accounted commits. Returns a snapshot."""
        commit = self.snapshot(message)
        self.set_aside_commits(what, accounted, also=commit)
        return commit

    def set_aside_commits(self, what: str, accounted: Iterable[str], also: str = "") -> None:
        branches = set_aside.strays(self.trees, self.worker, [also, self.trees.tip(self.worker)], accounted)
        self.tell(set_aside.notice(what, branches))

    def tell(self, *notices: str) -> None:
        self.notices += filter(None, notices)

    def replace_files(self, commit: str) -> None:
        """Only after a snapshot."""
        self.git.run("read-tree", "--reset", "-u", commit)
        self.end_operation()

    def update_files(self, commit: str) -> bool:
        """Keep what is not committed. False, with nothing changed, if that is in the way."""
        self.git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        return self.git.succeeds("read-tree", "-m", "-u", "HEAD", commit)

    def end_operation(self) -> None:
        with self.trees.git_folder(self.worker).enter() as folder:
            for name in _OPERATION_FILES:
                if os.path.isdir(os.path.join(self.git.folder, name)):
                    shutil.rmtree(name, dir_fd=folder)
                else:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(name, dir_fd=folder)

    def put_branch(self, commit: str, reason: str = MOVED_BY_THE_MESH) -> None:
        """By name: HEAD is the worker's to change, and may point at any branch."""
        self.git.run("update-ref", "--no-deref", "-m", reason, f"refs/heads/{self.worker.branch}", commit)
        self.git.run("symbolic-ref", "HEAD", f"refs/heads/{self.worker.branch}")

    def detach(self, commit: str) -> None:
        self.git.run("update-ref", "--no-deref", "-m", MOVED_BY_THE_MESH, "HEAD", commit)

    def reset_to(self, commit: str) -> None:
        self.replace_files(commit)
        self.put_branch(commit)

    def update_submodules(self) -> None:
        """What cannot be had was said when the team started. A mirror has none, or it would record their commits."""
        if not self.worker.remote:
            submodules.populate(self.trees.home, self.git)
