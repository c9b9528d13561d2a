"""The dispatcher's loop.

- One dispatcher serves a workspace, and only it types.
- A round reads the bus, looks at the fleet, and lets each part take one step. No part waits.
- All that matters is on the bus, on the panes or in files, so a dispatcher may be killed at any moment.
- A part that fails is logged, and the others go on. The operator is told of a fault that nobody foresaw.
"""

import contextlib
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator

from mesh_core.base import bus, processes
from mesh_core.base.errors import MeshError, NoFleet, Unreachable
from mesh_core.base.workspace import BUS
from mesh_core.delivery.headless import transport as headless
from mesh_core.delivery.pane.transport import Courier
from mesh_core.dispatch import autostart, status_line
from mesh_core.dispatch.autostart import Mode
from mesh_core.dispatch.follow_up import FollowUp
from mesh_core.dispatch.heartbeat import Heartbeat
from mesh_core.dispatch.lock import LOG, DispatcherLock
from mesh_core.dispatch.reload import Reloader
from mesh_core.dispatch.sandbox_requests import SandboxRequests
from mesh_core.dispatch.turns import Turns
from mesh_core.fleet import registry
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.states import BETWEEN_TURNS
from mesh_core.mail import admission, reader, state_times
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.rollback import RollbackGuard
from mesh_core.mail.store import MessageStore
from mesh_core.work import schedules
from mesh_core.work.plans.active_plans import ActivePlans
from mesh_core.work.silence import SilenceBreaker
from mesh_core.work.teams.assign import assigner_for
from mesh_core.work.teams.layout_watch import LayoutWatch

_WATCH_SECONDS = 1.0  # between looks at the whole fleet while anything is open; with nothing, a heartbeat
_ADMITTED_A_ROUND = 50
_ONCE_SECONDS = 30.0


