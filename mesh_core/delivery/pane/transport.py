"""Carries out the typist's moves: one for each agent in a round, and all their keys in one tmux call.

What is kept in memory is only timing, so a new dispatcher picks up from the bus and the marks on the panes.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from mesh_core.base import processes
from mesh_core.base.workspace import Workspace
from mesh_core.delivery import bundle, prompt_text
from mesh_core.delivery.pane import keys, typist
from mesh_core.delivery.pane.timing import PaneTiming
from mesh_core.delivery.pane.typist import Act, Move
from mesh_core.delivery.queue_holds import hold_the_rest
from mesh_core.delivery.reply_command import reply_command
from mesh_core.delivery.transport import Decision, Presence
from mesh_core.fleet.agent import STAYS_IDLE_SECONDS, Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.screen.reading import fits_box, read_screen
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.start_up import mark_ready
from mesh_core.fleet.states import State
from mesh_core.mail import events, notes, receivers
from mesh_core.mail.endpoint import Endpoint, Mode
from mesh_core.mail.events import Event
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import hold_events

_HELD_PAUSE = 0.2
_LONG_HELD_PAUSE = 1.0  # once a person has been needed for a minute
_ENDINGS = {Act.DELIVERED: events.delivered, Act.UNCONFIRMED: events.unconfirmed, Act.DISCARDED: events.cancelled}


@dataclass(frozen=True)
class TmuxStep:
    lines: Sequence[str]
    hands_over: str = ""
    pastes: str = ""  # the line
    keys_for: int = 0  # the process that its keys are meant for, if it sends any


class PaneTransport:
    modes = frozenset({Mode.QUEUE, Mode.MANUAL})
    is_immediate = False

    def __init__(self, store: MessageStore) -> None:
        self._store = store
        self._timings: dict[str, PaneTiming] = {}  # by instance

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence:
        if snapshot.is_dead(to.instance, to.server):
            return Presence.DEAD
        return Presence.ALIVE if snapshot.agent(to.instance) else Presence.UNSEEN

    def begin_round(self, snapshot: FleetSnapshot) -> Iterable[Endpoint]:
        living = [agent for agent in snapshot.agents if agent.alive]
        self._timings = {agent.instance: self._timing(agent, snapshot) for agent in living}
        for agent in (agent for agent in living if agent.instance in snapshot.fresh):
            self._timings[agent.instance].stillness.observe(agent.for_typing, snapshot.now.awake)
        return [receivers.of_agent(agent, snapshot) for agent in living if _has_just_started(agent, snapshot)]

    def step(self, to: Endpoint, queue: Sequence[Message], snapshot: FleetSnapshot) -> Decision[TmuxStep]:
        agent = snapshot.agent(to.instance)
        assert agent  # the router steps only a receiver that is alive
        agent, timing = agent.for_typing, self._timing(agent, snapshot)
        if agent.instance not in snapshot.fresh:
            return Decision(look_again=timing.look_again)
        ready = [TmuxStep(mark_ready(agent))] if _has_just_started(agent, snapshot) else []
        if not queue:
            return Decision(actions=ready, look_again=timing.look_again)
        agent = _past_limit(agent) if queue[0].kind is Kind.NUDGE else agent
        move = _choose(queue, agent, timing, snapshot)
        happened, keys_to_send = _carry_out(move, queue, agent, snapshot)
        if move.act is Act.DELIVERED:
            happened += bundle.taken_with(queue[0], self._store)
        return Decision(happened, actions=[*ready, *keys_to_send], look_again=timing.look_again)

    def perform(self, actions: Sequence[TmuxStep], fleet: Fleet) -> None:
        wanted = [action for action in actions if bundle.is_intact(action.pastes, self._store)]
        if lines := [line for action in _for_running_agents(wanted) for line in action.lines]:
            fleet.tmux.run(*lines)

    def rest(self, agent: Agent, seconds: float, snapshot: FleetSnapshot) -> None:
        """For a turn signal, which knows better than the screen when a prompt was taken and when its turn ended."""
        self._timing(agent, snapshot).resting_until = snapshot.now.awake + seconds

    def has_stopped_drawing(self, agent: Agent, snapshot: FleetSnapshot) -> bool:
        return self._timing(agent, snapshot).stillness.has_stopped(agent, snapshot.now)

    def _timing(self, agent: Agent, snapshot: FleetSnapshot) -> PaneTiming:
        if agent.instance not in self._timings:
            self._timings[agent.instance] = PaneTiming.first_seen(agent, snapshot.now.awake)
        return self._timings[agent.instance]


def _for_running_agents(steps: list[TmuxStep]) -> list[TmuxStep]:
    """The look may be a whole round old, and to tmux's guard a program started again in its shell looks the same."""
    if not any(step.keys_for for step in steps):
        return steps
    return [
        step
        for step in steps
        if not step.keys_for or ((process := processes.find(step.keys_for)) and not process.stopped)
    ]


