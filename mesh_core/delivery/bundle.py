"""Many notices that wait for one member of a team are typed as one line, whose note holds them all.

The first is typed, and the others ride with it: each ends as that one does, or is typed later if that one
was withdrawn.
"""

from collections.abc import Sequence
from dataclasses import replace

from mesh_core.base.files import encode
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.agent import Agent
from mesh_core.mail import events, notes
from mesh_core.mail.endpoint import Via
from mesh_core.mail.events import Event
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore

_ENDINGS = {MessageStatus.DELIVERED: events.delivered, MessageStatus.UNCONFIRMED: events.unconfirmed}


def _may_ride(message: Message) -> bool:
    return message.kind in (Kind.NOTICE, Kind.REPLY) and not message.manual


def riders(workspace: Workspace, queue: Sequence[Message], agent: Agent) -> list[Message]:
    """Those that ride with the head of a queue. Once that has been typed, they stay the same."""
    first = queue[0]
    if not _may_ride(first):
        return []
    rest = [message for message in queue[1:] if _may_ride(message)]
    if first.is_handed_over:
        return [message for message in rest if message.rides_with == first.id]
    return rest if rest and teams.of_member(workspace, agent.id, agent.instance) else []


def as_typed(first: Message, others: list[Message]) -> tuple[Message, str]:
    """The message whose summary is typed, and the path of its note."""
    if not others:
        return first, first.note
    summary = f"{len(others) + 1} messages, all in the note. The first: {first.summary}"
    return replace(first, summary=summary), replace(first, id=f"{first.id}-all").note


def pack(workspace: Workspace, first: Message, others: list[Message]) -> list[Event]:
    """Write the note that holds them all."""
    if first.is_handed_over or not others:
        return []
    parts = []
    for message in (first, *others):
        answering = f", answering {message.reply_to}" if message.reply_to else ""
        parts += [f"## {message.id} from {message.sender}{answering}", notes.text(workspace, message.id)]
        parts += message.envelope_lines
    notes.write(workspace, f"{first.id}-all", {"to": first.to}, encode("\n" + "\n\n".join(parts) + "\n"))
    return [events.bundled(rider.id, first.id) for rider in others]


def endings(queue: Sequence[Message], store: MessageStore) -> list[Event]:
    """Give each rider the ending of the message that carried it."""
    happened = []
    for rider in (message for message in queue if message.rides_with and not message.is_handed_over):
        first = store.find(rider.rides_with)
        if first and first.via is Via.TYPED and first.status in _ENDINGS:
            happened.append(_ENDINGS[first.status](rider.id, first.reason or f"with {first.id}", Via.TYPED))
    return happened
