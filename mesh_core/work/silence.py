"""The silence breaker: the user's own prompt, once, for an agent that has done nothing for a set time.

The turn that the prompt itself causes does not end the silence. How far it has got is kept on the pane:
nothing, then `sent ID`, then `after FINGERPRINT` until the agent does something else.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from mesh_core.base.workspace import digest
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import set_options
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail import receivers
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, MeshMessage

_TURN_ENDED_SECONDS = 1.0


def _fingerprint(agent: Agent) -> str:
    """Changes with the conversation, even in a turn too short to be seen, but not with a clock or a resize."""
    screen = agent.pane.screen
    above = "".join(screen.rows()[: screen.cursor_y]) if screen else ""
    return digest(re.sub(r"[\W\d]", "", above)[-300:] + agent.last_handed)[:12]


@dataclass(frozen=True)
class _Stillness:
    fingerprint: str
    since: float


class SilenceBreaker:
    def __init__(self, queues: Queues, writer: BusWriter) -> None:
        self._queues, self._writer = queues, writer
        self._still: dict[str, _Stillness] = {}  # by instance

    def is_on(self, snapshot: FleetSnapshot) -> bool:
        return any(settings.silence_seconds for settings in snapshot.fleet.settings.agents.values())

    def observe(self, snapshot: FleetSnapshot) -> None:
        now, before, self._still = snapshot.now.awake, self._still, {}
        for agent in snapshot.agents if self.is_on(snapshot) else ():
            if agent.state is not State.IDLE or self._queues.queue(agent.instance):
                continue
            fingerprint, earlier = _fingerprint(agent), before.get(agent.instance)
            still = earlier if earlier and earlier.fingerprint == fingerprint else _Stillness(fingerprint, now)
            self._still[agent.instance] = still
            stage, _, detail = agent.option("silence").partition(" ")
            if stage == "sent" and now - still.since >= _TURN_ENDED_SECONDS:
                was_our_turn = agent.last_message == detail
                _set_stage(agent, f"after {fingerprint}" if was_our_turn else "", snapshot)
            elif stage == "after" and detail != fingerprint:
                _set_stage(agent, "", snapshot)

    def prompt(self, snapshot: FleetSnapshot, is_heartbeat_for: Callable[[str], bool]) -> None:
        for agent in snapshot.agents:
            settings, still = snapshot.settings_of(agent.id), self._still.get(agent.instance)
            was_prompted = bool(agent.option("silence"))
            if not settings.silence_seconds or not still or was_prompted or not is_heartbeat_for(agent.id):
                continue
            if snapshot.now.awake - still.since >= settings.silence_seconds:
                key, to = f"silence {agent.instance} {still.fingerprint}", receivers.of_agent(agent, snapshot)
                message = self._writer.send(MeshMessage(key, settings.silence_prompt, to=to))
                _set_stage(agent, f"sent {message}", snapshot)


def _set_stage(agent: Agent, stage: str, snapshot: FleetSnapshot) -> None:
    snapshot.fleet.tmux.run(*set_options(agent.pane.id, {"silence": stage}))