def still_drawing(agent: Agent) -> str:
    return f"{agent.id} looks idle, but its screen is still changing"


def has_started(agent: Agent, snapshot: FleetSnapshot) -> bool:
    is_working = agent.state in (State.IDLE, State.BUSY, State.DRAFT, State.LIMITED)
    return agent.is_ready(snapshot.now.epoch) or (is_working and snapshot.steady(agent) >= STAYS_IDLE_SECONDS)


def was_never_pasted(message: Message, agent: Agent, snapshot: FleetSnapshot) -> bool:
    """Of a message whose intent is on the bus: the guard stopped its first paste, or a dispatcher ended before that."""
    return message.pastes == 1 and message.pane == _place(agent, snapshot) and not typist.was_pasted(message, agent)


def _has_just_started(agent: Agent, snapshot: FleetSnapshot) -> bool:
    is_unmarked = agent.stamped and not agent.option("ready")
    return is_unmarked and agent.instance in snapshot.fresh and has_started(agent, snapshot)


def _choose(queue: Sequence[Message], agent: Agent, timing: PaneTiming, snapshot: FleetSnapshot) -> Move:
    message, now = queue[0], snapshot.now.awake
    if message.pane not in ("", _place(agent, snapshot)):
        return Move(Act.UNCONFIRMED, f"{agent.id} was restarted while this was being typed")
    watch = timing.observe(message, agent, now)
    move = typist.next_move(message, agent, watch, snapshot.now.epoch)
    if move.act is Act.PASTE:
        may_only_look_idle = now < timing.resting_until or not has_started(agent, snapshot)
        if may_only_look_idle:
            move = Move(Act.WAIT)
        elif timing.stillness.has_stopped(agent, snapshot.now):
            move = _paste(queue, agent, snapshot.fleet)
        else:
            move = Move(Act.HOLD, still_drawing(agent), Hold.BUSY) if timing.stillness.is_moving else Move(Act.WAIT)
    timing.look_again = now + _pause(move, message, agent, watch.quiet, snapshot.now.epoch)
    if move.act is Act.DELIVERED and agent.state is not State.BUSY:
        timing.resting_until = now + agent.runtime.linger_seconds
    return move


def _pause(move: Move, message: Message, agent: Agent, quiet: float, epoch: float) -> float:
    if move.act is Act.WAIT:
        return min(quiet / 4, 0.1)
    if move.act not in (Act.HOLD, Act.LEAVE):
        return 0.0
    if agent.state is State.BUSY:  # it has often just replied, or its hook has told of an end that is yet to be drawn
        since_its_hook = abs(epoch - float(agent.option("turn_ended") or 0))
        return min(max(min(quiet, since_its_hook) / 4, 0.01), _HELD_PAUSE)
    return _LONG_HELD_PAUSE if quiet > 60 and not message.is_handed_over else _HELD_PAUSE


