"""Keeping a remote worker's two worktrees the same. The caller holds the mirror's lock."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from mesh_core.base import json_store
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Worker
from mesh_core.work import changes
from mesh_core.work.teams import set_aside
from mesh_core.work.teams.records import WorkerFile
from mesh_core.work.teams.remote import bundles, tree_state, wire
from mesh_core.work.teams.remote.far_worker import FarWorker
from mesh_core.work.teams.remote.tree_state import TreeState
from mesh_core.work.teams.set_up import Commands
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class Mirrored:
    """How a remote worker's two worktrees stand. It is kept until the remote has cleared its own away."""

    state: TreeState | None = None  # in which both worktrees last were
    is_ahead: bool = False  # the mesh may have changed the mirror since, and then the mirror counts
    puts: int = 0  # how many pushes there have been, which numbers the next
    is_closed: bool = False  # the remote has ended its agent


def record(workspace: Workspace, worker: Worker) -> json_store.Document[Mirrored]:
    return json_store.Document(Mirrored, teams.folder(workspace), WorkerFile.MIRROR.of(worker))


def note_a_change(trees: Trees, worker: Worker) -> None:
    """Call this before the mesh changes a worktree. If that is a mirror, it then counts over the remote's."""
    if known := record(trees.workspace, worker).read():
        record(trees.workspace, worker).write(replace(known, is_ahead=True))


class Mirror:
    def __init__(self, tree: WorkerTree, keep_dispatching: Callable[[], None] = lambda: None) -> None:
        self.tree, self._trees, self._record = tree, tree.trees, record(tree.trees.workspace, tree.worker)
        self._far = FarWorker(self._trees.workspace, self._trees.team, tree.worker, keep_dispatching)
        self._must_put = False
        self._there: list[str] = []  # the commits that the latest pull found there
        self.unresolved = ""  # why the files there cannot be a result, as the latest pull found them

    @property
    def _known(self) -> Mirrored:
        return self._record.read() or Mirrored()

    def open(self, commands: Commands) -> None:
        """Have the remote make whatever it lacks: the worktree, set up, and the agent in it."""
        state = tree_state.look(self.tree)
        self._record.write(replace(self._known, state=self._known.state or state, is_closed=False))
        asked = replace(self._far.asked, setup=commands.setup, seconds=commands.seconds)
        asked = replace(asked, begins_merge=bool(changes.unmerged(self.tree.git)))
        self.tree.tell(*self._far.send(self._trees, wire.OPEN, asked, state).notices)

    def pull(self, reopen: Commands | None = None) -> bool:
        """Make the mirror the same as the worktree there, unless it is ahead. False if that worktree is gone.

        `reopen` is given at the start of a step: the agent must then be at rest, and is opened again if it is missing.
        """
        answer = self._get(before_a_step=bool(reopen))
        if answer.is_missing and reopen:
            self.open(reopen)
            answer = self._get(before_a_step=True)
        if not answer.state:
            return False
        self.tree.tell(*answer.notices)
        self.unresolved, self._there, known = answer.unresolved, answer.state.commits, self._known
        if known.is_ahead:
            self._must_put = True
            return True
        noted = set(set_aside.made_by(self._trees, self.tree.worker))
        new = [made for made in answer.made if made.commit not in noted]
        now = tree_state.look(self.tree)
        if new or answer.state.merging or answer.state != now:
            tree_state.become(self.tree, answer.state, now in (known.state, answer.state), new)
        self._record.write(replace(known, state=answer.state))
        return True

    def catch_up(self) -> None:
        """Pull, outside any step. A mirror that is ahead is pushed, and the worker's work comes home as commits."""
        if self.pull() and self._known.is_ahead:
            self.push()
            self.pull()

    def _get(self, before_a_step: bool) -> wire.Answer:
        trees, state = self._trees, self._known.state
        known = [*(state.commits if state else ()), trees.target(), *set_aside.made_by(trees, self.tree.worker)]
        return self._far.get(trees, bundles.present(trees.shared, known), before_a_step)

    def push(self) -> None:
        """Make the worktree there the same as the mirror."""
        known, state = self._known, tree_state.look(self.tree)
        begins_merge = bool(changes.unmerged(self.tree.git))
        if self._must_put or state != known.state:
            self._must_put, known = True, replace(known, puts=known.puts + 1)
            self._record.write(known)
            asked = replace(self._far.asked, seen=known.state, number=known.puts, begins_merge=begins_merge)
            if self._far.send(self._trees, wire.PUT, asked, state, self._there).is_missing:
                raise self.lost()
        self._record.write(Mirrored(state, puts=known.puts))

    def lost(self) -> MeshError:
        return MeshError(f"the worktree on {self.tree.worker.remote} is gone. It is made anew for the next attempt.")