class Dispatcher:
    def __init__(self, fleet: Fleet, mode: Mode) -> None:
        store = MessageStore(fleet.workspace)
        self.desk, self.mode = Desk(fleet, store, Queues(store)), mode
        self.lock = DispatcherLock(fleet.workspace)
        self.heartbeat, self.reloader, self.sandbox_requests = Heartbeat(), Reloader(), SandboxRequests()
        self.courier, self.follow_up, self.silence = Courier(self.lock.is_held), FollowUp(), SilenceBreaker()
        self.turns = Turns(self.courier.rest)
        self.rollback = RollbackGuard()
        self.plans, self.layout_watch = ActivePlans(assigner_for), LayoutWatch()
        self.started = time.monotonic()
        self.surveyed = self.started - 3600  # the last look at the whole fleet
        self.status: tuple[str, str] | None = None  # the server, and what its status line shows
        self.skipped = 0  # the last unusable bus line that was reported
        self.unended = 0  # the bus's size, when it last ended in an unfinished line
        self.faulted = False

    def run(self) -> bool:
        """False if another dispatcher has the seat."""
        workspace = self.desk.fleet.workspace
        if not self.lock.take():
            return False
        if self.mode is Mode.SUPERVISED:
            with self._contained():
                autostart.remember_loop(self.desk.fleet)
        while os.path.isdir(workspace.root) and self.lock.take():
            self.reloader.check_bus_is_untracked(workspace)
            self.faulted = False
            with self._contained():
                self._round()
            if self._is_done():
                break
            self.lock.sleep(self._pause())
        self.lock.leave()
        if self.desk.view and self.mode in (Mode.DETACHED, Mode.ONCE):
            autostart.start_supervised(self.desk.fleet, processes.server_pid(self.desk.view.server))
        return True

    @contextlib.contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.faulted = True
            if isinstance(error, MeshError | OSError):
                self.lock.log(str(error))
                return
            self.lock.log(trace := traceback.format_exc())
            with contextlib.suppress(Exception):  # the fault may be on this path too
                log = self.desk.fleet.workspace.run.path(LOG)
                self.desk.send(trace, f"The dispatcher has a fault, which may hold mail up: {error!r:.200}. See {log}")

    def _round(self) -> None:
        desk = self.desk
        self.reloader.reload_config(desk)
        beat = self.heartbeat.advance(desk)
        with self._contained():
            self.turns.collect(desk)
        desk.queues.refresh()
        self.rollback.check(desk)
        # Chosen before the look, so that no message is judged against a fleet older than itself.
        posted = self._posted()
        whole = beat or bool(posted) or time.monotonic() >= self._survey_at()
        self._look(whole)
        parts: list[Callable[[Desk], object]] = [
            _disown_waiters,
            lambda _: self._admit(posted),
            self.turns.attend,
            self.courier.deliver,
            self.sandbox_requests.serve,
        ]
        parts += [headless.attend, lambda _: self.plans.attend(desk, whole)]
        if whole:
            parts += [self.follow_up.run, self._report_skipped, self.silence.observe, self.layout_watch.attend]
        if beat:
            parts += [self._on_beat, lambda _: self._end_last_line()]
        for part in (*parts, self._show_status, self.rollback.note):
            with self._contained():
                self.rollback.check(desk)
                part(desk)
        if beat and self.reloader.was_upgraded() and not self.sandbox_requests.running and not self._is_typing():
            os.execv(sys.executable, sys.orig_argv)

    def _posted(self) -> list[Message]:
        """Bare lines wake nobody, and wait for their receiver's beat if it has one of its own."""
        desk = self.desk

        def is_due(message: Message) -> bool:
            if message.hold:
                return bool(desk.view)
            own_beat = message.is_bare and desk.settings_of(message.to).heartbeat_seconds
            return not own_beat or self.heartbeat.falls_for(desk, message.to)

        return [message for message in desk.queues.unadmitted() if is_due(message)][:_ADMITTED_A_ROUND]

    def _survey_at(self) -> float:
        desk = self.desk
        gone = desk.view and not processes.server_is_alive(desk.view.server)
        watchful = gone or desk.queues.all() or self.silence.is_on(desk) or not desk.view
        usual = self.surveyed + _WATCH_SECONDS if watchful or self.plans.is_watching else self.heartbeat.next_at()
        return min(usual, self.plans.look_at())

    def _look(self, whole: bool) -> None:
        desk, now = self.desk, time.monotonic()
        due = {instance for instance, at in (*self.courier.due(desk).items(), *self.turns.due.items()) if at <= now}
        before, desk.fresh = desk.view, set()
        if not whole and not due:
            return
        try:
            desk.view, desk.unseen = discover(desk.fleet, before, None if whole else due), None
        except Unreachable as error:
            desk.view, desk.unseen = None, error
        now = time.monotonic()
        self.surveyed = now if whole else self.surveyed
        if not before or not desk.view or before.records != desk.view.records:
            desk.records = registry.load(desk.fleet.workspace)
        agents = desk.view.agents if desk.view else ()
        desk.fresh = {agent.instance for agent in agents if whole or agent.instance in due}
        kept = {each.instance: desk.since.get(each.instance, (None, now)) for each in agents}
        desk.since = {
            each.instance: (
                each.state,
                kept[each.instance][1] if kept[each.instance][0] is each.state else now,
            )
            for each in agents
        }
        resting = {each.instance for each in agents if each.instance in desk.fresh and each.state in BETWEEN_TURNS}
        desk.rested = {
            instance: time.time() if instance in resting else desk.rested.get(instance, 0.0) for instance in desk.since
        }

    def _admit(self, posted: list[Message]) -> None:
        for message in posted:
            try:
                events = admission.admit(message, self.desk)
            except Unreachable as error:
                events = self.desk.hold(message, str(self.desk.unseen or error), Hold.NO_FLEET)
            self.desk.record(*events)

    def _on_beat(self, desk: Desk) -> None:
        state_times.note(desk, self.started)
        schedules.fire_due(desk, lambda address: self.heartbeat.falls_for(desk, address))
        self.silence.prompt(desk, lambda address: self.heartbeat.falls_for(desk, address))

    def _report_skipped(self, desk: Desk) -> None:
        if skipped := desk.store.skipped(self.skipped):
            lines = "; ".join(f"line {number}: {why}" for number, why in skipped)
            self.lock.log(f"skipped on the bus: {lines}")
            for number, why in skipped:
                desk.send(f"skipped {number} {why}", f"Skipped line {number} of memory/mesh/{BUS}: {why}.")
            self.skipped = skipped[-1][0]

    def _end_last_line(self) -> None:
        """A bare line may lack its newline. Once it has stood for a beat, its writer has finished."""
        workspace = self.desk.fleet.workspace
        size = os.path.getsize(workspace.mesh.path(BUS))
        if size > self.desk.store.index.offset and (size == self.unended or self.mode is Mode.ONCE):
            bus.append(workspace)
            self.desk.queues.refresh()
        self.unended = size

    def _show_status(self, desk: Desk) -> None:
        if desk.view and not self._is_typing() and (now := (desk.view.server, status_line.text(desk))) != self.status:
            status_line.show(desk, now[1])
            self.status = now

    def _is_typing(self) -> bool:
        return any(at <= time.monotonic() for at in self.courier.due(self.desk).values())

    def _is_moving(self) -> bool:
        """Whether any message is still on its way to being delivered or held, or to being reported as lost."""
        desk = self.desk
        heads = (desk.queues.queue(instance)[0] for instance in self.courier.due(desk))
        others = self._posted() or desk.queues.untold() or self.sandbox_requests.running or self.plans.is_moving(desk)
        return bool(others) or any(not head.hold for head in heads)

    def _is_done(self) -> bool:
        desk = self.desk
        if self.mode is Mode.ONCE:
            return self.faulted or not self._is_moving() or time.monotonic() - self.started > _ONCE_SECONDS
        if self.mode is Mode.FOREGROUND or (self.mode is Mode.SUPERVISED and not isinstance(desk.unseen, NoFleet)):
            return False
        if desk.view or self.faulted:
            return True  # the tmux server's loop takes over, or else the next command tries again
        return not (self._is_moving() or headless.has_work(desk))

    def _pause(self) -> float:
        if self.faulted:
            return _WATCH_SECONDS / 4
        if self._posted():
            return 0.0
        now = time.monotonic()
        polled = now + (0.02 if self.sandbox_requests.running else _WATCH_SECONDS)
        looks = (*self.courier.due(self.desk).values(), *self.turns.due.values())
        return min(polled, self.heartbeat.next_at(), self._survey_at(), *looks) - now


def _disown_waiters(desk: Desk) -> None:
    looked_at = (agent for agent in desk.view.agents if agent.instance in desk.fresh) if desk.view else ()
    elsewhere = [agent.instance for agent in looked_at if agent.state in BETWEEN_TURNS or agent.background_on_screen]
    reader.disown_waiters(desk.fleet.workspace, elsewhere)
