"""Nobody waits in the dark: dead, blocked and silent receivers, and failures, are reported to the sender."""

import time

from mesh_core.base import bus
from mesh_core.delivery.pane import typist
from mesh_core.dispatch import background_work
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.states import State
from mesh_core.mail import notes
from mesh_core.mail.desk import Desk, Event
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus

_SENDER_MAY_SEE_IT_SECONDS = 2.0  # a `send` or `wait` that prints a failure makes the notice needless
_TURN_ENDED_SECONDS = 1.0
_UNKNOWN_SECONDS = 5.0
_SHOWN_LINES = 20


class FollowUp:
    def __init__(self) -> None:
        self._first_seen: dict[str, float] = {}  # by what is being timed
        self._timed: set[str] = set()

    def _lasted(self, key: str) -> float:
        """For how long, awake, this has been asked about in every round."""
        self._timed.add(key)
        return time.monotonic() - self._first_seen.setdefault(key, time.monotonic())

    def run(self, desk: Desk) -> None:
        """Call this after a look at the whole fleet."""
        self._timed = set()
        for instance in desk.queues.receivers():
            if instance != OPERATOR and not Endpoint.stored("", instance).is_headless:
                self._attend(desk, instance)
        desk.record(*_overtaken_questions(desk))
        for message in desk.queues.untold():
            has_no_command = message.is_bare
            if has_no_command or self._lasted(f"untold {message.id}") >= _SENDER_MAY_SEE_IT_SECONDS:
                _report_failure(desk, message)
        for agent in desk.view.agents if desk.view else ():
            if agent.state is State.UNKNOWN and desk.steady(agent) >= _UNKNOWN_SECONDS:
                _report_unknown_screen(desk, agent)
        self._first_seen = {key: self._first_seen[key] for key in self._timed}

    def _attend(self, desk: Desk, instance: str) -> None:
        mail = desk.queues.to(instance)
        agent = desk.view.instance(instance) if desk.view else None
        if not mail:
            return
        if desk.is_dead(instance, mail[0].server):
            _orphan(desk, mail, agent)
        elif not agent:
            elsewhere = f"{mail[0].to} is under a tmux server that cannot be seen. To give up on it: agent-mesh cancel"
            reason = str(desk.unseen or f"{elsewhere} {mail[0].id}")
            desk.record(*(event for each in mail for event in desk.hold(each, reason, Hold.NO_FLEET)))
        else:
            taken = [each for each in mail if each.status is MessageStatus.DELIVERED]
            desk.record(*_stalls(desk, taken, agent), *_needless(desk, mail, agent))
            self._nudge(desk, agent, mail)
            if taken and _sits_idle(desk, agent):
                self._chase(desk, agent, taken)

    def _nudge(self, desk: Desk, agent: Agent, mail: list[Message]) -> None:
        """A limit's message stays on screen after it ends. A word from us finds out, and risks no real mail."""
        if agent.state is not State.LIMITED or any(each.kind is Kind.NUDGE for each in mail):
            return
        key = f"nudge {agent.instance} {agent.pane.option('pasted')}"
        if self._lasted(key) >= desk.fleet.settings.limit_retry_seconds:
            summary = "Your usage limit may have ended. Carry on with any work that it cut short."
            desk.send(key, summary, kind=Kind.NUDGE, **desk.address(agent))

    def _chase(self, desk: Desk, agent: Agent, owed: list[Message]) -> None:
        for message in (each for each in owed if _is_silent_about(desk, agent, each)):
            patience = desk.fleet.settings.remind_seconds
            if message.remarked:  # it has answered, so only its turn's end is waited for
                patience = min(patience, _TURN_ENDED_SECONDS)
            idle = self._lasted(f"idle {message.id} {message.reminded} {agent.pane.option('pasted')}")
            if min(idle, desk.steady(agent)) < patience:
                continue
            if not message.reminded:
                _remind(desk, agent, message)
            elif message.remarks:  # its plan decides what an answer with no verdict is worth
                desk.record(bus.event("completed", message.id, reply=message.remarks[-1]))
            else:
                _report_unanswered(desk, agent, message)


def _is_silent_about(desk: Desk, agent: Agent, request: Message) -> bool:
    """Whether an idle agent waits for nothing that would let it answer."""
    if request.unanswered or background_work.on_the_task(desk, agent, request):
        return False
    if any(each.reply_to == request.id for each in desk.queues.unadmitted()):
        return False
    children = (each for each in desk.queues.all() if each.parent == request.id and each.awaits_reply)
    return not any(child.is_question or not child.unanswered for child in children)


