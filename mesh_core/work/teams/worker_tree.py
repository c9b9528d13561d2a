"""Changing one worker's worktree. Whatever it holds is committed before it is replaced."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator

from mesh_core.base.polling import watch
from mesh_core.fleet.teams import Worker
from mesh_core.work import changes
from mesh_core.work.teams import commits, set_aside, set_up, submodule_set_up
from mesh_core.work.teams.set_aside import MOVED_BY_THE_MESH
from mesh_core.work.teams.worktrees import Trees

_STALE_LOCK_SECONDS = 5.0
_OPERATION_FILES = (*commits.OPERATIONS, "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE", "REBASE_HEAD")


class WorkerTree:
    def __init__(self, trees: Trees, worker: Worker) -> None:
        self.trees, self.worker, self.git = trees, worker, trees.of(worker)
        self.records = trees.records
        self.notices: list[str] = []  # for the plan's starter

    @contextlib.contextmanager
    def locked(self) -> Iterator["WorkerTree"]:
        with self.records.lock(self.worker):
            self.remove_stale_locks()
            yield self

    def remove_stale_locks(self) -> None:
        """A git that was killed leaves its lock. The worker's turn is over, so a lock that stays is such a one."""
        own = [os.path.join(self.git.folder, name) for name in ("index", "HEAD", "ORIG_HEAD", "AUTO_MERGE")]
        branch = os.path.join(self.git.repository.common, "refs", "heads", self.worker.branch)
        for lock in (f"{path}.lock" for path in (*own, branch)):
            with contextlib.suppress(FileNotFoundError):
                for _ in watch(_STALE_LOCK_SECONDS):
                    if time.time() - os.lstat(lock).st_mtime > _STALE_LOCK_SECONDS:
                        break
                os.unlink(lock)

    def head(self) -> str:
        """The commit that it is at. If a worker has left HEAD on a branch with no commit, it is the nearest known."""
        return commits.resolve(self.git, "HEAD") or self.trees.tip(self.worker) or self.trees.target()

    def being_merged(self) -> str:
        """The other side of a merge that has begun, or an empty string."""
        return commits.resolve(self.git, "MERGE_HEAD") if commits.operation(self.git) == "merge" else ""

    def _differing(self) -> list[str]:
        """The files that are not as the index has them, without those that only the mesh or the setup has put there."""
        paths = changes.differing(self.git)
        placed = set_up.unchanged(self.records, self.worker, paths)
        tracked = set(self.git.paths("ls-files")) if placed else set()
        return [path for path in paths if path in tracked or path not in placed]

    def files_to_save(self) -> list[str]:
        """The files that a snapshot takes from the disk."""
        return list(dict.fromkeys([*self._differing(), *changes.unmerged(self.git)]))

    def snapshot(self, message: str) -> str:
        """A commit of all that the tree holds, on no branch yet; or HEAD, if that holds it already.

        `git add` would run git inside any repository that a worker has nested there, with that one's config.
        """
        paths = self.files_to_save()
        self.git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join([*paths, ""]))
        head, other = self.head(), self.being_merged()
        if not other:  # a merge stages the other side's files too
            changes.unstage_finder_files(self.git, head)
        tree = self.git.run("write-tree")
        if other and not commits.contains(self.git, head, other):
            return commits.make(self.git, tree, [head, other], message)
        is_unchanged = tree == self.git.run("rev-parse", f"{head}^{{tree}}")
        return head if is_unchanged else commits.make(self.git, tree, [head], message)

    def set_aside(self, what: str, message: str, *accounted: str) -> str:
        """Give a branch to all that it holds and has held, but for the accounted commits. Returns a snapshot."""
        commit = self.snapshot(message)
        self.set_aside_commits(what, accounted, also=commit)
        return commit

    def set_aside_commits(self, what: str, accounted: Iterable[str], also: str = "") -> None:
        branches = set_aside.give_branches(self.trees, self.worker, [also, self.trees.tip(self.worker)], accounted)
        self.tell(set_aside.notice(what, branches))

    def tell(self, *notices: str) -> None:
        self.notices += filter(None, notices)

    def replace_files(self, commit: str) -> None:
        """Make its files those of a commit. What they were is lost, so take a snapshot first."""
        self.git.run("read-tree", "--reset", "-u", commit)
        self.end_operation()

    def update_files(self, commit: str) -> bool:
        """Change its files to a commit's, keeping what is uncommitted. False, and no change, if that is in the way."""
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
        """Move the worker's branch to a commit, and put HEAD on it. The worker may have left HEAD on any branch."""
        self.git.run("update-ref", "--no-deref", "-m", reason, f"refs/heads/{self.worker.branch}", commit)
        self.git.run("symbolic-ref", "HEAD", f"refs/heads/{self.worker.branch}")

    def detach(self, commit: str) -> None:
        self.git.run("update-ref", "--no-deref", "-m", MOVED_BY_THE_MESH, "HEAD", commit)

    def reset_to(self, commit: str) -> None:
        self.replace_files(commit)
        self.put_branch(commit)

    def update_submodules(self) -> None:
        """Any that cannot be had was reported at the team's start. A mirror has none, or it would record them."""
        if not self.worker.remote:
            submodule_set_up.populate(self.trees.home, self.git)
