"""The dispatcher's part for notifications: which causes there are, and when each is to be told."""

import math
from collections.abc import Sequence
from functools import partial

from mesh_core.dispatch.notifying import notifiers
from mesh_core.dispatch.notifying.causes import Cause, Causes
from mesh_core.dispatch.notifying.dialogs import DialogWatch
from mesh_core.dispatch.notifying.notifiers import Notification
from mesh_core.dispatch.notifying.sending import Sending
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.message import Kind
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter
from mesh_core.work import needs, remote_needs
from mesh_core.work.needs import Need
from mesh_core.work.plans import journal, recent

QUIET_SECONDS = 30.0  # after a person's last key in the pane that they are looking at
_NEWS_SECONDS = 3600.0  # a plan that ended, or mail that came, longer ago than this is no news
_NEWEST_MAIL = 50
_LEAST_PAUSE = 0.5  # in a burst of mail, there are far more surveys than that
_NUDGE_SECONDS = 300.0  # a runtime may retry for this long before it meets its limit again
_MOST_AT_ONCE = 5  # any more share one notification


class NeedsWatch:
    def __init__(self, queues: Queues, writer: BusWriter) -> None:
        self._queues, self._workspace = queues, queues.store.workspace
        self._causes = Causes(self._workspace)
        self._sending = Sending(self._workspace, self._causes, writer)
        self._plans, self._dialogs = recent.PlanReader(self._workspace), DialogWatch()
        self._not_before = 0.0
        self.look_at = math.inf  # when the next one is due, on the clock that stops while the machine sleeps

    def has_work_left(self, snapshot: FleetSnapshot) -> bool:
        """For a dispatcher with no fleet, which would otherwise end."""
        return self._sending.is_busy or (self.look_at < math.inf and notifiers.has_any(snapshot.fleet))

    def run(self, snapshot: FleetSnapshot) -> None:
        """Call this after a look at the whole fleet."""
        now, chosen = snapshot.now, snapshot.fleet.settings.notify
        if now.awake < self._not_before:
            self.look_at = self._not_before
            return
        self.look_at, self._not_before = math.inf, now.awake + _LEAST_PAUSE
        wanted = {need.key: need for need in self._find(snapshot) if need.occasion in chosen.on}
        self._causes.forget([needs.key_of(instance, Hold.BLOCKED) for instance in self._dialogs.moved_on(snapshot)])
        self._causes.keep_up(list(wanted.values()), now.epoch, partial(self._may_last, snapshot))
        untold = (need for need in wanted.values() if not self._causes[need].is_told)
        seconds_left = {need: self._due_at(need, snapshot) - now.epoch for need in untold}
        if due := [need for need, seconds in seconds_left.items() if seconds <= 0]:
            self._sending.send(snapshot.fleet, self._notifications(due))
            self._causes.mark_told(due)
        self.look_at = now.awake + min((seconds for seconds in seconds_left.values() if seconds > 0), default=math.inf)
        self._sending.collect()

    def _find(self, snapshot: FleetSnapshot) -> list[Need]:
        queues, store, oldest = self._queues, self._queues.store, snapshot.now.epoch - _NEWS_SECONDS
        found = []
        for agent in snapshot.agents:
            seen = needs.Seen(agent.id, agent.instance, agent.state, agent.reason, agent.window_number)
            found += needs.of_agent(seen, queues.to(agent.instance))
        found += [*remote_needs.of_mail(self._workspace, queues.all()), *needs.of_questions(queues.all())]
        unread = store.newest_unread(_NEWEST_MAIL)
        news = [*needs.of_questions(unread), *needs.of_faults(unread, store)]
        names = [*journal.active(self._workspace), *recent.latest(self._workspace, _NEWS_SECONDS)]
        plans, problems = self._plans.read(names)
        for plan in plans.values():
            found += [*needs.of_plan(plan, store), *needs.of_limited_runs(plan)]
            news += needs.of_the_end(plan)
        found += [needs.of_unreadable_plan(*problem) for problem in problems.items()]
        return found + [need for need in news if need.since > oldest]

    def _may_last(self, snapshot: FleetSnapshot, key: str, cause: Cause) -> bool:
        """A repaint, a silent server, or the turn that tries a limit again, is no proof that a cause has passed."""
        if not cause.can_return or not cause.instance:
            return False
        if not (agent := snapshot.agent(cause.instance)):
            return snapshot.living(cause.instance) is not None
        if key == needs.key_of(agent.instance, Hold.LIMITED) and snapshot.steady(agent) < _NUDGE_SECONDS:
            prompts = (self._queues.store.find(agent.last_message), *self._queues.queue(agent.instance)[:1])
            if any(prompt and prompt.kind is Kind.NUDGE for prompt in prompts):
                return True
        return agent.state is State.UNKNOWN

    def _due_at(self, need: Need, snapshot: FleetSnapshot) -> float:
        delay = 0.0 if need.has_ended else snapshot.fleet.settings.notify.delay_seconds
        if need.key == needs.key_of(need.instance, Hold.STOPPED):  # most often by the person, who is still at hand
            delay = max(delay, QUIET_SECONDS)
        due = self._causes[need].since + delay
        if not (agent := snapshot.agent(need.instance)):
            return due
        is_only_being_read = need.is_in_pane and agent.pane.flag("pane_in_mode") and not need.message
        return math.inf if is_only_being_read else max(due, agent.pane.keyed_at + QUIET_SECONDS)

    def _notifications(self, due: Sequence[Need]) -> dict[str, Notification]:
        """By a key that no later cause has."""
        root = self._workspace.root
        keyed = {f"{need.key} {self._causes[need].since}": need for need in due}
        alone = list(keyed) if len(due) <= _MOST_AT_ONCE else list(keyed)[: _MOST_AT_ONCE - 1]
        notifications = {key: _notification(keyed[key], root) for key in alone}
        if rest := [key for key in keyed if key not in alone]:
            text = f"{len(rest)} more things need you"
            event = str(keyed[rest[0]].occasion)
            notifications[rest[0]] = Notification(event, root, "", text, text, "See them in the HUD.")
        return notifications


def _notification(need: Need, root: str) -> Notification:
    """A need in a pane has nothing to quote, and its detail would repeat the window that its fix names."""
    detail = need.headline if need.is_in_pane else need.quoting
    return Notification(str(need.occasion), root, need.agent, need.headline, detail, need.fix)
