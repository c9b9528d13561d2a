"""The worktree of a worker that this side hosts for a remote's team. It touches no branch but the worker's own."""

import contextlib
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass, replace

from mesh_core.base import json_store
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import hosted
from mesh_core.fleet.hosted import Hosted
from mesh_core.fleet.teams import Start, Team
from mesh_core.work.listing import first_few
from mesh_core.work.plans.terms import Conflict
from mesh_core.work.teams import (
    after_step,
    before_step,
    commits,
    set_up,
    submodule_work,
    unsaved,
)
from mesh_core.work.teams.records import Mark, Placed
from mesh_core.work.teams.remote import agent_settings, bundles, tree_state
from mesh_core.work.teams.remote.tree_state import TreeState
from mesh_core.work.teams.remote.wire import Answer, Asked
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class _Put:
    """The latest state that the worktree was given. It is written once the worktree has been made."""

    state: TreeState
    number: int = 0


class HostedTree:
    def __init__(self, workspace: Workspace, known: Hosted, guarded: Collection[str] = ()) -> None:
        """`guarded` are the runtimes whose settings the remote may not send."""
        self._guarded = guarded
        self.worker, self._folder = known.worker, hosted.folder(workspace) / known.worker.id
        # A team of its own, with no manifest, so that no command here takes it for one of this side's.
        self.team = Team(self.worker.id, f"hosted-{self.worker.id}", (self.worker,))
        self.trees = Trees(workspace, self.team, Start(known.checkout, None))
        self.records = self.trees.records
        self._put = json_store.Document(_Put, self._folder, "put.json")

    def lock(self) -> Descriptor:
        return self.records.lock(self.worker)

    @property
    def is_there(self) -> bool:
        return os.path.lexists(self.worker.worktree) and self._put.read() is not None

    def open(self, asked: Asked, bundle: str) -> list[str]:
        """Make it if it is missing, and finish setting it up. Returns notices."""
        assert asked.state
        notices: list[str] = []
        if not self.is_there:
            self._folder.remove("put.json")
            self.trees.remove(self.worker)  # what a crash has left half made
            self._take(asked.state, bundle)
            self.records.placed(self.worker).write(Placed({}, is_set_up=False))
            self.trees.make(self.worker, asked.state.head)
            self._become(asked, accounted=[])
        set_up.fill(self.trees, self.worker, set_up.Commands(asked.setup, "", asked.seconds), notices.append)
        return [notice for notice in notices if not notice.startswith(set_up.RUNNING)]

    def put(self, asked: Asked, bundle: str) -> None:
        last = self._put.read()
        assert asked.state and last
        if asked.number > last.number:
            self._take(asked.state, bundle)
            self._become(asked, accounted=[asked.seen, last.state])

    def _take(self, state: TreeState, bundle: str) -> None:
        bundles.take(self.trees, bundle, state.commits)
        if self._guarded:
            own = tree_state.look(WorkerTree(self.trees, self.worker)).commits if self.is_there else []
            known = filter(None, [commits.resolve(self.trees.home, "HEAD"), *own])
            agent_settings.refuse_unless_known(self.trees.shared, self._guarded, state.commits, known)

    def _become(self, asked: Asked, accounted: list[TreeState | None]) -> None:
        tree, state = WorkerTree(self.trees, self.worker), asked.state
        assert state
        tree.remove_stale_locks()
        self.trees.pin(*state.commits)
        now = tree_state.look(tree)
        if asked.begins_merge and state.merging:
            tree_state.become(tree, TreeState(state.head, state.head), now in (*accounted, state))
            before_step.begin_merge(tree, state.merging)
        elif now != state:
            tree_state.become(tree, state, now in accounted)
        self._put.write(_Put(state, asked.number))

    def get(self, asked: Asked, bundle: str) -> Answer:
        tree = WorkerTree(self.trees, self.worker)
        state = tree_state.look(tree)
        answer = Answer(state=state, made=tuple(tree_state.made_in(tree)), unresolved=self._unresolved(tree))
        bundles.write(self.trees, answer.brings, asked.commits, bundle)
        notices = submodule_work.hand_over(tree.git, state.files, self.trees.home, self.worker.branch)
        return replace(answer, notices=tuple(notices))

    def _unresolved(self, tree: WorkerTree) -> str:
        """Only here can git tell that a rebase is under way, or that nobody has touched a file in conflict."""
        last = self._put.read()
        assert last
        began, merging = last.state.head, last.state.merging
        try:
            after_step.refuse_unresolved(tree, Mark("", began), Conflict("", began, merging, ()) if merging else None)
        except MeshError as error:
            return str(error)
        return ""

    def holds(self, seen: TreeState | None) -> str:
        """What it has that has not come home, in words."""
        if not self.is_there:
            return ""
        try:
            tree, last = WorkerTree(self.trees, self.worker), self._put.read()
            if (state := tree_state.look(tree)) not in (seen, last and last.state):
                return "it has changed since its work last came home"
            at_home = set(tree.git.paths("ls-tree", "-r", "--name-only", state.files))
            if files := [path for path in unsaved.files(tree) if path not in at_home]:
                return f"it has files that no commit can hold: {first_few(files)}, in {self.worker.worktree}"
            if files := unsaved.in_submodules(tree):
                return f"it has work in a submodule: {first_few(files)}, in {self.worker.worktree}"
        except (MeshError, OSError) as error:
            return f"what it holds could not be told: {error}"
        return ""

    def remove(self) -> None:
        git, branch = self.trees.shared, self.worker.branch
        self.trees.remove(self.worker)
        own_branch = [] if branch in commits.checked_out_branches(git) else [f"refs/heads/{branch}"]
        for ref in (*self.trees.pins(), *own_branch):
            git.run("update-ref", "-d", ref)
        self.records.forget(self.worker)
        for folder in (self.records.private, self._folder):
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(folder.path())
