"""Stopping a turn, and starting a new conversation, by keys.

`stopping` and `refreshing` decide. This times what they see, and tells the rest of the mesh what a runtime's hooks
do not. Only the timing is in memory, and losing it can only lengthen a wait.
"""

import json
import time
from dataclasses import dataclass, replace

from mesh_core.base.tmux import only_if
from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.delivery.pane import key_steps, refreshing, stopping
from mesh_core.delivery.pane.key_steps import OF_FRESH, WAIT, Mark, Sight, Stage
from mesh_core.delivery.pane.transport import TmuxStep
from mesh_core.fleet import hook, relaunch
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.channel import Op
from mesh_core.fleet.panes import set_options
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import BETWEEN_TURNS, State
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.store import MessageStore

_UNWATCHED_SECONDS = 5.0  # after so long with no look, anything may have come and gone


@dataclass(frozen=True)
class _Seen:
    state: object
    rows: list[str]
    state_since: float
    rows_since: float
    at: float


class KeyControl:
    def __init__(self, store: MessageStore) -> None:
        self._store = store
        self._seen: dict[str, _Seen] = {}  # by instance

    def has_begun(self, message: Message, agent: Agent, op: Op | None = None) -> bool:
        """Whether any key has been sent for this message, or for that part of it."""
        mark = Mark.of(agent)
        return mark.message == message.id and (op is None or (op is Op.FRESH) == (mark.stage in OF_FRESH))

    def interrupt(self, message: Message, agent: Agent, snapshot: FleetSnapshot) -> ControlStep:
        sight = self._sight(self._mark(message, agent, Op.INTERRUPT), agent, snapshot)
        step = stopping.next_step(sight, self._own_line(agent))
        return (self._close_turn(agent) or step) if step.progress is Progress.DONE else step

    def fresh(self, message: Message, agent: Agent, snapshot: FleetSnapshot) -> ControlStep:
        step = refreshing.next_step(self._sight(self._mark(message, agent, Op.FRESH), agent, snapshot))
        if step.progress is Progress.DONE:
            self._forget_conversation(agent)
        return step

    def tidy(self, agent: Agent, snapshot: FleetSnapshot) -> ControlStep | None:
        """A step in erasing what the keys of a message that has since been withdrawn left in the box, if anything."""
        mark = Mark.of(agent)
        is_unfinished = mark.stage not in (Stage.NONE, Stage.STOPPED, Stage.OVER)
        if not is_unfinished or agent.box is None or agent.state not in (State.BUSY, *BETWEEN_TURNS):
            return None
        if (message := self._store.find(mark.message)) and message.status in QUEUED:
            return None
        sight = self._sight(mark, agent, snapshot)
        if mark.stage in OF_FRESH:
            erasing = key_steps.erase(sight, agent.runtime.control_keys.fresh, Stage.ERASE_COMMAND)
        else:
            erasing = key_steps.erase(sight, self._own_line(agent), Stage.ERASE_LINE)
        if erasing or sight.quiet < key_steps.SETTLE_SECONDS:
            return erasing or WAIT
        return key_steps.ended(sight, Stage.OVER, Progress.GOING)  # from now on, the same text would be a person's

    def _mark(self, message: Message, agent: Agent, op: Op) -> Mark:
        return Mark.of(agent) if self.has_begun(message, agent, op) else Mark(message.id)

    def _sight(self, mark: Mark, agent: Agent, snapshot: FleetSnapshot) -> Sight:
        now = snapshot.now.awake
        self._seen = {instance: seen for instance, seen in self._seen.items() if now - seen.at < _UNWATCHED_SECONDS}
        state, rows = (mark, agent.state, agent.box, agent.option("entered")), key_steps.rows_above_the_cursor(agent)
        seen = self._seen.get(agent.instance)
        if not seen or seen.state != state:
            seen = _Seen(state, rows, now, now, now)
        rows_since = seen.rows_since if rows == seen.rows else now
        self._seen[agent.instance] = replace(seen, rows=rows, rows_since=rows_since, at=now)
        return Sight(agent, mark, now - seen.state_since, now - rows_since, snapshot.now.epoch)

    def _own_line(self, agent: Agent) -> str:
        """The last line that was submitted. One that has only been pasted is still the typist's."""
        message = self._store.find(agent.pasted)
        return message.line if message and message.status not in QUEUED else ""

    def _close_turn(self, agent: Agent) -> ControlStep | None:
        """Report the end that its hooks leave out. None once the pane has it.

        Until then the agent would count as busy, and its next prompt as part of this turn, with no automatic reply.
        """
        word, _, about = agent.option("turn").partition(" ")
        if word == "open":
            signal = json.dumps({agent.runtime.signal_keys.answer: ""}).encode()
            (self._store.workspace.private / hook.FOLDER).write(f"{agent.instance}.{time.time_ns()}", signal)
            return WAIT
        if word == "ended" and about != agent.pasted:
            ending = set_options(agent.pane.id, {"turn": f"ended {agent.pasted}"})
            return replace(
                WAIT, actions=[TmuxStep([only_if(agent.pane.id, {"@mesh_instance": agent.instance}, ending)])]
            )
        return None

    def _forget_conversation(self, agent: Agent) -> None:
        """A restore must not reopen the one that was dropped. Hooks name the new one at its first turn."""
        member = relaunch.load(self._store.workspace).get(agent.instance)
        if member and member.conversation:
            relaunch.add(self._store.workspace, replace(member, conversation=""))
