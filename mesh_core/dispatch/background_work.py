"""Whether an agent's background subagents and commands are still at work on a request.

Only those that began after the request was typed count, so a server that was left running earlier holds nothing up.
"""

import time
from collections.abc import Collection

from mesh_core.base import clock
from mesh_core.fleet.agent import Agent
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import Message


def on_the_task(desk: Desk, agent: Agent, request: Message) -> bool:
    return bool(begun_for(request, agent.background)) and not is_overdue(desk, request)


def begun_for(request: Message, running: Collection[str]) -> set[str]:
    return set(running) - set(request.running_before)


def is_overdue(desk: Desk, request: Message) -> bool:
    """A plan's step has a time limit of its own. Any other request would wait for ever on a server that it started."""
    waited = time.time() - clock.seconds(request.updated)
    return not request.needs_verdict and waited > desk.fleet.settings.background_seconds
