"""Hands messages over as orders in an agent's channel, and follows each order to its answer.

- The intent is on the bus before the order is placed, and the order's file stays until its ending is on the bus.
- `delivered` is the runtime's own receipt.
- A message goes back to the queue only on proof that the runtime does not have it. With no proof either way, it is
  unconfirmed.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from mesh_core.base.workspace import Workspace
from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.delivery.native import prompt
from mesh_core.delivery.pane import typist
from mesh_core.delivery.transport import Decision
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.channel import NO_RECEIPT_SECONDS, Answer, Channel, Op, Order, Outcome, Stage, order_name
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail import events, expiry
from mesh_core.mail.endpoint import Via
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.writer import hold_events

LONG_PAUSE = 1.0  # a bridge wakes the dispatcher when anything changes
TOLD_PAUSE = 5.0  # for an agent that `is_busy_until_told`
_SHORT_PAUSE = 0.2
_SLOW_SECONDS = 3.0  # after which a sender is told that there is no receipt yet
_NO_BRIDGE_SECONDS = 15.0  # for a plugin that is being reloaded to come back
_REPAINT_SECONDS = 1.0
_LEAST_REPAINT_PAUSE, _MOST_REPAINT_PAUSE = 0.005, 0.05
_STOP_SECONDS = 20.0
_MOST_DECLINED = 5  # then the message is typed


@dataclass(frozen=True)
class ChannelAction:
    """Exactly one of the three is given."""

    instance: str
    place: Order | None = None
    withdraw: str = ""
    forget: str = ""

    @property
    def hands_over(self) -> str:
        return self.place.message if self.place else ""

    @property
    def text(self) -> str:
        return self.place.text if self.place else ""


class NativeTransport:
    """Only timing is kept in memory."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._waiting_since: dict[str, tuple[object, float]] = {}  # by message: what it waits for, and since when
        self._declined: dict[str, int] = {}  # by message
        self._steers: set[str] = set()  # the messages that went to a running turn, whose receipt is not prompt

    def keep_only(self, is_queued: Container[str]) -> None:
        self._waiting_since = {name: since for name, since in self._waiting_since.items() if name in is_queued}
        self._declined = {name: count for name, count in self._declined.items() if name in is_queued}
        self._steers = {name for name in self._steers if name in is_queued}

    def can(self, op: Op, message: Message, agent: Agent) -> bool:
        report = agent.channel
        is_usable = report is not None and not report.stopped and (op is Op.SUBMIT or op in report.can)
        # Only the screen can tell a limit at rest from one that it is still retrying.
        may_be_retrying = agent.state is State.LIMITED and not agent.runtime.channel_reports_state
        return is_usable and not may_be_retrying and self._declined.get(message.id, 0) < _MOST_DECLINED

    def perform(self, action: ChannelAction) -> None:
        channel = Channel.of(self._workspace, action.instance)
        if action.place:
            channel.place(action.place)
        elif action.withdraw:
            channel.withdraw(action.withdraw)
        else:
            channel.forget(action.forget)

    def hand_over(self, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot) -> Decision[ChannelAction]:
        """For the head of a queue, which `why_wait` has nothing against."""
        message, now = queue[0], snapshot.now.awake
        for name in (order_name(message.id, op) for op in (Op.SUBMIT, Op.FIND)):
            if self._channel(agent).stage(name):  # a crash kept it from being forgotten, or the bus was replaced
                return self._after_earlier_order(message, agent, name, now)
        op = Op.STEER if is_at_work(agent) else Op.SUBMIT
        if op is Op.SUBMIT and _screen_lags(agent):
            waited = self._waited(message, "a repaint", now)
            if waited < _REPAINT_SECONDS:
                return Decision(look_again=now + min(max(waited / 2, _LEAST_REPAINT_PAUSE), _MOST_REPAINT_PAUSE))
        text, riding = prompt.compose(queue[:1] if op is Op.STEER else queue, agent, snapshot.fleet)
        order = Order(op, message.id, _conversation(agent), text)
        intent = events.starting(message.id, Via.NATIVE, agent.background)
        self._waiting_since.pop(message.id, None)
        if op is Op.STEER:
            self._steers.add(message.id)
        return Decision([*riding, intent], actions=[ChannelAction(agent.instance, order)], look_again=now + LONG_PAUSE)

    def _after_earlier_order(self, message: Message, agent: Agent, name: str, now: float) -> Decision[ChannelAction]:
        channel = self._channel(agent)
        stage = channel.stage(name)
        if stage is Stage.WITHDRAWN or (stage is Stage.ANSWERED and channel.answer(name).outcome is Outcome.DECLINED):
            return Decision(actions=[ChannelAction(agent.instance, forget=name)], look_again=now)
        return Decision([events.starting(message.id, Via.NATIVE)], look_again=now)

    def follow(self, message: Message, agent: Agent, snapshot: FleetSnapshot) -> Decision[ChannelAction]:
        """For a message whose intent is on the bus."""
        now, name, channel = snapshot.now.awake, order_name(message.id, Op.SUBMIT), self._channel(agent)
        is_overdue = expiry.is_overdue(message, snapshot.now.epoch)
        if (stage := channel.stage(name)) is Stage.PLACED and (is_overdue or not agent.channel):
            return Decision(actions=[ChannelAction(agent.instance, withdraw=name)], look_again=now)
        if not stage:  # a dispatcher ended before it placed the order, or the folder has been cleared
            search = Order(Op.FIND, message.id, _conversation(agent))
            name, stage = search.name, channel.stage(search.name)
            if not stage and agent.channel:
                return Decision(actions=[ChannelAction(agent.instance, search)], look_again=now + LONG_PAUSE)
        if stage not in (Stage.ANSWERED, Stage.WITHDRAWN):
            return Decision(self._without_receipt(message, agent, now), look_again=now + LONG_PAUSE)
        why_withdrawn = "its time was up" if is_overdue else "its plugin ended"
        answer = channel.answer(name) if stage is Stage.ANSWERED else Answer(Outcome.DECLINED, why_withdrawn)
        forget = [ChannelAction(agent.instance, forget=name)]
        pause = _SHORT_PAUSE if answer.outcome is Outcome.DECLINED else 0.0
        return Decision([self._ending(message, agent, answer)], actions=forget, look_again=now + pause)

    def _ending(self, message: Message, agent: Agent, answer: Answer) -> events.Event:
        if answer.outcome is Outcome.DONE:
            return events.delivered(message.id)
        if answer.outcome is Outcome.REFUSED:
            return events.failed(message.id, f"{agent.id} refused it: {answer.reason}")
        if answer.outcome is Outcome.UNKNOWN:
            return events.unconfirmed(message.id, f"nobody can tell whether {agent.id} took it: {answer.reason}")
        self._declined[message.id] = self._declined.get(message.id, 0) + 1
        return events.returned(message.id, f"{agent.id} did not take it: {answer.reason}")

    def _without_receipt(self, message: Message, agent: Agent, now: float) -> list[events.Event]:
        waited = self._waited(message, (agent.state, bool(agent.channel)), now)
        if agent.state in (State.BUSY, State.BLOCKED) and (message.id in self._steers or waited > _SLOW_SECONDS):
            if agent.state is State.BLOCKED:
                return hold_events(message, typist.why_held(agent), Hold.BLOCKED)
            return hold_events(message, f"{agent.id} has it, and reads it after its current step", Hold.BUSY)
        if waited > (NO_RECEIPT_SECONDS if agent.channel else _NO_BRIDGE_SECONDS):
            cause = "gave no receipt for it" if agent.channel else "lost its plugin while taking it"
            return [events.unconfirmed(message.id, f"{agent.id} {cause}")]
        return hold_events(message, f"{agent.id} has not taken it yet", Hold.BUSY) if waited > _SLOW_SECONDS else []

    def has_begun(self, op: Op, message: Message, agent: Agent) -> bool:
        return bool(agent.option("channel") and self._channel(agent).stage(order_name(message.id, op)))

    def control(self, op: Op, message: Message, agent: Agent, snapshot: FleetSnapshot) -> ControlStep:
        """Take an interrupt or a new conversation a step further."""
        name, channel = order_name(message.id, op), self._channel(agent)
        stage, forget = channel.stage(name), [ChannelAction(agent.instance, forget=name)]
        if not stage:
            self._waiting_since.pop(message.id, None)
            return _begin(Order(op, message.id, _conversation(agent)), message, agent, snapshot)
        if stage is Stage.PLACED and not agent.channel:
            return ControlStep(Progress.GOING, actions=[ChannelAction(agent.instance, withdraw=name)])
        if stage in (Stage.PLACED, Stage.CLAIMED):
            return _without_an_answer(op, agent, self._waited(message, op, snapshot.now.awake))
        answer = channel.answer(name) if stage is Stage.ANSWERED else Answer(Outcome.DECLINED)
        if answer.outcome is Outcome.DECLINED:
            self._declined[message.id] = self._declined.get(message.id, 0) + 1
            return ControlStep(Progress.GOING, actions=forget, pause=_SHORT_PAUSE)
        if answer.outcome is not Outcome.DONE:
            return ControlStep(Progress.FAILED, f"{agent.id} could not do that: {answer.reason}", actions=forget)
        return ControlStep(Progress.DONE, _left_running(agent) if answer.may_be_running else "", actions=forget)

    def _channel(self, agent: Agent) -> Channel:
        return Channel.of(self._workspace, agent.instance)

    def _waited(self, message: Message, awaited: object, now: float) -> float:
        if message.id not in self._waiting_since or self._waiting_since[message.id][0] != awaited:
            self._waiting_since[message.id] = awaited, now
        return now - self._waiting_since[message.id][1]


