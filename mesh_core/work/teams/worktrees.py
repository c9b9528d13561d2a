"""Where a team's checkouts are: the one that it was started from, and a worktree for each worker."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from functools import cached_property

from mesh_core.base import git, repository
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.git import Git
from mesh_core.base.repository import Repository
from mesh_core.base.system import real_path
from mesh_core.base.workspace import PROJECT_POINTER, Workspace, read_pointer, user_folder
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Start, Team, Worker
from mesh_core.work import changes
from mesh_core.work.listing import first_few
from mesh_core.work.teams import commits
from mesh_core.work.teams.records import Records

FOLDER = ".mesh-worktrees"  # not under memory/, which every worker may write
_OLDEST_GIT = (2, 38)  # for merge-tree --write-tree
_PACKAGES = "node_modules"


def place(workspace: Workspace, team: str, name: str) -> tuple[str, str]:
    """A worker's worktree and branch. In a Node project it is outside, since Jest runs even ignored test files."""
    if os.path.isfile(os.path.join(workspace.root, "package.json")):
        data = real_path(user_folder("XDG_DATA_HOME", "~/.local/share"))
        parent = os.path.join(data, "agent-mesh", "worktrees", workspace.key)
    else:
        parent = os.path.join(workspace.root, FOLDER)
    return os.path.join(parent, f"{team}-{name}"), f"mesh/{team}/{name}"


def _project(workspace: Workspace) -> Repository | None:
    if os.path.isfile(os.path.join(workspace.root, ".git", "HEAD")):
        return Repository.main_of(workspace.root)
    found = repository.around(workspace.root)
    return found if found and found.tree == workspace.root else None


def repository_of(workspace: Workspace, otherwise: str) -> Repository:
    """Raises MeshError if it can have no worktrees. `otherwise` is what else the user can do then."""
    if not (project := _project(workspace)):
        raise MeshError(
            f"{workspace.root} is not a git repository, or not the top of a checkout, and --worktree needs one. "
            f"Run git init and commit, or {otherwise}."
        )
    if git.version(workspace.root) < _OLDEST_GIT:
        raise MeshError(f"--worktree needs git 2.38 or later. Upgrade git, or {otherwise}.")
    return project


def starting_point(workspace: Workspace, folder: str, plan_file: str, allow_edits: bool) -> Start:
    """For a team that is started in `folder`. Workers get its last commit, so only the plan may be uncommitted."""
    root, project = workspace.root, repository_of(workspace, "drop --worktree")
    callers = repository.around(real_path(folder))
    home = Git(root, callers if callers and _is_worktree_of(callers, project) else project)
    if not home.succeeds("rev-parse", "--verify", "HEAD^{commit}"):
        raise MeshError("the repository has no commits yet, and a worktree starts from one. Commit, and try again.")
    commits.refuse_in_an_operation(home, "no team was started")
    new = [path for path in changes.untracked(home) if not _is_same_file(os.path.join(home.tree, path), plan_file)]
    if dirty := [*changes.edited(home), *new]:
        raise MeshError(
            f"the leader's tree is dirty, and workers would not see: {first_few(dirty)}. Commit or stash them."
        )
    return Start(home.repository, commits.branch_of(home), allow_edits, commits.head(home))


def _is_same_file(path: str, named: str) -> bool:
    try:
        return os.path.samestat(os.lstat(path), os.stat(named))
    except OSError:
        return False


def _is_worktree_of(checkout: Repository, project: Repository) -> bool:
    is_listed = os.path.dirname(checkout.folder) == os.path.join(project.common, "worktrees")
    return is_listed and read_pointer(os.path.join(checkout.folder, "gitdir")) == os.path.join(checkout.tree, ".git")


