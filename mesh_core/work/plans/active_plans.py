"""The dispatcher's part for plans: one executor for each plan that may have work left."""

import time
from collections.abc import Callable

from mesh_core.base.errors import MeshError
from mesh_core.fleet.fleet import Fleet
from mesh_core.mail.desk import Desk
from mesh_core.work.plans import journal
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.executor import Executor
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan

_LOCKED_PAUSE = 0.1


class ActivePlans:
    def __init__(self, assigner_for: Callable[[Fleet, Plan], Assigner]) -> None:
        self._assigner_for = assigner_for
        self._executors: dict[str, Executor] = {}
        self._not_before = 0.0

    def attend(self, desk: Desk, fresh: bool) -> None:
        workspace, known, faults = desk.fleet.workspace, self._executors, []
        self._executors = {
            name: known.get(name) or Executor(Journal(workspace, name)) for name in journal.active(workspace)
        }
        for name, executor in list(self._executors.items()):
            try:
                if not self._attend(desk, executor, fresh):
                    del self._executors[name]
            except Exception as error:  # the other plans go on, and then the dispatcher logs it
                faults.append(error)
        if faults:
            raise faults[0]

    def _attend(self, desk: Desk, executor: Executor, fresh: bool) -> bool:
        try:
            assigner = self._assigner_for(desk.fleet, executor.journal.read())
        except (MeshError, FileNotFoundError) as error:
            desk.send(f"plan {executor.journal.id} {error}", f"Plan {executor.journal.id} has stopped: {error}")
            executor.journal.retire()
            return False
        try:
            return executor.attend(desk, assigner, fresh)
        except BlockingIOError:  # a command is changing it
            self._not_before = time.monotonic() + _LOCKED_PAUSE
            return True

    @property
    def is_watching(self) -> bool:
        return bool(self._executors)

    def look_at(self) -> float:
        """When the fleet should be looked at for a plan's sake, at the latest."""
        wanted = min((executor.look_at() for executor in self._executors.values()), default=float("inf"))
        return max(wanted, self._not_before)

    def is_moving(self, desk: Desk) -> bool:
        """Whether any plan will go on with no word from an agent or a person."""
        if set(journal.active(desk.fleet.workspace)) - self._executors.keys():
            return True
        executors = self._executors.values()
        return any(each.has_runs or each.look_at() < float("inf") or each.journal.has_news() for each in executors)
