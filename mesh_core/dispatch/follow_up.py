"""Nobody waits in the dark: dead, blocked and silent receivers, and failures, are reported to the sender."""

from collections.abc import Sequence

from mesh_core.delivery import agent_queue, bundle
from mesh_core.delivery.pane import typist
from mesh_core.delivery.transport import Presence
from mesh_core.dispatch import background_work, failure_notices, orphans
from mesh_core.dispatch.router import Router
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail import events, receivers
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.events import Event
from mesh_core.mail.faults import Faults
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, MeshMessage, hold_events

_SENDER_MAY_SEE_IT_SECONDS = 2.0  # a `send` or `wait` that prints a failure makes the notice needless
_TURN_ENDED_SECONDS = 1.0
_UNKNOWN_SECONDS = 5.0
_SHOWN_LINES = 20


class FollowUp:
    def __init__(self, router: Router, queues: Queues, writer: BusWriter, faults: Faults) -> None:
        self._router, self._queues, self._writer, self._faults = router, queues, writer, faults
        self._first_seen: dict[str, float] = {}  # by what is being timed
        self._timed: set[str] = set()

    def run(self, snapshot: FleetSnapshot) -> None:
        """Call this after a look at the whole fleet."""
        self._timed = set()
        for to in self._queues.receivers():
            with self._faults.contained(f"mail for {to.name}"):
                self._follow(to, snapshot)
        with self._faults.contained("the mail of agents that have left"):
            orphans.forward_unread(self._queues.store, self._writer, snapshot)
        self._writer.record(*_overtaken_questions(self._queues))
        untold = [message for message in self._queues.untold() if self._is_due_a_notice(message, snapshot)]
        failure_notices.tell(untold, self._writer, snapshot)
        for agent in snapshot.agents:
            if agent.state is State.UNKNOWN and snapshot.steady(agent) >= _UNKNOWN_SECONDS:
                self._writer.send(_unknown_screen_notice(agent, snapshot))
        self._first_seen = {key: self._first_seen[key] for key in self._timed}

    def _is_due_a_notice(self, failure: Message, snapshot: FleetSnapshot) -> bool:
        has_no_command = failure.is_bare
        return has_no_command or self._lasted(f"untold {failure.id}", snapshot) >= _SENDER_MAY_SEE_IT_SECONDS

    def _lasted(self, key: str, snapshot: FleetSnapshot) -> float:
        """For how long, awake, this has been asked about in every round."""
        self._timed.add(key)
        return snapshot.now.awake - self._first_seen.setdefault(key, snapshot.now.awake)

    def _follow(self, to: Endpoint, snapshot: FleetSnapshot) -> None:
        mail, presence = self._queues.to(to.instance), self._router.presence(to, snapshot)
        if not mail:
            return
        if presence is Presence.DEAD:
            # A rider ends as its carrier has, so it waits for the next round if that one ends in this.
            self._writer.record(*bundle.endings(self._queues.queue(to.instance), self._queues.store))
            mail = [message for message in self._queues.to(to.instance) if not bundle.is_riding(message)]
            # A reply that it posted before it ended may still wait for its turn.
            unanswered = [message for message in mail if not self._queues.store.has_unadmitted_reply(message.id)]
            orphans.settle(to, unanswered, self._writer, snapshot)
        elif presence is Presence.UNSEEN:
            elsewhere = f"{to.name} is under a tmux server that cannot be seen. To give up on it: agent-mesh cancel"
            reason = str(snapshot.unseen or f"{elsewhere} {mail[0].id}")
            self._writer.record(*(event for message in mail for event in hold_events(message, reason, Hold.NO_FLEET)))
        elif to.is_remote:
            self._report_from_afar([request for request in mail if request.awaits_reply], snapshot)
        elif agent := snapshot.agent(to.instance):
            taken = [message for message in mail if message.status is MessageStatus.DELIVERED]
            self._writer.record(*_stalls(taken, agent, snapshot), *_needless(mail, agent, self._queues))
            self._nudge(agent, mail, snapshot)
            for request in (request for request in taken if request.stopped_by):
                self._report_stopped(request, snapshot)
            if self._has_nothing_to_do(agent):
                for request in taken:
                    self._chase(agent, request, snapshot)

    def _has_nothing_to_do(self, agent: Agent) -> bool:
        if agent.was_stopped:
            return False
        takes_mail = agent.state is State.IDLE or (agent.state is State.DRAFT and bool(agent.channel))
        return takes_mail and not agent_queue.movable(self._queues.queue(agent.instance), agent, self._queues)[0]

    def _report_from_afar(self, requests: Sequence[Message], snapshot: FleetSnapshot) -> None:
        """The remote's dispatcher has followed them up, and its link has brought the result."""
        for request in requests:
            if request.stopped_by:
                self._report_stopped(request, snapshot)
            if request.hold is Hold.UNANSWERED:
                peek = f"To see its screen: agent-mesh peek {request.far_name or request.to}"
                self._tell_unanswered(request, request.reason, peek, snapshot)

    def _tell_sender(self, key: str, request: Message, summary: str, body: str, snapshot: FleetSnapshot) -> None:
        """A plan follows its own requests, and a remote's own side tells a sender there."""
        if not request.owner and not request.origin.link:
            sender = receivers.agent_or_mailbox(request.from_instance, snapshot)
            self._writer.send(MeshMessage(f"{key} {request.id}", summary, body, sender, about=request.id))

    def _tell_unanswered(self, request: Message, reason: str, body: str, snapshot: FleetSnapshot) -> None:
        summary = f"unanswered: {request.id}. {reason}. The request stays open."
        self._tell_sender("unanswered", request, summary, body, snapshot)

    def _report_stopped(self, request: Message, snapshot: FleetSnapshot) -> None:
        if request.stopped_by != request.sender:
            self._tell_sender("stopped", request, f"interrupted: {request.id}. {_why_stopped(request)}", "", snapshot)

    def _nudge(self, agent: Agent, mail: Sequence[Message], snapshot: FleetSnapshot) -> None:
        """A limit's message stays on screen after it ends. A word from us finds out, and risks no real mail."""
        if agent.state is not State.LIMITED or any(message.kind is Kind.NUDGE for message in mail):
            return
        key = f"nudge {agent.instance} {agent.last_handed}"
        if self._lasted(key, snapshot) >= snapshot.fleet.settings.limit_retry_seconds:
            summary = (
                "Your usage limit may have ended. Carry on with any work that it cut short, unless that was withdrawn."
            )
            self._writer.send(MeshMessage(key, summary, to=receivers.of_agent(agent, snapshot), kind=Kind.NUDGE))

    def _chase(self, agent: Agent, request: Message, snapshot: FleetSnapshot) -> None:
        """An idle agent that owes a reply is reminded once, and then reported."""
        if request.unanswered or request.stopped_by or self._waits_for_something(agent, request, snapshot):
            return
        patience = snapshot.fleet.settings.remind_seconds
        if request.remarked:  # it has answered, so only its turn's end is waited for
            patience = min(patience, _TURN_ENDED_SECONDS)
        idle = self._lasted(f"idle {request.id} {request.reminded} {agent.last_handed}", snapshot)
        if min(idle, snapshot.steady(agent)) < patience:
            return
        if not request.reminded:
            self._writer.send(_reminder(agent, request, snapshot))
            self._writer.record(events.reminded(request.id))
        elif request.remarks:  # its plan decides what an answer with no verdict is worth
            self._writer.record(events.completed(request.id, request.remarks[-1]))
        else:
            self._report_unanswered(agent, request, snapshot)

    def _waits_for_something(self, agent: Agent, request: Message, snapshot: FleetSnapshot) -> bool:
        """Whether an idle agent will go on by itself, or has answered already."""
        if background_work.on_the_task(agent, request, snapshot) or self._queues.store.has_unadmitted_reply(request.id):
            return True
        open_children = (child for child in self._queues.store.children(request.id) if child.awaits_reply)
        return any(child.is_question or not child.unanswered for child in open_children)

    def _report_unanswered(self, agent: Agent, request: Message, snapshot: FleetSnapshot) -> None:
        reason = f"{agent.id} went idle without replying, even after a reminder"
        screen = last_lines(snapshot.fleet.tmux, agent.pane.id, _SHOWN_LINES)
        self._tell_unanswered(request, reason, f"The end of its screen:\n\n````\n{screen}\n````", snapshot)
        self._writer.record(events.unanswered(request.id, reason))