def _carry_out(
    move: Move, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot
) -> tuple[list[Event], list[TmuxStep]]:
    message = queue[0]
    if move.act is Act.WAIT:
        return [], []
    if move.act in _ENDINGS:
        return [_ENDINGS[move.act](message.id, move.reason)], []
    if move.act is Act.PASTE:
        return _intent_to_paste(move.line, queue, agent, snapshot)
    is_first_seen_in_the_box = move.act in (Act.ENTER, Act.LEAVE) and message.status is MessageStatus.PENDING
    if is_first_seen_in_the_box:
        happened = [events.notified(message.id, move.reason, move.hold)]
    else:
        happened = hold_events(message, move.reason, move.hold)
    if move.act is Act.ENTER:
        enter = keys.enter(agent, typist.mark(message), typist.presses(message, agent) + 1)
        return happened, [TmuxStep([enter], message.id, keys_for=agent.pid)]
    return [*happened, *hold_the_rest(queue[1:], agent, move.reason, move.hold)], []


def _intent_to_paste(
    line: str, queue: Sequence[Message], agent: Agent, snapshot: FleetSnapshot
) -> tuple[list[Event], list[TmuxStep]]:
    message, in_the_line = queue[0], prompt_text.messages_in(line)
    happened = bundle.boarding(message, [rider for rider in queue[1:] if rider.id in in_the_line])
    # A paste that its guard stopped left no mark, and is the same attempt again.
    is_new_attempt = not message.is_handed_over or typist.was_pasted(message, agent)
    pastes = message.pastes + 1 if is_new_attempt else message.pastes
    if is_new_attempt or line != message.line:
        happened.append(events.typing(message.id, line, _place(agent, snapshot), pastes, agent.background))
    paste = keys.paste(agent, line, typist.mark(replace(message, pastes=pastes)))
    return happened, [TmuxStep([paste], message.id, line, keys_for=agent.pid)]


def _place(agent: Agent, snapshot: FleetSnapshot) -> str:
    return f"{snapshot.server} {agent.pane.id}"


def _past_limit(agent: Agent) -> Agent:
    if agent.state is not State.LIMITED or not agent.pane.screen:
        return agent
    reading = read_screen(agent.pane.screen, agent.runtime.screen, past_limit=True)
    return replace(agent, state=reading.state, reason=reading.reason, box=reading.box)


def _paste(queue: Sequence[Message], agent: Agent, fleet: Fleet) -> Move:
    screen = agent.pane.screen
    assert screen  # it was judged idle
    if agent.runtime.escapes_addresses:
        queue = [prompt_text.with_addresses_escaped(message) for message in queue]
    message, workspace, reply = queue[0], fleet.workspace, reply_command(agent, fleet)
    longest = prompt_text.MOST_FOR_A_WORKER if agent.option("team") else prompt_text.MOST_BYTES

    def fits(text: str) -> bool:
        return len(text) <= longest and fits_box(text, screen, agent.runtime.screen)

    note, note_text = os.path.join(workspace.root, message.note), notes.short_text(workspace, message.id)
    # The agent's shell may be in any folder by now, so a relative path is only for a full one that cannot be typed.
    for path in (note, os.path.relpath(note, os.path.realpath(agent.pane.cwd))):
        if line := prompt_text.typed_line(message, path, reply, fits, note_text):
            return Move(Act.PASTE, line=_with_riders(line, queue, workspace, fits))
    return Move(Act.HOLD, f"{agent.id}'s pane is too small to show a message; enlarge it", Hold.BLOCKED)


def _with_riders(line: str, queue: Sequence[Message], workspace: Workspace, fits_box: Callable[[str], bool]) -> str:
    """As many as fit. No summary is cut for the sake of a rider."""
    first_summary, _ = prompt_text.typed_summary(queue[0], None)
    if f"{first_summary} | note: " not in line:
        return line
    for rider in bundle.candidates(queue):
        summary, is_whole = prompt_text.typed_summary(rider, notes.short_text(workspace, rider.id))
        longer = prompt_text.with_rider(line, rider, summary, os.path.join(workspace.root, rider.note), is_whole)
        if not prompt_text.can_be_typed(longer, fits_box):
            break
        line = longer
    return line