def _remind(desk: Desk, agent: Agent, request: Message) -> None:
    summary = f"Reminder: {request.sender} is waiting for your reply to {request.id}."
    if request.remarks:
        summary = f"Reminder: say DONE or FAIL for {request.id}, or ask your question with mesh-reply --ask."
    body = (
        f"The request is in {desk.fleet.workspace.root}/{request.note}. Answer it with one of:\n\n"
        f"    mesh-reply {request.id} 'DONE: the result'\n"
        f"    mesh-reply {request.id} 'FAIL: why not'\n"
        f"    mesh-reply --ask {request.id} 'your question'"
    )
    desk.send(f"reminder {request.id}", summary, body, kind=Kind.REMINDER, about=request.id, **desk.address(agent))
    desk.record(bus.event("reminded", request.id))


def _report_unanswered(desk: Desk, agent: Agent, request: Message) -> None:
    reason = f"{agent.id} went idle without replying, even after a reminder"
    if not request.owner:
        screen = last_lines(desk.fleet.tmux, agent.pane.id, _SHOWN_LINES)
        summary = f"unanswered: {request.id}. {reason}. The request stays open."
        desk.tell_sender("unanswered", request, summary, f"The end of its screen:\n\n````\n{screen}\n````")
    desk.record(bus.event("unanswered", request.id, reason=reason))


def _sits_idle(desk: Desk, agent: Agent) -> bool:
    return agent.state is State.IDLE and not desk.queues.queue(agent.instance)


def _stalls(desk: Desk, taken: list[Message], agent: Agent) -> list[Event]:
    """Say on each open request whether its receiver needs a person, or works in the background."""
    if desk.steady(agent) < typist.REPAINT_SECONDS:
        return []
    events = []
    for request in (each for each in taken if not each.unanswered):
        reason, hold = "", ""
        if Hold.of(agent.state).is_stalled:
            reason, hold = typist.why_held(agent), agent.state
        elif agent.state is not State.BUSY and background_work.on_the_task(desk, agent, request):
            reason, hold = f"{agent.id}'s turn has ended, and its background work goes on", Hold.BACKGROUND
        events += desk.hold(request, reason, hold)
    return events


def _overtaken_questions(desk: Desk) -> list[Event]:
    """Nobody waits for the answer to a question once its request has ended."""
    questions = (each for each in desk.queues.all() if each.is_question and each.accepted and each.awaits_reply)
    spare = (each for each in questions if not desk.queues.get(each.about) and not _is_being_typed(each))
    return [bus.event("cancelled", each.id, reason=f"{each.about} has ended") for each in spare]


def _is_being_typed(message: Message) -> bool:
    return message.status in QUEUED and bool(message.line)


def _needless(desk: Desk, mail: list[Message], agent: Agent) -> list[Event]:
    """Withdraw reminders and nudges that events have overtaken."""

    def overtaken(message: Message) -> bool:
        if message.kind is Kind.REMINDER:
            return not desk.queues.get(message.about)
        return message.kind is Kind.NUDGE and agent.state in (State.IDLE, State.BUSY)

    spare = (each for each in mail if not each.line and overtaken(each))
    return [bus.event("cancelled", each.id, reason="it is no longer needed") for each in spare]


def _orphan(desk: Desk, mail: list[Message], agent: Agent | None) -> None:
    same_server = desk.view and desk.view.server == mail[0].server
    cause = agent.reason if agent else "its pane is gone" if same_server else "its tmux server has ended"
    events = []
    for message in mail:
        reason = f"{message.to} exited ({cause})"
        if message.status is MessageStatus.NOTIFIED and not message.manual:
            events.append(bus.event("unconfirmed", message.id, reason=f"{reason} as this was being submitted"))
        elif message.kind in (Kind.REMINDER, Kind.NUDGE):
            events.append(bus.event("cancelled", message.id, reason=reason))
        elif message.kind is Kind.REPLY or (message.origin.is_mesh and message.about):
            summary = f"For {message.to}, which has exited, from {message.sender}: {message.summary}"
            desk.send(
                f"forward {message.id}",
                summary,
                notes.text(desk.fleet.workspace, message.id),
                about=message.id,
            )
            events += [
                bus.event("failed", message.id, reason=f"{reason}; it went to operator"),
                bus.event("told", message.id),
            ]
        else:
            when = "before it took this" if message.status in QUEUED else "without replying"
            events.append(bus.event("failed", message.id, reason=f"{reason} {when}", orphaned=not message.owner))
    desk.record(*events)


def _report_failure(desk: Desk, message: Message) -> None:
    summary = f"{message.id} to {message.to or 'its receiver'} is {message.status}: {message.reason}"
    advice = f"To send it again: agent-mesh resend {message.id} [--to ID]"
    desk.tell_sender("lost", message, summary, f"It said: {message.summary}\n\n{advice}")
    desk.record(bus.event("told", message.id))


def _report_unknown_screen(desk: Desk, agent: Agent) -> None:
    desk.send(
        f"unknown screen {desk.view and desk.view.server} {agent.tool}",
        f"The screen of {agent.id} is unknown, so nothing is typed into it. If {agent.tool} has been updated, "
        f"see why with: agent-mesh explain {agent.id}, and amend [runtimes.{agent.tool}.screen] in the config.",
    )