def _stalls(taken: Sequence[Message], agent: Agent, snapshot: FleetSnapshot) -> list[Event]:
    """Say on each open request whether its receiver needs a person, or works in the background."""
    if snapshot.steady(agent) < typist.REPAINT_SECONDS:
        return []
    happened = []
    for request in (request for request in taken if not request.unanswered):
        reason, hold = "", Hold.NONE
        if Hold.of(agent.state).is_stalled:
            reason, hold = typist.why_held(agent), Hold.of(agent.state)
        elif agent.was_stopped:
            reason, hold = agent_queue.why_stopped(agent), Hold.STOPPED
        elif request.stopped_by and agent.state is not State.BUSY:
            reason, hold = _why_stopped(request), Hold.STOPPED
        elif agent.state is not State.BUSY and background_work.on_the_task(agent, request, snapshot):
            reason, hold = f"{agent.id}'s turn has ended, and its background work goes on", Hold.BACKGROUND
        happened += hold_events(request, reason, hold)
    return happened


def _why_stopped(request: Message) -> str:
    return (
        f"{request.stopped_by} interrupted {request.to}, and the request stays open. "
        f"Send {request.to} word to go on, or withdraw it: agent-mesh cancel {request.id}"
    )


def _overtaken_questions(queues: Queues) -> list[Event]:
    """Nobody waits for the answer to a question once its request has ended."""
    happened = []
    for question in (message for message in queues.all() if message.is_question and message.awaits_reply):
        is_on_its_way = question.status in QUEUED and question.is_handed_over
        if not is_on_its_way and not question.cancelling and not queues.is_open(question.about):
            happened.append(events.cancelled(question.id, f"{question.about} has ended"))
    return happened


