"""Schedules: one firing for each due time.

A firing's message id comes from its due time, so a crash cannot fire it twice. Each schedule's mark only
moves forward, to the present, so missed times run once and a clock that is set back repeats nothing.
"""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from mesh_core.base import bus, clock, json_store, settings
from mesh_core.base.settings import Schedule
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.fleet import Fleet
from mesh_core.mail import outbox
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import Kind, MessageStatus
from mesh_core.mail.store import MessageStore

_FILE = "schedules.json"
_WRONG_CLOCK_SECONDS = 86400


@dataclass(frozen=True)
class Progress:
    when: str  # the cron expression and time zone that the mark belongs to
    handled: float  # every due time up to this has been dealt with
    last: str = ""  # the last message sent


def next_due(schedule: Schedule, after: float) -> float:
    from zoneinfo import ZoneInfo

    from cronsim import CronSim

    start = datetime.fromtimestamp(after, ZoneInfo(schedule.timezone) if schedule.timezone else None)
    # In the hour that repeats when clocks go back, the next wall time may already have passed.
    times = (due.timestamp() for due in CronSim(schedule.cron, start))
    return next((due for due in times if due > after), float("inf"))


def _schedules(fleet: Fleet) -> dict[str, Schedule]:
    """Those that are meant for this workspace."""
    root = fleet.workspace.root
    every = fleet.settings.schedules.items()
    return {name: each for name, each in every if os.path.realpath(os.path.expanduser(each.workspace or root)) == root}


def file(workspace: Workspace) -> json_store.Rows[Progress]:
    return json_store.Rows(Progress, workspace.mesh, _FILE, under="schedules", in_workspace=True)


def _stored(workspace: Workspace) -> dict[str, Progress]:
    return file(workspace).read()


def _progress(schedule: Schedule, stored: Progress | None, now: float) -> Progress:
    when = f"{schedule.cron} {schedule.timezone}"
    if not stored or stored.when != when:  # it has existed since the config was saved
        return Progress(when, min(os.path.getmtime(settings.config_path()), now), stored.last if stored else "")
    return replace(stored, handled=now) if stored.handled > now + _WRONG_CLOCK_SECONDS else stored


def fire_due(desk: Desk, beat_falls_for: Callable[[str], bool], now: float | None = None) -> None:
    workspace, now = desk.fleet.workspace, now or time.time()
    stored, updated = _stored(workspace), {}
    for name, schedule in _schedules(desk.fleet).items():
        progress = _progress(schedule, stored.get(name), now)
        _report_failure(desk, name, progress)
        if beat_falls_for(schedule.to) and (due := next_due(schedule, progress.handled)) <= now:
            progress = replace(progress, handled=now, last=_fire(desk, name, schedule, due))
        updated[name] = progress
    if updated != stored:
        file(workspace).write(updated)


def _fire(desk: Desk, name: str, schedule: Schedule, due: float) -> str:
    owner, key = f"schedule {name}", f"schedule {name} {due:.0f}"
    still_open = next((each.id for each in desk.queues.all() if each.owner == owner), None)
    if still_open and still_open != outbox.derived_id(key):
        reason = f"{still_open} is still open"
        desk.record(bus.event("schedule-skipped", name, due=clock.stamp(due), reason=reason))
        return still_open
    fields = {"from": f"schedule:{name}", "to": schedule.to, "kind": Kind.REQUEST, "owner": owner}
    return desk.send(key, schedule.message, **fields)


def _report_failure(desk: Desk, name: str, progress: Progress) -> None:
    last = desk.store.find(progress.last)
    if last and last.status in (MessageStatus.FAILED, MessageStatus.UNCONFIRMED):
        desk.send(f"lost {last.id}", f"Schedule {name}: {last.id} is {last.status}: {last.reason}", about=last.id)


def describe(fleet: Fleet, store: MessageStore) -> list[dict[str, Any]]:
    stored, now, rows = _stored(fleet.workspace), time.time(), []
    for name, schedule in _schedules(fleet).items():
        progress = _progress(schedule, stored.get(name), now)
        last = store.find(progress.last)
        upcoming = clock.stamp(max(next_due(schedule, progress.handled), now))
        rows.append({"name": name, **asdict(schedule), "next": upcoming, "last": last and store.describe(last)})
    return rows
