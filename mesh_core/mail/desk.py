"""What the dispatcher knows in one round, and its two ways to act on the bus: `record` and `send`."""

import time
from dataclasses import dataclass, field

from mesh_core.base import bus
from mesh_core.base.errors import Unreachable
from mesh_core.base.processes import server_is_alive
from mesh_core.base.settings import AgentSettings
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.fleet.states import State
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import MESH, Kind, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore

Event = dict[str, object]


@dataclass
class Desk:
    fleet: Fleet
    store: MessageStore
    queues: Queues
    view: View | None = None  # None if the fleet cannot be seen
    unseen: Unreachable | None = None  # and why
    fresh: set[str] = field(default_factory=set)  # the instances that were judged in this round
    records: list[Record] = field(default_factory=list)  # the registry, absent agents included
    since: dict[str, tuple[State, float]] = field(default_factory=dict)  # when each took its state
    rested: dict[str, float] = field(default_factory=dict)  # when each was last seen between turns, since the epoch

    @property
    def present(self) -> list[Record]:
        """While the fleet cannot be seen, names mean what they last did."""
        if self.view:
            return self.view.records
        return [each for each in self.records if each.present and not self.is_dead(each.instance, each.server)]

    def is_dead(self, instance: str, server: str) -> bool:
        """True only on proof: its server shows that it is gone, or that server has itself ended."""
        if instance == OPERATOR or Endpoint.stored("", instance).is_headless:
            return False
        if self.view and (agent := self.view.instance(instance)):
            return not agent.alive
        return bool(self.view and self.view.server == server) or not server_is_alive(server)

    def settings_of(self, address: str) -> AgentSettings:
        """The config's table for an agent: by its id, or else by its runtime."""
        tables = self.fleet.settings.agents
        meant = (each for each in self.present if address in (each.id, each.tool, f"{each.tool}-{each.ordinal}"))
        names = [name for each in meant for name in (each.id, each.tool)] if tables else []
        return next((tables[name] for name in (*names, address) if name in tables), AgentSettings())

    def steady(self, agent: Agent) -> float:
        """For how many seconds an agent has been seen in its present state."""
        return time.monotonic() - self.since[agent.instance][1]

    def record(self, *events: Event) -> None:
        if events:
            bus.append(self.fleet.workspace, *events)
            self.queues.refresh()

    def hold(self, message: Message, reason: str, hold: str) -> list[Event]:
        """The event that says why a message waits, unless the bus already says so."""
        same = message.hold == hold and (message.reason == reason or not hold)
        return [] if same else [bus.event("held", message.id, reason=reason, hold=hold)]

    def send(self, key: str, summary: str, body: str = "", **fields: object) -> str:
        """Post a message from the mesh, once for each key, and return its id. `fields` are a bus event's."""
        message = outbox.derived_id(key)
        if not self.store.find(message):
            fields = {"origin": MESH, "kind": Kind.NOTICE, "to": OPERATOR} | fields
            self.record(outbox.compose(self.fleet.workspace, fields, summary, body, message))
        return message

    def address(self, agent: Agent) -> dict[str, str]:
        """The fields that tie a message from the mesh to one instance."""
        return {
            "to": agent.id,
            "to_instance": agent.instance,
            "server": self.view.server if self.view else "",
        }

    def route_to(self, instance: str) -> dict[str, str]:
        """The same for an instance that may be gone. Empty if it is dead, so that the operator is told instead."""
        record = next((each for each in self.records if each.instance == instance), None)
        if not record or self.is_dead(instance, record.server):
            return {}
        return {"to": record.id, "to_instance": instance, "server": record.server}

    def tell_sender(self, key: str, message: Message, summary: str, body: str = "") -> None:
        """A notice about a message, for its sender, or for the operator if the sender is dead."""
        self.send(f"{key} {message.id}", summary, body, about=message.id, **self.route_to(message.from_instance))
