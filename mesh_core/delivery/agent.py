"""The transport for an agent in a pane. It takes a message through the steps that it asks for, in this order:

1. Stop the running turn.
2. Start a new conversation.
3. Hand the text over.

Each goes through the agent's channel if that can do it, and otherwise by keys. A step that has begun one way is
finished that way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mesh_core.base.tmux import only_if
from mesh_core.delivery import agent_queue, bundle
from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.delivery.native import transport as native
from mesh_core.delivery.native.transport import ChannelAction, NativeTransport
from mesh_core.delivery.pane.control import KeyControl
from mesh_core.delivery.pane.transport import PaneTransport, TmuxStep, has_started, was_never_pasted
from mesh_core.delivery.queue_holds import hold_the_rest
from mesh_core.delivery.transport import Action, Decision, Presence
from mesh_core.fleet import participation
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.channel import Channel, Op
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.panes import Option, set_options
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail import events, expiry, rights
from mesh_core.mail.endpoint import Endpoint, Mode, Via
from mesh_core.mail.events import Event, EventName
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import hold_events

_SHORT_PAUSE = 0.1
_HELD_PAUSE = 0.2


class AgentTransport:
    modes = frozenset(Mode)
    is_immediate = False

    def __init__(self, panes: PaneTransport, queues: Queues) -> None:
        self._panes, self._queues, self._store = panes, queues, queues.store
        self._native, self._keys = NativeTransport(queues.store.workspace), KeyControl(queues.store)
        # By instance:
        self._look_again: dict[str, float | None] = {}
        self._channel_seen: dict[str, object] = {}

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence:
        return self._panes.presence(to, snapshot)

    def with_news(self, snapshot: FleetSnapshot) -> set[str]:
        """The agents with mail whose channel has changed since the last call. Call it before the round's look."""
        with_mail = (agent for agent in snapshot.agents if agent.option("channel") and self._queues.to(agent.instance))
        seen, workspace = self._channel_seen, self._store.workspace
        self._channel_seen = {agent.instance: Channel.of(workspace, agent.instance).changed_at() for agent in with_mail}
        return {instance for instance, changed in self._channel_seen.items() if changed != seen.get(instance)}

    def begin_round(self, snapshot: FleetSnapshot) -> Iterable[Endpoint]:
        self._look_again = {instance: at for instance, at in self._look_again.items() if self._queues.queue(instance)}
        self._native.keep_only(self._queues)
        return self._panes.begin_round(snapshot)

    def step(self, to: Endpoint, queue: Sequence[Message], snapshot: FleetSnapshot) -> Decision[Action]:
        agent = snapshot.agent(to.instance)
        assert agent  # the router steps only a receiver that is alive
        if agent.instance not in snapshot.fresh:
            return Decision(look_again=self._look_again.get(agent.instance, snapshot.now.awake))
        start_up = self._panes.step(to, (), snapshot).actions
        decision = self._decide(to, queue, agent, snapshot) if queue else Decision()
        self._look_again[agent.instance] = decision.look_again
        noting = self._note_a_persons_mail(decision, agent)
        return replace(decision, actions=[*start_up, *decision.actions, *noting])

    def perform(self, actions: Sequence[Action], fleet: Fleet) -> None:
        for action in actions:
            if isinstance(action, ChannelAction) and bundle.is_intact(action.text, self._store):
                self._native.perform(action)
        if tmux_steps := [action for action in actions if isinstance(action, TmuxStep)]:
            self._panes.perform(tmux_steps, fleet)

    def _decide(
        self, to: Endpoint, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot
    ) -> Decision[Action]:
        now = snapshot.now.awake
        ended = [*self._refusals(queue, agent), *self._expired(queue, agent, snapshot)]
        if settled := [*bundle.endings(queue, self._store, agent), *ended]:
            return Decision(settled, look_again=now)
        if tidying := self._keys.tidy(agent.for_typing, snapshot):
            return _unfinished(tidying, queue[0], queue[1:], agent, snapshot)
        in_flight = [message for message in queue if message.via is Via.NATIVE]
        followed = _together(self._native.follow(message, agent, snapshot) for message in in_flight)
        if followed.events or followed.actions:
            return followed
        rest: Sequence[Message] = [message for message in queue if message.via is not Via.NATIVE]
        may_be_starting_a_turn = bool(in_flight) and not native.is_at_work(agent)
        stopper = next((message for message in rest if message.interrupt and not message.has_interrupted), None)
        if stopper and not may_be_starting_a_turn:
            return self._interrupt(stopper, [message for message in rest if message is not stopper], agent, snapshot)
        rest, holds = agent_queue.movable(rest, agent, self._queues)
        steers = [message for message in rest if message.is_urgent and not message.is_handed_over]
        passing = [message for message in steers if self._may_steer(message, agent) and not message.fresh]
        holds += [event for message in steers if message not in passing for event in _not_steered(message, agent)]
        if passing and native.is_at_work(agent):  # it needs no box, so not even text that lies there is in its way
            rest = [passing[0], *(message for message in rest if message is not passing[0])]
        if in_flight and (may_be_starting_a_turn or not rest or not rest[0].is_urgent):
            ahead = in_flight[0]
            holds += hold_the_rest(rest, agent, ahead.reason, ahead.hold) if ahead.hold else []
            return replace(followed, events=holds)
        moved = self._move(to, rest, agent, snapshot) if rest else Decision(look_again=now + native.LONG_PAUSE)
        return replace(moved, events=[*holds, *moved.events])

    def _refusals(self, queue: Sequence[Message], agent: Agent) -> list[Event]:
        to_refresh = (one for one in queue if one.fresh and not one.has_refreshed and not self._has_begun(one, agent))
        reasons = ((message, rights.why_not_drop(message, agent, self._store)) for message in to_refresh)
        return [events.failed(message.id, reason) for message, reason in reasons if reason]

    def _expired(self, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot) -> list[Event]:
        overdue = (message for message in queue if expiry.is_overdue(message, snapshot.now.epoch))
        return [expiry.failure(message) for message in overdue if self._can_be_dropped(message, agent, snapshot)]

    def _can_be_dropped(self, message: Message, agent: Agent, snapshot: FleetSnapshot) -> bool:
        """Its text has not left, and no step of it is half done, which might leave a command in the box."""
        if message.is_handed_over:
            return message.via is Via.TYPED and was_never_pasted(message, agent.for_typing, snapshot)
        is_stopping = (
            message.interrupt and not message.has_interrupted and self._has_begun(message, agent, Op.INTERRUPT)
        )
        is_refreshing = message.fresh and not message.has_refreshed and self._has_begun(message, agent)
        return not is_stopping and not is_refreshing

    def _has_begun(self, message: Message, agent: Agent, op: Op = Op.FRESH) -> bool:
        return self._keys.has_begun(message, agent, op) or self._native.has_begun(op, message, agent)

    def _control(self, op: Op, message: Message, agent: Agent, snapshot: FleetSnapshot) -> tuple[ControlStep, Via]:
        may_begin_natively = self._native.can(op, message, agent) and not self._has_begun(message, agent, op)
        if may_begin_natively or self._native.has_begun(op, message, agent):
            return self._native.control(op, message, agent, snapshot), Via.NATIVE
        by_keys = self._keys.interrupt if op is Op.INTERRUPT else self._keys.fresh
        return by_keys(message, agent.for_typing, snapshot), Via.TYPED

    def _interrupt(
        self, message: Message, rest: Sequence[Message], agent: Agent, snapshot: FleetSnapshot
    ) -> Decision[Action]:
        is_bare = message.kind is Kind.INTERRUPT
        if not self._has_begun(message, agent, Op.INTERRUPT) and (why := self._why_leave_alone(message, agent)):
            ending = events.cancelled(message.id, why) if is_bare else events.interrupted(message.id, why)
            return Decision([ending], look_again=snapshot.now.awake)
        step, via = self._control(Op.INTERRUPT, message, agent, snapshot)
        if step.progress not in (Progress.DONE, Progress.NEEDLESS):
            return _unfinished(step, message, rest, agent, snapshot)
        was_stopped = step.progress is Progress.DONE
        happened = [events.interrupted(message.id, step.reason, was_stopped)]
        if was_stopped and (is_bare or message.fresh):  # no word follows in this conversation
            happened += [events.stopped(request.id, message.sender) for request in rights.in_hand(agent, self._queues)]
        if is_bare:
            outcome = "its turn was stopped" if was_stopped else "it was not in a turn"
            happened.append(events.delivered(message.id, outcome, via))
        return Decision(happened, actions=step.actions, look_again=snapshot.now.awake)

    def _why_leave_alone(self, message: Message, agent: Agent) -> str:
        """Since the message was accepted, the agent may have gone on to somebody else's work."""
        withdrawn = self._store.find(message.about)
        is_on_other_work = withdrawn and withdrawn not in rights.in_hand(agent, self._queues, withdrawn)
        if is_on_other_work or not rights.may_cut_in(message, agent, self._queues):
            how = "was at rest" if agent.state in (State.IDLE, State.DRAFT) else "had gone on to other work"
            return f"{agent.id} {how}, so it was not interrupted"
        return ""

    def _move(self, to: Endpoint, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot) -> Decision[Action]:
        message, now = queue[0], snapshot.now.awake
        if message.kind is Kind.INTERRUPT:  # a crash came between the two events of its ending
            return Decision([events.delivered(message.id)], look_again=now)
        if message.fresh and not message.has_refreshed:
            return self._refresh(queue, agent, snapshot)
        must_be_typed = message.manual or message.via is Via.TYPED
        goes_natively = not must_be_typed and self._native.can(Op.SUBMIT, message, agent)
        if not goes_natively:
            typed = self._panes.step(to, queue, snapshot)
            return Decision(typed.events, actions=typed.actions, look_again=typed.look_again)
        if waits := native.why_wait(message, agent, snapshot.now.epoch, self._may_steer(message, agent)):
            holds = [*hold_events(message, *waits), *hold_the_rest(queue[1:], agent, *waits)]
            return Decision(holds, look_again=now + _pause_while_held(agent, waits[1]))
        if not has_started(agent, snapshot):
            return Decision(look_again=now + _SHORT_PAUSE)
        handing = self._native.hand_over(queue, agent, snapshot)
        return Decision(handing.events, actions=handing.actions, look_again=handing.look_again)

    def _may_steer(self, message: Message, agent: Agent) -> bool:
        can_steer = message.is_urgent and self._native.can(Op.STEER, message, agent)
        return can_steer and rights.may_cut_in(message, agent, self._queues)

    def _refresh(self, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot) -> Decision[Action]:
        message = queue[0]
        may_be_in_a_turn = not self._has_begun(message, agent) and not self._panes.has_stopped_drawing(agent, snapshot)
        if agent.state is State.IDLE and (may_be_in_a_turn or not has_started(agent, snapshot)):
            return Decision(look_again=snapshot.now.awake + _SHORT_PAUSE)
        step, _ = self._control(Op.FRESH, message, agent, snapshot)
        if step.progress is not Progress.DONE:
            return _unfinished(step, message, queue[1:], agent, snapshot)
        actions = [*step.actions, _set(agent, participation.NOBODY)]
        return Decision([events.refreshed(message.id)], actions=actions, look_again=snapshot.now.awake)

    def _note_a_persons_mail(self, decision: Decision[Action], agent: Agent) -> list[TmuxStep]:
        if participation.has_a_person(agent):
            return []
        intents = (EventName.TYPING, EventName.STARTING, EventName.BUNDLED)
        going = (self._queues.get(str(event["id"])) for event in decision.events if event["event"] in intents)
        return [_set(agent, participation.BY_MAIL)] if any(one and one.by_person for one in going) else []