def _without_an_answer(op: Op, agent: Agent, waited: float) -> ControlStep:
    if waited > _STOP_SECONDS:
        return ControlStep(Progress.FAILED, f"{agent.id} did not answer in {_STOP_SECONDS:.0f} s")
    if waited > _SLOW_SECONDS:
        asked = "stop its turn" if op is Op.INTERRUPT else "begin a new conversation"
        reason = f"{agent.id} was asked to {asked}, and has not answered yet"
        return ControlStep(Progress.GOING, reason, Hold.BUSY, pause=LONG_PAUSE)
    return ControlStep(Progress.GOING, pause=LONG_PAUSE)


def _screen_lags(agent: Agent) -> bool:
    """It still shows the turn that has ended, and so not yet the commands which that has left running."""
    counts_on_screen = agent.runtime.screen.background and not agent.option("background")
    return bool(counts_on_screen and agent.shown and agent.shown.state is State.BUSY)


def is_at_work(agent: Agent) -> bool:
    """In a turn, also while that waits for an approval, or waiting for its own subagents."""
    return agent.state is State.BUSY or bool(agent.channel and agent.channel.in_turn)


def is_busy_until_told(agent: Agent) -> bool:
    """Its bridge will report whatever ends that, a dialog included, so its screen has nothing to add."""
    wiring, report = agent.runtime.channel, agent.channel
    reports_all = wiring and wiring.reports_state and wiring.reports_dialogs
    return bool(reports_all and report and report.state is State.BUSY and agent.state is State.BUSY)


