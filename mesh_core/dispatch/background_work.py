"""Whether an agent's background subagents and commands are still at work on a request.

Only those that began after the request was typed count, so a server that was left running earlier holds nothing up.
"""

from collections.abc import Collection

from mesh_core.base import clock
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.message import Message


def on_the_task(agent: Agent, request: Message, snapshot: FleetSnapshot) -> bool:
    return bool(begun_for(request, agent.background)) and not is_overdue(request, snapshot)


def begun_for(request: Message, running: Collection[str]) -> set[str]:
    return set(running) - set(request.running_before)


def is_overdue(request: Message, snapshot: FleetSnapshot) -> bool:
    """A plan's step has a time limit of its own. Any other request would wait for ever on a server that it started."""
    waited = snapshot.now.epoch - clock.seconds(request.updated)
    return not request.needs_verdict and waited > snapshot.fleet.settings.background_seconds
