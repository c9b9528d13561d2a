"""Carries out the typist's moves for every agent, one step each a round, in one tmux call.

Nothing here waits, so a slow pane never delays another. Events are on the bus before the keys that they
announce are sent. What is kept in memory is only timing: a new courier picks up from the bus and the panes.
"""

import os
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mesh_core.base import bus
from mesh_core.delivery import prompt_text
from mesh_core.delivery.pane import bundle, keys, typist
from mesh_core.delivery.pane.typist import Act, Move
from mesh_core.fleet.agent import STAYS_IDLE_SECONDS, Agent
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.launch import mark_ready
from mesh_core.fleet.screen.reading import fits_box, read_screen
from mesh_core.fleet.states import State
from mesh_core.mail.desk import Desk, Event
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus

_HELD_PAUSE = 0.2
_LONG_HELD_PAUSE = 1.0  # once a person has been needed for a minute
_ENDINGS = {Act.DELIVERED: "delivered", Act.UNCONFIRMED: "unconfirmed", Act.DISCARDED: "cancelled"}


@dataclass
class _Trail:
    """One agent's timing."""

    due: float = 0.0  # when to look at it again
    resting_until: float = 0.0  # it has just taken a prompt, and may not look busy yet
    changed: float = field(default_factory=time.monotonic)
    picture: object = None
    mark: str = ""
    saw_dialog: bool = False
    saw_busy: bool = False
    keyed_before: int = 0  # a person's last key, as it was known before the paste
    saw_key: bool = False

    def observe(self, message: Message, agent: Agent, now: float) -> typist.Watch:
        mark = typist.mark(message) if typist.was_pasted(message, agent) else ""
        picture = (agent.state, agent.box, mark, agent.pane.option("entered"))
        if picture != self.picture:
            self.picture, self.changed = picture, now
        if not mark:
            self.keyed_before, self.saw_key = agent.pane.keyed_at, False
        self.saw_key |= agent.pane.keyed_at > self.keyed_before
        if mark != self.mark or agent.box:
            self.mark, self.saw_dialog, self.saw_busy = mark, False, False
        covered = agent.box is None and agent.state is State.BLOCKED and now - self.changed >= typist.REPAINT_SECONDS
        self.saw_dialog |= covered and not self.saw_busy
        self.saw_busy |= agent.state is State.BUSY and agent.box == ""
        if agent.state is State.BUSY:
            self.resting_until = 0.0
        return typist.Watch(now - self.changed, self.saw_dialog, self.saw_busy, self.saw_key)


