"""The dispatcher's loop.

- One dispatcher serves a workspace, and only it delivers.
- A round reads the bus, looks at the fleet, and lets each part take one step. No part waits.
- All that matters is on the bus, on the panes or in files, so a dispatcher may be killed at any moment.
- A part that fails is reported, and the others go on.
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import ParamSpec

from mesh_core.base import processes
from mesh_core.base.errors import NoFleet
from mesh_core.base.workspace import BUS
from mesh_core.delivery.agent import AgentTransport
from mesh_core.delivery.headless.transport import HeadlessTransport
from mesh_core.delivery.link import LinkTransport
from mesh_core.delivery.mailbox import MailboxTransport
from mesh_core.delivery.native.transport import TOLD_PAUSE
from mesh_core.delivery.pane.transport import PaneTransport
from mesh_core.dispatch import autostart, leftovers
from mesh_core.dispatch.autostart import RunMode
from mesh_core.dispatch.calm import Calm, CalmWatch
from mesh_core.dispatch.follow_up import FollowUp
from mesh_core.dispatch.heartbeat import Heartbeat
from mesh_core.dispatch.intake import Intake
from mesh_core.dispatch.links import Links
from mesh_core.dispatch.lock import LOG, DispatcherLock
from mesh_core.dispatch.lookout import Lookout
from mesh_core.dispatch.notifying.watch import NeedsWatch
from mesh_core.dispatch.people_watch import PeopleWatch
from mesh_core.dispatch.reload import Reloader
from mesh_core.dispatch.router import Router, Transports
from mesh_core.dispatch.sandbox_requests import SandboxRequests
from mesh_core.dispatch.status_line import StatusLine
from mesh_core.dispatch.tracked_bus import TrackedBusGuard
from mesh_core.dispatch.turns import Turns
from mesh_core.dispatch.unusable_lines import UnusableLines
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.snapshot import FleetSnapshot, Instant
from mesh_core.fleet.states import BETWEEN_TURNS
from mesh_core.mail import reader, state_times
from mesh_core.mail.endpoint import EndpointKind
from mesh_core.mail.faults import Faults
from mesh_core.mail.queues import Queues
from mesh_core.mail.rollback import RollbackGuard
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import BusWriter
from mesh_core.work import schedules
from mesh_core.work.plans.active_plans import ActivePlans
from mesh_core.work.silence import SilenceBreaker
from mesh_core.work.teams.assign import assigner_for
from mesh_core.work.teams.layout_watch import LayoutWatch

_WATCH_SECONDS = 1.0  # between looks at the whole fleet while anything is open; with nothing, a heartbeat
_RESTING_SECONDS = 20.0  # between such looks while the fleet is `Calm.RESTING`
_THREAD_SWITCH_SECONDS = 0.0005  # a round would otherwise wait 5 ms at each system call, while a thread computes
_FAULT_PAUSE = 0.25
_ONCE_SECONDS = 30.0

P = ParamSpec("P")


class Dispatcher:
    def __init__(self, fleet: Fleet, mode: RunMode) -> None:
        self.mode, self.workspace = mode, fleet.workspace
        self.snapshot = FleetSnapshot(fleet, Instant.now())
        self.lock = DispatcherLock(self.workspace)
        store = MessageStore(self.workspace)
        self.queues = queues = Queues(store)
        self.writer = writer = BusWriter(queues)
        self.faults = faults = Faults(writer, self.lock.log, self.workspace.run.path(LOG))

        panes = PaneTransport(store)
        self.agents = AgentTransport(panes, queues)
        transports: Transports = {
            EndpointKind.AGENT: self.agents,
            EndpointKind.HEADLESS: HeadlessTransport(queues),
            EndpointKind.MAILBOX: MailboxTransport(store),
            EndpointKind.REMOTE: LinkTransport(queues),
        }
        self.router = Router(transports, queues, writer, faults, self.lock.is_held)

        self.reloader = Reloader(writer)
        self.tracked_bus = TrackedBusGuard(self.workspace)
        self.lookout = Lookout()
        self.heartbeat = Heartbeat()
        self.calm_watch, self.calm = CalmWatch(queues), Calm.NONE
        self.rollback = RollbackGuard(store, writer)
        self.intake = Intake(self.router, self.heartbeat, queues, writer, faults)
        self.turns = Turns(panes, queues, writer, faults)
        self.people = PeopleWatch(queues)
        self.links = Links(queues)
        self.sandbox_requests = SandboxRequests()
        self.plans = ActivePlans(assigner_for, queues, writer, faults)
        self.follow_up = FollowUp(self.router, queues, writer, faults)
        self.unusable_lines = UnusableLines(queues, writer, self.lock.log)
        self.silence = SilenceBreaker(queues, writer)
        self.team_windows = LayoutWatch(faults)
        self.status_line = StatusLine(queues)
        self.needs = NeedsWatch(queues, writer)

        self.started = time.monotonic()
        self.surveyed = -float("inf")  # the last look at the whole fleet
        self.faulted = False  # a whole part failed in the last round

    def run(self) -> bool:
        """False if another dispatcher has the lock."""
        if self.mode is RunMode.DETACHED:
            autostart.announce_loaded(self.snapshot.fleet)
        if not self.lock.take():
            return False
        sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
        if self.mode is RunMode.SUPERVISED:
            self._contained(autostart.remember_loop, self.snapshot.fleet)
        while os.path.isdir(self.workspace.root) and self.lock.take():
            self.tracked_bus.check()
            self.faulted = False
            self._contained(self._round)
            if not self._is_done():
                self._sleep(self._pause())
            elif self._is_still_done_after_leaving():
                break
        self.lock.leave()
        self.tracked_bus.close()
        if self.snapshot.view and self.mode in (RunMode.DETACHED, RunMode.ONCE):
            autostart.start_supervised(self.snapshot.fleet, processes.server_pid(self.snapshot.server))
        return True

    def _round(self) -> None:
        fleet = self.reloader.with_current_config(self.snapshot.fleet)
        before = replace(self.snapshot.later(Instant.now()), fleet=fleet)
        is_beat = self.heartbeat.advance(before)
        # Signals and messages are taken before the look, so that none is judged against a fleet older than itself.
        self._contained(self.turns.collect, before)
        self.queues.refresh()
        self.rollback.check()
        if posted := self.intake.choose(before):  # a sender may have saved the config since the round began
            before = replace(before, fleet=self.reloader.with_current_config(before.fleet))
        has_beat_for_a_look = is_beat and self.calm is not Calm.RESTING
        is_survey = has_beat_for_a_look or bool(posted) or before.now.awake >= self._survey_at()
        self.calm = Calm.NONE  # until the round has come to its end
        self.snapshot = snapshot = self._look(before, is_survey)
        if snapshot.view and not before.view and self.intake.has_held_mail():
            posted = {}  # they would overtake it. The next round chooses again

        do = self._part
        do(_disown_waiters, snapshot)
        if is_survey:
            do(self.people.observe, snapshot)
        do(self.intake.admit, posted, snapshot)
        do(self.links.wake_concerned)
        do(self.turns.settle, snapshot)
        do(self.router.deliver, snapshot)
        do(self.sandbox_requests.serve, snapshot)
        do(self.plans.advance, snapshot, is_survey)
        if is_survey:
            do(self.follow_up.run, snapshot)
            do(self.unusable_lines.report_skipped)
            do(self.silence.observe, snapshot)
            do(self.team_windows.keep_arranged, snapshot)
        if is_beat:
            do(state_times.note, snapshot, self.started)
            do(leftovers.clear, self.queues.store, snapshot)
            do(schedules.fire_due, self.queues, self.writer, self.faults, snapshot, self._has_its_beat)
            do(self.silence.prompt, snapshot, self._has_its_beat)
            do(self.unusable_lines.end_last_line, at_once=self.mode is RunMode.ONCE)
        do(self.links.wake_concerned)
        with self.faults.contained("the links to remotes"):
            self.links.keep_dialled(snapshot)
        if not self._is_mid_delivery():
            do(self.status_line.update, snapshot)
        if is_survey or not snapshot.view:
            with self.faults.contained("notifications"):
                self.needs.run(snapshot)
        do(self.rollback.note)
        if not (self.faulted or self.router.has_work_in_hand):
            self.calm = self.calm_watch.judge(snapshot, self.surveyed)
        if is_beat and self.reloader.was_upgraded() and self._may_restart():
            os.execv(sys.executable, sys.orig_argv)

    def _part(self, part: Callable[P, object], *arguments: P.args, **named: P.kwargs) -> None:
        """Any write may find that the bus has been replaced, so that is checked before each part."""
        if self._contained(self.rollback.check):
            self._contained(part, *arguments, **named)

    def _contained(self, part: Callable[P, object], *arguments: P.args, **named: P.kwargs) -> bool:
        try:
            part(*arguments, **named)
        except Exception as error:
            self.faulted = True
            self.faults.report("mail", error)
            return False
        return True

    def _look(self, before: FleetSnapshot, is_survey: bool) -> FleetSnapshot:
        with_news = self.agents.with_news(before)
        if is_survey:
            snapshot = self.lookout.look(before)
            self.surveyed = snapshot.now.awake
            return snapshot
        looks = (*self.router.due.items(), *self.turns.due.items())
        due = {instance for instance, at in looks if at <= before.now.awake and before.agent(instance)}
        due |= with_news
        return self.lookout.look(before, due) if due else before

    def _has_its_beat(self, address: str) -> bool:
        return self.heartbeat.falls_for(address, self.snapshot)

    def _survey_at(self) -> float:
        snapshot = self.snapshot
        is_fleet_in_doubt = not snapshot.view or not processes.server_is_alive(snapshot.server)
        is_mail_open = (self.queues.all() or self.queues.untold()) and self.calm is not Calm.WORKING
        if is_fleet_in_doubt or is_mail_open or self.plans.is_watching or self.silence.is_on(snapshot):
            return min(self.surveyed + _WATCH_SECONDS, self.plans.look_at(), self.needs.look_at)
        if self.calm is Calm.WORKING:
            return min(self.surveyed + TOLD_PAUSE, self.needs.look_at)
        if self.calm is Calm.RESTING:
            longest = max(_RESTING_SECONDS, snapshot.fleet.settings.heartbeat_seconds)
            return min(self.surveyed + longest, self.needs.look_at)
        return min(self.heartbeat.next_at(), self.needs.look_at)

    def _is_mid_delivery(self) -> bool:
        return any(at <= time.monotonic() for at in self.router.due.values())

    def _may_restart(self) -> bool:
        return not (self._is_mid_delivery() or self.sandbox_requests.running or self.tracked_bus.is_asking)

    def _is_moving(self) -> bool:
        """Whether any message is still on its way to being delivered or held, or to being reported as lost."""
        if any(not self.queues.queue(instance)[0].hold for instance in self.router.due):
            return True
        has_mail_to_settle = self.intake.has_mail(self.snapshot) or self.queues.untold()
        return bool(has_mail_to_settle or self.sandbox_requests.running or self.plans.is_moving())

    def _is_done(self) -> bool:
        if self.mode is RunMode.FOREGROUND:
            return False
        if self.mode is RunMode.ONCE:
            return self.faulted or not self._is_moving() or time.monotonic() - self.started > _ONCE_SECONDS
        if self.mode is RunMode.SUPERVISED and not isinstance(self.snapshot.unseen, NoFleet):
            return False
        if self.snapshot.view or self.faulted:
            return True  # the tmux server's loop takes over, or else the next command tries again
        is_following = self.router.has_work_in_hand or self.links.is_in_use
        return not (self._is_moving() or is_following or self.needs.has_work_left(self.snapshot))

    def _is_still_done_after_leaving(self) -> bool:
        """A command that has just stored work may have found this dispatcher listening, and so started no other."""
        self.lock.leave()
        if os.path.isdir(self.workspace.root):
            self._contained(self.queues.refresh)
        return self._is_done()

    def _pause(self) -> float:
        if self.faulted:
            return _FAULT_PAUSE
        if self.intake.has_mail(self.snapshot):
            return 0.0
        now = time.monotonic()
        looks = (*self.router.due.values(), *self.turns.due.values())
        return min(now + self._longest_pause(), self.heartbeat.next_at(), self._survey_at(), *looks) - now

    def _longest_pause(self) -> float:
        """Nothing tells of the end of a sandbox's command, of a link's process, or of a bridge."""
        if self.sandbox_requests.running:
            return 0.02
        has_nothing_to_poll = self.calm is Calm.RESTING and not self.snapshot.fleet.settings.remotes
        return _RESTING_SECONDS if has_nothing_to_poll else _WATCH_SECONDS

    def _sleep(self, seconds: float) -> None:
        """Returns early when woken, or when the bus has changed, since bare lines wake nobody."""
        while seconds > _WATCH_SECONDS:
            if self.lock.sleep(_WATCH_SECONDS) or self._has_unread_lines():
                return
            seconds -= _WATCH_SECONDS
        self.lock.sleep(seconds)

    def _has_unread_lines(self) -> bool:
        try:
            return os.path.getsize(self.workspace.mesh.path(BUS)) != self.queues.store.index.offset
        except OSError:
            return True


def _disown_waiters(snapshot: FleetSnapshot) -> None:
    moved_on = (agent for agent in snapshot.fresh_agents if agent.state in BETWEEN_TURNS or agent.background_on_screen)
    reader.disown_waiters(snapshot.fleet.workspace, [agent.instance for agent in moved_on])