def why_wait(message: Message, agent: Agent, now: float, may_steer: bool = False) -> tuple[str, Hold] | None:
    """Why a message cannot go through the channel yet. `now` is in seconds since the epoch."""
    is_nudge = message.kind is Kind.NUDGE and agent.state is State.LIMITED
    is_steer = may_steer and is_at_work(agent) and agent.state in (State.BUSY, State.BLOCKED)
    if agent.state not in (State.IDLE, State.DRAFT) and not is_nudge and not is_steer:
        return typist.why_held(agent), Hold.of(agent.state)
    if agent.channel and agent.channel.state is State.BUSY and not is_steer:  # and the screen has yet to show it
        return f"{agent.id} has just begun a turn", Hold.BUSY
    if typist.person_is_typing(agent, now):
        return f"a person is typing in {agent.id}'s pane", Hold.TYPING
    return None


def _begin(order: Order, message: Message, agent: Agent, snapshot: FleetSnapshot) -> ControlStep:
    assert agent.channel
    if order.op is Op.FRESH and (waits := why_wait(message, agent, snapshot.now.epoch)):
        return ControlStep(Progress.GOING, *waits, pause=_SHORT_PAUSE if waits[1] is Hold.TYPING else LONG_PAUSE)
    if order.op is Op.INTERRUPT and not agent.channel.in_turn:
        return ControlStep(Progress.NEEDLESS, _left_running(agent) if agent.state is State.BUSY else "")
    if order.op is Op.INTERRUPT and agent.state is not State.BUSY:
        reason = f"{typist.why_held(agent)}, and an interrupt would dismiss that"
        return ControlStep(Progress.GOING, reason, Hold.of(agent.state), pause=_SHORT_PAUSE)
    return ControlStep(Progress.GOING, actions=[ChannelAction(agent.instance, order)], pause=LONG_PAUSE)


def _conversation(agent: Agent) -> str:
    return agent.channel.conversation if agent.channel else ""


def _left_running(agent: Agent) -> str:
    return f"a command or a subagent that {agent.id} began may still be running"