class Courier:
    def __init__(self, still_in_charge: Callable[[], bool]) -> None:
        self._still_in_charge = still_in_charge
        self._trails: dict[str, _Trail] = {}

    def due(self, desk: Desk) -> dict[str, float]:
        """When each agent with queued mail should next be looked at."""
        trails = ((instance, self._trails.get(instance)) for instance in desk.queues.receivers())
        return {instance: trail.due for instance, trail in trails if trail and desk.queues.queue(instance)}

    def deliver(self, desk: Desk) -> None:
        agents = [agent for agent in desk.view.agents if agent.alive] if desk.view else []
        self._trails = {agent.instance: self._trail(agent) for agent in agents}
        events: list[Event] = []
        script: dict[str, str] = {}  # by message
        ready: list[str] = []
        for agent in (agent for agent in agents if agent.instance in desk.fresh):
            if self._has_started(desk, agent) and agent.stamped and not agent.option("ready"):
                ready += mark_ready(agent)
            bundle.settle(desk, agent.instance)
            if queue := desk.queues.queue(agent.instance):
                agent = _past_limit(agent) if queue[0].kind is Kind.NUDGE else agent
                move = self._choose(desk, queue[0], agent)
                events += self._carry_out(desk, move, queue, agent, script)
        desk.record(*events)
        # A message that was cancelled or read before our intent reached the bus must not be typed.
        wanted = [step for key, step in script.items() if (each := desk.queues.get(key)) and each.status in QUEUED]
        if (wanted or ready) and self._still_in_charge():
            desk.fleet.tmux.run(*ready, *wanted)

    def rest(self, agent: Agent, seconds: float) -> None:
        """For a turn signal, which knows better than the screen when a prompt was taken and when its turn ended."""
        trail = self._trails.setdefault(agent.instance, self._trail(agent))
        trail.resting_until = time.monotonic() + seconds

    def _trail(self, agent: Agent) -> _Trail:
        # An earlier dispatcher may have pressed Enter a moment ago.
        rest = agent.runtime.linger_seconds if agent.option("entered") else 0
        return self._trails.get(agent.instance) or _Trail(
            resting_until=time.monotonic() + rest, keyed_before=agent.pane.keyed_at
        )

    @staticmethod
    def _has_started(desk: Desk, agent: Agent) -> bool:
        working = agent.state in (State.IDLE, State.BUSY, State.DRAFT, State.LIMITED)
        return agent.ready or (working and desk.steady(agent) >= STAYS_IDLE_SECONDS)

    def _choose(self, desk: Desk, message: Message, agent: Agent) -> Move:
        trail, now = self._trails[agent.instance], time.monotonic()
        if message.pane not in ("", _place(desk, agent)):
            return Move(Act.UNCONFIRMED, f"{agent.id} was restarted while this was being typed")
        watch = trail.observe(message, agent, now)
        move = typist.next_move(message, agent, watch, time.time())
        if move.act is Act.PASTE and (now < trail.resting_until or not self._has_started(desk, agent)):
            move = Move(Act.WAIT)
        if move.act is Act.PASTE:
            small = Move(Act.HOLD, f"{agent.id}'s pane is too small to show a message; enlarge it", Hold.BLOCKED)
            move = Move(Act.PASTE, line=text) if (text := _line(desk, message, agent)) else small
        if move.act in (Act.HOLD, Act.LEAVE):
            trail.due = now + _held_pause(message, agent, watch.quiet)
        else:
            trail.due = now + (min(watch.quiet / 4, 0.1) if move.act is Act.WAIT else 0)
        if move.act is Act.DELIVERED and agent.state is not State.BUSY:
            trail.resting_until = now + agent.runtime.linger_seconds
        return move

    def _carry_out(
        self, desk: Desk, move: Move, queue: list[Message], agent: Agent, script: dict[str, str]
    ) -> list[Event]:
        message, events = queue[0], []
        if move.act in _ENDINGS:
            return [bus.event(_ENDINGS[move.act], message.id, reason=move.reason)]
        if move.act is Act.PASTE:
            text = move.line
            events += bundle.pack(desk, message, bundle.riders(desk, message, agent))
            pastes = message.pastes + (not message.line or typist.was_pasted(message, agent))
            if (text, pastes) != (message.line, message.pastes):
                intent: Event = {"line": text, "pane": _place(desk, agent), "pastes": pastes}
                intent |= {"running_before": list(agent.background)} if agent.background else {}
                events.append(bus.event("typing", message.id, **intent))
            script[message.id] = keys.paste(agent, text, typist.mark(replace(message, pastes=pastes)))
        elif move.act in (Act.ENTER, Act.LEAVE) and message.status is MessageStatus.PENDING:
            events.append(bus.event("notified", message.id, reason=move.reason, hold=move.hold))
        elif move.act is not Act.WAIT:
            events += desk.hold(message, move.reason, move.hold)
        if move.act is Act.ENTER:
            script[message.id] = keys.enter(agent, typist.mark(message), typist.presses(message, agent) + 1)
        if move.hold:
            events += _hold_the_rest(desk, queue[1:], agent, move)
        return events


def _held_pause(message: Message, agent: Agent, quiet: float) -> float:
    if agent.state is State.BUSY:  # it has often just replied, and so is about to end its turn
        return min(max(quiet / 4, 0.01), _HELD_PAUSE)
    return _LONG_HELD_PAUSE if quiet > 60 and not message.line else _HELD_PAUSE


def _hold_the_rest(desk: Desk, rest: list[Message], agent: Agent, move: Move) -> list[Event]:
    """Later mail is told only when the kind of hold changes, so that a long queue does not flood the bus."""
    stalled = move.hold.is_stalled
    reason = f"it is behind other mail: {move.reason}" if stalled else f"it is behind other mail for {agent.id}"
    hold = move.hold if stalled else "queued"
    return [event for message in rest if message.hold != hold for event in desk.hold(message, reason, hold)]


def _place(desk: Desk, agent: Agent) -> str:
    return f"{desk.view and desk.view.server} {agent.pane.id}"


def _past_limit(agent: Agent) -> Agent:
    if agent.state is not State.LIMITED or not agent.pane.screen:
        return agent
    reading = read_screen(agent.pane.screen, agent.runtime.screen, past_limit=True)
    return replace(agent, state=reading.state, reason=reading.reason, box=reading.box)


def _line(desk: Desk, message: Message, agent: Agent) -> str:
    screen = agent.pane.screen
    assert screen  # it was judged idle
    message, note = bundle.as_typed(message, bundle.riders(desk, message, agent))
    note = os.path.join(desk.fleet.workspace.root, note)
    reply = "mesh-reply"
    if not agent.option("launched") or agent.runtime.resets_path:
        reply = shlex.quote(os.path.join(commands_folder(desk.fleet), reply))
    longest = prompt_text.MOST_FOR_A_WORKER if agent.option("team") else prompt_text.MOST_BYTES

    def fits(text: str) -> bool:
        return len(text) <= longest and fits_box(text, screen, agent.runtime.screen)

    # The agent's shell may be in any folder by now, so a relative path is only for a full one that cannot be typed.
    return prompt_text.typed_line(message, note, reply, fits) or prompt_text.typed_line(
        message, os.path.relpath(note, os.path.realpath(agent.pane.cwd)), reply, fits
    )
