"""Stopping a turn, and starting a new conversation, by keys."""

from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore


class KeyControl:
    def __init__(self, store: MessageStore) -> None:
        self._store = store

    def has_begun(self, message: Message, agent: Agent) -> bool:
        """Whether any key has been sent for this message."""
        return agent.option("keyed").startswith(message.id)

    def interrupt(self, message: Message, agent: Agent, snapshot: FleetSnapshot) -> ControlStep:
        return ControlStep(Progress.FAILED, f"{agent.tool} has no keys for that")

    def fresh(self, message: Message, agent: Agent, snapshot: FleetSnapshot) -> ControlStep:
        return ControlStep(Progress.FAILED, f"{agent.tool} has no keys for that")
