"""Reading the plans that are running or have lately changed, again and again."""

import contextlib
import time
from collections.abc import Sequence

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan

_LATEST = 20  # as many as `task list` shows


def in_order(workspace: Workspace) -> list[str]:
    """The id of every plan, with the one that changed last at the end."""
    return sorted(journals.stored(workspace), key=lambda plan_id: journals.changed_at(workspace, plan_id))


def latest(workspace: Workspace, seconds: float = float("inf")) -> list[str]:
    """The ids of the plans that changed last, and no more than `seconds` ago."""
    oldest = time.time() - seconds
    return [plan_id for plan_id in in_order(workspace)[-_LATEST:] if journals.changed_at(workspace, plan_id) > oldest]


class PlanReader:
    """Kept between looks, so that a look reads only what is new in each plan."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._journals: dict[str, Journal] = {}

    def read(self, names: Sequence[str]) -> tuple[dict[str, Plan], dict[str, str]]:
        """By id: the plans, and why any other cannot be read."""
        self._journals = {name: self._journals.get(name) or Journal(self._workspace, name) for name in names}
        plans, problems = {}, {}
        for name, journal in self._journals.items():
            try:
                with contextlib.suppress(FileNotFoundError):  # a team's plan is stored once its workers have started
                    is_as_it_ended = journal.plan.header.ended and not journal.has_news()
                    plans[name] = journal.plan if is_as_it_ended else journal.read()
            except MeshError as error:
                problems[name] = str(error)
        return plans, problems
