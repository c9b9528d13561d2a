"""The prompt that goes through a channel."""

import os
from collections.abc import Sequence

from mesh_core.delivery import prompt_text
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message


def compose(queue: Sequence[Message], agent: Agent, fleet: Fleet) -> tuple[str, list[Event]]:
    """The text for the head of a queue, and the events that say which others ride with it."""
    note = os.path.join(fleet.workspace.root, queue[0].note)
    return prompt_text.typed_line(queue[0], note, "mesh-reply", lambda _: True), []
