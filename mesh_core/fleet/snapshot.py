"""What the dispatcher knows of the fleet at one moment. A round makes one, and nothing changes it."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mesh_core.base.errors import Unreachable
from mesh_core.base.processes import server_is_alive
from mesh_core.base.settings import AgentSettings
from mesh_core.fleet import addresses, registry
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.fleet.states import BETWEEN_TURNS, State


@dataclass(frozen=True)
class Instant:
    awake: float  # for time limits: seconds on a clock that stops while the machine sleeps
    epoch: float  # to compare with the times that tmux and the bus give

    @classmethod
    def now(cls) -> "Instant":
        return cls(time.monotonic(), time.time())


@dataclass(frozen=True)
class FleetSnapshot:
    fleet: Fleet
    now: Instant
    view: View | None = None  # None if the fleet cannot be seen
    unseen: Unreachable | None = None  # and why
    records: Sequence[Record] = ()  # the registry, absent agents included
    # By instance:
    fresh: frozenset[str] = frozenset()  # judged at this moment; the others are as they were last seen
    since: Mapping[str, tuple[State, float]] = field(default_factory=dict)  # its state, and when it took it
    rested: Mapping[str, float] = field(default_factory=dict)  # when it was last seen between turns, since the epoch

    @property
    def agents(self) -> Sequence[Agent]:
        return self.view.agents if self.view else ()

    @property
    def fresh_agents(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.instance in self.fresh]

    @property
    def server(self) -> str:
        return self.view.server if self.view else ""

    def agent(self, instance: str) -> Agent | None:
        return self.view.instance(instance) if self.view else None

    @cached_property
    def present(self) -> list[Record]:
        """While the fleet cannot be seen, names mean what they last did."""
        if self.view:
            return self.view.records
        return [record for record in self.records if record.present and server_is_alive(record.server)]

    def is_dead(self, instance: str, server: str) -> bool:
        """Of an agent. True only on proof: its server shows that it is gone, or that server has itself ended."""
        if agent := self.agent(instance):
            return not agent.alive
        is_missing_from_its_server = self.view is not None and self.view.server == server
        return is_missing_from_its_server or not server_is_alive(server)

    def living(self, instance: str) -> Record | None:
        """The agent with this instance, unless it is proven dead."""
        record = next((record for record in (*self.present, *self.records) if record.instance == instance), None)
        return record if record and not self.is_dead(instance, record.server) else None

    def steady(self, agent: Agent) -> float:
        """For how many seconds an agent has been seen in its present state."""
        return self.now.awake - self.since[agent.instance][1]

    def settings_of(self, address: str) -> AgentSettings:
        """The config's table for an agent: by its id, its profile, or else its runtime."""
        if not (tables := self.fleet.settings.agents):
            return AgentSettings()
        meant = (record for record in self.present if addresses.answers_to(record, address, self.fleet.runtimes))
        names = [*(name for record in meant for name in (record.id, record.profile, record.tool)), address]
        return next((tables[table] for name in names if (table := addresses.pick(name, tables))), AgentSettings())

    def later(self, now: Instant) -> "FleetSnapshot":
        """The same knowledge, in a round that looks at no pane."""
        return replace(self, now=now, fresh=frozenset())

    def having_seen(self, view: View | None, now: Instant, only: Collection[str] | None = None) -> "FleetSnapshot":
        """The next snapshot, after a look at the whole fleet or at `only` some instances."""
        since, rested, fresh = {}, {}, set()
        for agent in view.agents if view else ():
            instance, before = agent.instance, self.since.get(agent.instance)
            since[instance] = before if before and before[0] is agent.state else (agent.state, now.awake)
            if only is None or instance in only:
                fresh.add(instance)
            is_seen_at_rest = instance in fresh and agent.state in BETWEEN_TURNS
            rested[instance] = now.epoch if is_seen_at_rest else self.rested.get(instance, 0.0)
        return replace(self, now=now, view=view, unseen=None, fresh=frozenset(fresh), since=since, rested=rested)


def look(before: FleetSnapshot, only: Collection[str] | None = None) -> FleetSnapshot:
    """Ask tmux about the whole fleet, or about `only` some instances."""
    view, unseen = None, None
    try:
        view = discover(before.fleet, before.view, only)
    except Unreachable as error:
        unseen = error
    has_same_agents = before.view and view and before.view.records == view.records
    workspace, records = before.fleet.workspace, before.records
    if not has_same_agents:
        records = registry.load_with(workspace, view.records) if view else registry.load(workspace)
    return replace(before.having_seen(view, Instant.now(), only), unseen=unseen, records=records)
