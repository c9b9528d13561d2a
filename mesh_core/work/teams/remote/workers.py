"""What a team's commands do about its workers on remotes."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work.plans import remote_steps, remote_waits
from mesh_core.work.teams.clear_away import Cleared
from mesh_core.work.teams.records import Records, WorkerFile
from mesh_core.work.teams.remote import mirror as mirrors
from mesh_core.work.teams.remote import wire
from mesh_core.work.teams.remote.far_worker import FarWorker
from mesh_core.work.teams.remote.mirror import Mirror
from mesh_core.work.teams.set_up import Commands
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class RemoteWorkers:
    workspace: Workspace
    team: Team
    keep_dispatching: Callable[[], None]
    tell: Callable[[str], None]

    def __iter__(self) -> Iterator[Worker]:
        return (worker for worker in self.team.workers if worker.remote)

    def _far(self, worker: Worker) -> FarWorker:
        return FarWorker(self.workspace, self.team, worker, self.keep_dispatching)

    @property
    def _trees(self) -> Trees:
        return Trees(self.workspace, self.team)

    def refuse_unless_hosted(self, why_commands_are_needed: Callable[[Worker], str]) -> None:
        """`why_commands_are_needed` says why a worker's remote must run a command, if it must."""
        for worker in self:
            far = self._far(worker)
            try:
                offer = far.ask(wire.OFFER, far.asked)
            except MeshError as error:
                refusal = MeshError(f"no team was started, since {worker.kind}@{worker.remote} cannot be had. {error}")
                refusal.status = error.status
                raise refusal from None
            if (command := why_commands_are_needed(worker)) and not offer.allows_commands:
                fix = remote_steps.how_to_allow_commands(worker.remote)
                raise MeshError(f"no team was started: {command}, and {fix}")

    def open(self, worker: Worker, commands: Commands, is_patient: bool) -> None:
        tree, tell_once = WorkerTree(self._trees, worker), cache(self.tell)

        def attempt() -> None:
            with tree.locked():
                Mirror(tree, self.keep_dispatching).open(commands)

        setting_up = f", after the plan's setup: {commands.setup}" if commands.setup else ""
        self.tell(f"opening {worker.id} ({worker.kind}) on {worker.remote}{setting_up}")
        if is_patient:
            remote_waits.patiently(attempt, lambda wait: tell_once(f"{worker.id} waits: {wait.reason}"))
        else:
            attempt()
        for notice in tree.notices:
            self.tell(notice)

    def bring_home(self) -> None:
        """Fetch what each holds now, if it can be reached. What a step has recorded is here in any case."""
        for worker in self:
            if not mirrors.record(self.workspace, worker).read():
                continue
            try:
                self._pull(worker)
            except MeshError as error:
                self.tell(f"what {worker.id} has done since it was last heard from is left out, since {error}")

    def _pull(self, worker: Worker) -> None:
        if os.path.lexists(worker.worktree):
            with WorkerTree(self._trees, worker).locked() as tree:
                Mirror(tree, self.keep_dispatching).catch_up()
            for notice in tree.notices:
                self.tell(notice)

    def take_down(self, discard: bool) -> tuple[Cleared, dict[Worker, str]]:
        """End their agents, bring their work home, and remove each worktree there that holds no more than that.

        Also returns, for each worker that could not be reached, why its mirror must be kept.
        """
        cleared, unreached = Cleared(), {}
        for worker in self:
            record, far = mirrors.record(self.workspace, worker), self._far(worker)
            what = f"the worktree of {worker.id} on {worker.remote}"
            if not record.read():
                continue
            try:
                far.ask(wire.CLOSE, far.asked)
                with contextlib.suppress(MeshError) if discard else contextlib.nullcontext():
                    self._pull(worker)
                seen = (record.read() or mirrors.Mirrored()).state
                holds = far.ask(wire.CLEAR, replace(far.asked, seen=seen, discard=discard)).holds
            except MeshError as error:
                cleared.kept[what] = f"{str(error).rstrip('.')}; its agent may be running, so stop again"
                unreached[worker] = f"what {worker.remote} holds has yet to come home to it"
                continue
            record.update(lambda known: known and replace(known, is_closed=True))
            if cleared.may_remove(what, holds, discard):
                cleared.removed.append(what)
                Records(self.workspace, self.team).forget(worker, WorkerFile.MIRROR)
        return cleared, unreached