class Trees:
    def __init__(self, workspace: Workspace, team: Team, start: Start | None = None) -> None:
        self.workspace, self.team = workspace, team
        self.start = start or teams.start_of(workspace, team.name)
        self.home = Git(workspace.root, self.start.checkout)  # it was started from this, and merges into it
        self._common = self.start.checkout.common

    @cached_property
    def records(self) -> Records:
        return Records(self.workspace, self.team)

    @cached_property
    def shared(self) -> Git:
        """A checkout for asking about commits and refs. The one that the team was started from may be gone."""
        project = _project(self.workspace)
        return Git(self.workspace.root, project) if project and project.common == self._common else self.home

    def target(self) -> str:
        """The commit that the team's work would be merged into."""
        on_its_branch = self.start.branch and commits.resolve(self.shared, f"refs/heads/{self.start.branch}")
        return on_its_branch or commits.head(self.home if os.path.isdir(self.home.folder) else self.shared)

    def of(self, worker: Worker) -> Git:
        """A worker's checkout. Raises MeshError if it is missing, or a symbolic link has been put in its place."""
        try:
            (self._parent(worker) / worker.id).enter().close()
            self.git_folder(worker).enter().close()
        except FileNotFoundError as error:
            raise MeshError(f"{worker.id} has lost its worktree: {error.filename} is missing.") from None
        return Git(self.workspace.root, self.start.checkout.linked(worker.worktree, worker.id))

    def git_folder(self, worker: Worker) -> Folder:
        return Folder(*os.path.split(self._common), "worktrees", worker.id)

    def _parent(self, worker: Worker) -> Folder:
        return Folder(*os.path.split(os.path.dirname(worker.worktree)))

    def tip(self, worker: Worker) -> str:
        """The commit of a worker's branch. Empty if that is gone."""
        return commits.resolve(self.shared, f"refs/heads/{worker.branch}")

    def branches(self) -> dict[str, str]:
        """The commit of each of the team's branches."""
        return self._refs("refs/heads/", f"mesh/{self.team.name}")

    def pins(self) -> dict[str, str]:
        """The refs that `pin` has made, each with its commit."""
        return self._refs("", f"refs/mesh/{self.team.name}")

    def _refs(self, prefix: str, below: str) -> dict[str, str]:
        rows = self.shared.run("for-each-ref", "--format=%(refname) %(objectname)", prefix + below).splitlines()
        return {name.removeprefix(prefix): commit for name, commit in map(str.split, rows)}

    def pin(self, *kept: str) -> list[str]:
        """Keep commits that may be on no branch from git's garbage collection. Returns the refs that do so."""
        refs = {f"refs/mesh/{self.team.name}/{commit}": commit for commit in kept}
        for ref, commit in refs.items():
            self.shared.run("update-ref", ref, commit)
        return list(refs)

    def leftovers(self, workers: Iterable[Worker]) -> list[str]:
        """What is in the way of a new team with this name."""
        paths = (path for worker in workers for path in (worker.worktree, self.git_folder(worker).path()))
        return [*(f"branch {name}" for name in self.branches()), *filter(os.path.lexists, paths), *self.pins()]

    def make(self, worker: Worker, commit: str) -> Git:
        """Make a worktree on the worker's branch, which begins at `commit` if it is new; or with none, detached."""
        self._make_parent(worker)
        self.forget(worker)
        if not worker.branch:
            where = ["--detach", worker.worktree, commit]
        elif self.tip(worker):
            where = [worker.worktree, worker.branch]
        else:
            where = ["--no-track", "-b", worker.branch, worker.worktree, commit]
        for name in ("worktrees", "logs"):  # git cannot make them through a link
            repository.make_folders(self._common, name)
        self.shared.run("worktree", "add", "--no-checkout", *where)
        checkout, git_folder = self.of(worker), self.git_folder(worker)
        # Git named the common folder that it was given, which lasted for that call only.
        (self._parent(worker) / worker.id).write(".git", os.fsencode(f"gitdir: {checkout.folder}\n"), 0o644)
        git_folder.write(PROJECT_POINTER, os.fsencode(f"{self.workspace.root}\n"), 0o644)
        if inherited := self.home.worktree_config():  # git would copy it, but was not shown it
            git_folder.write(git.WORKTREE_CONFIG, os.fsencode(inherited), 0o644)
        checkout.take_filter_keys(self.home)
        checkout.run("read-tree", "--reset", "-u", "HEAD")  # with the config as that worktree sees it
        return checkout

    def _make_parent(self, worker: Worker) -> None:
        """Node looks for packages in each folder above, so a worktree outside the project gets a link to its own."""
        parent = self._parent(worker)
        os.makedirs(parent.root, exist_ok=True)
        parent.make()
        if real_path(parent.root) != self.workspace.root and not os.path.lexists(parent.path(_PACKAGES)):
            os.symlink(os.path.join(self.workspace.root, _PACKAGES), parent.path(_PACKAGES))

    def remove(self, worker: Worker) -> None:
        """Delete a worktree's files. `git worktree remove` would trust its `.git` file, which a worker can write."""
        parent = self._parent(worker)
        if os.path.islink(worker.worktree):
            parent.remove(worker.id)
        elif os.path.lexists(worker.worktree):
            with parent.enter() as descriptor:
                shutil.rmtree(worker.id, dir_fd=descriptor)
        self.forget(worker)
        nobodys = {".gitignore", changes.FINDER_FILE, _PACKAGES}
        if os.path.isdir(parent.path()) and set(os.listdir(parent.path())) <= nobodys:
            with contextlib.suppress(OSError):  # another team may be starting
                for name in os.listdir(parent.path()):
                    parent.remove(name)
                os.rmdir(parent.path())

    def forget(self, worker: Worker) -> None:
        """Delete what git keeps of a worktree."""
        with contextlib.suppress(FileNotFoundError), Folder(self._common, "worktrees").enter() as parent:
            shutil.rmtree(worker.id, dir_fd=parent)
