"""The dispatcher's part for plans: one foreman for each plan that may have work left."""

import time
from collections.abc import Callable

from mesh_core.base.errors import MeshError
from mesh_core.fleet.fleet import Fleet
from mesh_core.mail.desk import Desk
from mesh_core.work.plans import journal
from mesh_core.work.plans.assign import Crew
from mesh_core.work.plans.executor import Foreman
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan

_LOCKED_PAUSE = 0.1


class Engine:
    def __init__(self, crew_of: Callable[[Fleet, Plan], Crew]) -> None:
        self._crew_of = crew_of
        self._foremen: dict[str, Foreman] = {}
        self._not_before = 0.0

    def attend(self, desk: Desk, fresh: bool) -> None:
        workspace, known, faults = desk.fleet.workspace, self._foremen, []
        self._foremen = {
            name: known.get(name) or Foreman(Journal(workspace, name)) for name in journal.active(workspace)
        }
        for name, foreman in list(self._foremen.items()):
            try:
                if not self._attend(desk, foreman, fresh):
                    del self._foremen[name]
            except Exception as error:  # the other plans go on, and then the dispatcher logs it
                faults.append(error)
        if faults:
            raise faults[0]

    def _attend(self, desk: Desk, foreman: Foreman, fresh: bool) -> bool:
        try:
            crew = self._crew_of(desk.fleet, foreman.journal.read())
        except (MeshError, FileNotFoundError) as error:
            desk.send(f"plan {foreman.journal.id} {error}", f"Plan {foreman.journal.id} has stopped: {error}")
            foreman.journal.retire()
            return False
        try:
            return foreman.attend(desk, crew, fresh)
        except BlockingIOError:  # a command is changing it
            self._not_before = time.monotonic() + _LOCKED_PAUSE
            return True

    @property
    def is_watching(self) -> bool:
        return bool(self._foremen)

    def look_at(self) -> float:
        """When the fleet should be looked at for a plan's sake, at the latest."""
        wanted = min((foreman.look_at() for foreman in self._foremen.values()), default=float("inf"))
        return max(wanted, self._not_before)

    def is_moving(self, desk: Desk) -> bool:
        """Whether any plan will go on with no word from an agent or a person."""
        if set(journal.active(desk.fleet.workspace)) - self._foremen.keys():
            return True
        foremen = self._foremen.values()
        return any(each.has_runs or each.look_at() < float("inf") or each.journal.has_news() for each in foremen)