def _pause_while_held(agent: Agent, hold: Hold) -> float:
    is_told_by_its_bridge = agent.channel and agent.channel.state is agent.state and hold is not Hold.TYPING
    if not is_told_by_its_bridge:
        return _HELD_PAUSE
    return native.TOLD_PAUSE if native.is_busy_until_told(agent) else native.LONG_PAUSE


def _unfinished(
    step: ControlStep, message: Message, rest: Sequence[Message], agent: Agent, snapshot: FleetSnapshot
) -> Decision[Action]:
    if step.progress is Progress.FAILED:
        happened = [events.failed(message.id, step.reason)]
    else:
        happened = hold_events(message, step.reason, step.hold)
        happened += hold_the_rest(rest, agent, step.reason, step.hold) if step.hold else []
    return Decision(happened, actions=step.actions, look_again=snapshot.now.awake + step.pause)


def _not_steered(message: Message, agent: Agent) -> list[Event]:
    if not message.steer or message.warning or agent.state not in (State.BUSY, State.BLOCKED):
        return []
    can_be_steered = agent.channel and Op.STEER in agent.channel.can
    why = "has gone on to other work" if can_be_steered else "is reached by typing, and cannot be steered"
    return [events.warned(message.id, f"{agent.id} {why}, so this goes first in its queue")]


def _set(agent: Agent, options: dict[Option, str]) -> TmuxStep:
    return TmuxStep([only_if(agent.pane.id, {"@mesh_instance": agent.instance}, set_options(agent.pane.id, options))])


def _together(decisions: Iterable[Decision[ChannelAction]]) -> Decision[Action]:
    parts = list(decisions)
    return Decision(
        [event for part in parts for event in part.events],
        actions=[action for part in parts for action in part.actions],
        look_again=min((part.look_again for part in parts if part.look_again is not None), default=None),
    )
