"""The dispatcher's part for plans: one executor for each plan that may have work left."""

import math
import time
from collections.abc import Callable

from mesh_core.base.errors import MeshError
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.faults import Faults
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, MeshMessage
from mesh_core.work.plans import journal
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.executor import Executor
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan

_LOCKED_PAUSE = 0.1


class ActivePlans:
    def __init__(
        self, assigner_for: Callable[[Fleet, Plan], Assigner], queues: Queues, writer: BusWriter, faults: Faults
    ) -> None:
        self._assigner_for, self._queues, self._writer, self._faults = assigner_for, queues, writer, faults
        self._workspace = queues.store.workspace
        self._executors: dict[str, Executor] = {}
        self._not_before: dict[str, float] = {}  # by plan, while a command is changing it

    def advance(self, snapshot: FleetSnapshot, is_survey: bool) -> None:
        """Steps are handed out only after a survey, which is a look at the whole fleet."""
        self._executors = {name: self._executor(name) for name in journal.active(self._workspace)}
        self._not_before = {}
        for name, executor in self._working().items():
            with self._faults.contained(f"plan {name}"):
                if not self._advance(executor, snapshot, is_survey):
                    del self._executors[name]

    def _executor(self, name: str) -> Executor:
        return self._executors.get(name) or Executor(Journal(self._workspace, name), self._queues, self._writer)

    def _working(self) -> dict[str, Executor]:
        return {name: self._executors[name] for name in self._executors if not self._faults.is_failing(f"plan {name}")}

    def _advance(self, executor: Executor, snapshot: FleetSnapshot, is_survey: bool) -> bool:
        name = executor.journal.id
        try:
            assigner = self._assigner_for(snapshot.fleet, executor.journal.read())
        except (MeshError, FileNotFoundError) as error:
            self._writer.send(MeshMessage(f"plan {name} {error}", f"Plan {name} has stopped: {error}"))
            executor.journal.retire()
            return False
        try:
            return executor.advance(assigner, snapshot, is_survey)
        except BlockingIOError:
            self._not_before[name] = time.monotonic() + _LOCKED_PAUSE
            return True

    @property
    def is_watching(self) -> bool:
        return bool(self._executors)

    def look_at(self) -> float:
        """When the fleet should be looked at for a plan's sake, at the latest."""
        wanted = (
            max(executor.look_at(), self._not_before.get(name, 0.0)) for name, executor in self._working().items()
        )
        return min(wanted, default=math.inf)

    def is_moving(self) -> bool:
        """Whether any plan will go on with no word from an agent or a person."""
        has_new_plan = bool(set(journal.active(self._workspace)) - self._executors.keys())
        return has_new_plan or any(executor.is_moving for executor in self._working().values())
