"""Saying why mail waits behind other mail."""

from collections.abc import Sequence

from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.mail import events
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message


def hold_the_rest(rest: Sequence[Message], agent: Agent, first_reason: str, first_hold: Hold) -> list[Event]:
    """Later mail is told only when the kind of hold changes, so that a long queue does not flood the bus."""
    if first_hold.is_stalled:
        reason, hold = f"it is behind other mail: {first_reason}", first_hold
    else:
        reason, hold = f"it is behind other mail for {agent.id}", Hold.QUEUED
    return [events.held(message.id, reason, hold) for message in rest if message.hold is not hold]
