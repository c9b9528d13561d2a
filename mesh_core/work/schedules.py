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
from mesh_core.base.system import real_path
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.faults import Faults
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import BusWriter, MeshMessage
from mesh_core.work.events import ScheduleEvent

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

    def is_for_here(schedule: Schedule) -> bool:
        return real_path(os.path.expanduser(schedule.workspace or root)) == root

    return {name: schedule for name, schedule in fleet.settings.schedules.items() if is_for_here(schedule)}


def file(workspace: Workspace) -> json_store.Rows[Progress]:
    return json_store.Rows(Progress, workspace.mesh, _FILE, under="schedules", in_workspace=True)


def _stored(workspace: Workspace) -> dict[str, Progress]:
    return file(workspace).read()


def _progress(schedule: Schedule, stored: Progress | None, now: float) -> Progress:
    when = f"{schedule.cron} {schedule.timezone}"
    if not stored or stored.when != when:  # it has existed since the config was saved
        return Progress(when, min(os.path.getmtime(settings.config_path()), now), stored.last if stored else "")
    was_marked_by_a_wrong_clock = stored.handled > now + _WRONG_CLOCK_SECONDS
    return replace(stored, handled=now) if was_marked_by_a_wrong_clock else stored


def fire_due(
    queues: Queues, writer: BusWriter, faults: Faults, snapshot: FleetSnapshot, is_heartbeat_for: Callable[[str], bool]
) -> None:
    with faults.contained("the schedules"):  # their file may be a later release's
        _fire_each(queues, writer, faults, snapshot, is_heartbeat_for)


def _fire_each(
    queues: Queues, writer: BusWriter, faults: Faults, snapshot: FleetSnapshot, is_heartbeat_for: Callable[[str], bool]
) -> None:
    workspace, now = snapshot.fleet.workspace, snapshot.now.epoch
    stored, updated = _stored(workspace), {}
    for name, schedule in _schedules(snapshot.fleet).items():
        updated[name] = progress = _progress(schedule, stored.get(name), now)
        with faults.contained(f"schedule {name}"):
            last = queues.store.find(progress.last)
            _report_failure(name, last, writer)
            if is_heartbeat_for(schedule.to) and (due := next_due(schedule, progress.handled)) <= now:
                updated[name] = replace(progress, handled=now, last=_fire(name, schedule, due, last, queues, writer))
    if updated != stored:
        file(workspace).write(updated)


def _fire(name: str, schedule: Schedule, due: float, last: Message | None, queues: Queues, writer: BusWriter) -> str:
    """Returns the id of the message that is now open."""
    owner = f"schedule {name}"
    firing = MeshMessage(
        f"{owner} {due:.0f}",
        schedule.message,
        to=schedule.to,
        kind=Kind.REQUEST,
        sender=f"schedule:{name}",
        owner=owner,
    )
    earlier = (message for message in (last, *queues.all()) if message and message.owner == owner and message.active)
    if still_open := next((message.id for message in earlier if message.id != firing.id), None):
        reason = f"{still_open} is still open"
        writer.record(bus.event(ScheduleEvent.SKIPPED, name, due=clock.stamp(due), reason=reason))
        return still_open
    return writer.send(firing)


def _report_failure(name: str, last: Message | None, writer: BusWriter) -> None:
    if last and last.status in (MessageStatus.FAILED, MessageStatus.UNCONFIRMED):
        summary = f"Schedule {name}: {last.id} is {last.status}: {last.reason}"
        writer.send(MeshMessage(f"lost {last.id}", summary, about=last.id))


def describe(fleet: Fleet, store: MessageStore) -> list[dict[str, Any]]:
    stored, now, rows = _stored(fleet.workspace), time.time(), []
    for name, schedule in _schedules(fleet).items():
        progress = _progress(schedule, stored.get(name), now)
        last = store.find(progress.last)
        upcoming = clock.stamp(max(next_due(schedule, progress.handled), now))
        rows.append({"name": name, **asdict(schedule), "next": upcoming, "last": last and store.describe(last)})
    return rows