def _needless(mail: Sequence[Message], agent: Agent, queues: Queues) -> list[Event]:
    """Withdraw reminders and nudges that events have overtaken."""

    def is_overtaken(message: Message) -> bool:
        if message.kind is Kind.REMINDER:
            return not queues.is_open(message.about)
        return message.kind is Kind.NUDGE and agent.state in (State.IDLE, State.BUSY)

    spare = (message for message in mail if not message.is_handed_over and is_overtaken(message))
    return [events.cancelled(message.id, "it is no longer needed") for message in spare]


def _reminder(agent: Agent, request: Message, snapshot: FleetSnapshot) -> MeshMessage:
    summary = f"Reminder: {request.sender} is waiting for your reply to {request.id}."
    if request.remarks:
        summary = f"Reminder: say DONE or FAIL for {request.id}, or ask your question with mesh-reply --ask."
    body = (
        f"The request is in {snapshot.fleet.workspace.root}/{request.note}. Answer it with one of:\n\n"
        f"    mesh-reply {request.id} 'DONE: the result'\n"
        f"    mesh-reply {request.id} 'FAIL: why not'\n"
        f"    mesh-reply --ask {request.id} 'your question'"
    )
    to = receivers.of_agent(agent, snapshot)
    return MeshMessage(f"reminder {request.id}", summary, body, to, Kind.REMINDER, about=request.id)


def _unknown_screen_notice(agent: Agent, snapshot: FleetSnapshot) -> MeshMessage:
    return MeshMessage(
        f"unknown screen {snapshot.server} {agent.tool}",
        f"The screen of {agent.id} is unknown, so nothing is typed into it. If {agent.tool} has been updated, "
        f"see why with: agent-mesh explain {agent.id}, and amend [runtimes.{agent.tool}.screen] in the config.",
    )
