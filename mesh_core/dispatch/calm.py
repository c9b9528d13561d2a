"""When the dispatcher may look at the fleet less often, because the agents' bridges would wake it at any change.

It only decides how soon a screen is read with nothing to deliver. A message is always judged by a new look.
"""

from enum import Enum, auto

from mesh_core.base import settings
from mesh_core.base.files import file_version
from mesh_core.base.workspace import REGISTRY
from mesh_core.delivery.native import transport as native
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.channel import Channel
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.queues import Queues

_SETTLE_SECONDS = 3.0  # after any change, looks go on as usual until one has come this much later


class Calm(Enum):
    NONE = auto()
    WORKING = auto()  # mail is open, but only for agents that are busy, and will say when they no longer are
    RESTING = auto()  # no mail is open, and every agent will say when its state changes


class CalmWatch:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._workspace = queues, queues.store.workspace
        self._seen: object = None
        self._changed = 0.0

    def judge(self, snapshot: FleetSnapshot, surveyed: float) -> Calm:
        """Call this after each round. `surveyed` is when the whole fleet was last looked at."""
        calm = self._by_the_agents(snapshot)
        seen = None if calm is Calm.NONE else self._versions(snapshot)
        if seen != self._seen:
            self._seen, self._changed = seen, snapshot.now.awake
        return calm if surveyed - self._changed >= _SETTLE_SECONDS else Calm.NONE

    def _by_the_agents(self, snapshot: FleetSnapshot) -> Calm:
        if not snapshot.agents or self._queues.untold():
            return Calm.NONE
        if with_mail := [snapshot.agent(to.instance) for to in self._queues.receivers()]:
            return Calm.WORKING if all(agent and native.is_busy_until_told(agent) for agent in with_mail) else Calm.NONE
        return Calm.RESTING if all(map(_needs_no_watching, snapshot.agents)) else Calm.NONE

    def _versions(self, snapshot: FleetSnapshot) -> object:
        """Of all that may call for a look. A command that finds a new agent writes the registry."""
        with_channels = (agent for agent in snapshot.agents if agent.channel)
        return (
            self._queues.store.index.line,
            file_version(settings.config_path()),
            file_version(self._workspace.mesh.path(REGISTRY)),
            [Channel.of(self._workspace, agent.instance).changed_at() for agent in with_channels],
        )


def _needs_no_watching(agent: Agent) -> bool:
    """A team's window is kept arranged, which no bridge asks for."""
    is_reported_idle = agent.channel and agent.runtime.channel_reports_state and agent.state is State.IDLE
    return bool(is_reported_idle or native.is_busy_until_told(agent)) and not agent.option("team")
