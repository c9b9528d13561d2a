"""Many notices that wait for one member of a team are typed as one line, whose note holds them all.

The first is typed, and the others ride with it: each ends as that one does, or is typed later if that one
was withdrawn.
"""

from dataclasses import replace

from mesh_core.base import bus
from mesh_core.base.files import encode
from mesh_core.fleet import teams
from mesh_core.fleet.agent import Agent
from mesh_core.mail import notes
from mesh_core.mail.desk import Desk, Event
from mesh_core.mail.message import Kind, Message, MessageStatus

_ENDINGS = {MessageStatus.DELIVERED: "delivered", MessageStatus.UNCONFIRMED: "unconfirmed"}


def _may_ride(message: Message) -> bool:
    return message.kind in (Kind.NOTICE, Kind.REPLY) and not message.manual


def riders(desk: Desk, first: Message, agent: Agent) -> list[Message]:
    """Once the first has been typed, they stay the same."""
    if not _may_ride(first):
        return []
    rest = [each for each in desk.queues.queue(agent.instance) if each.id != first.id and _may_ride(each)]
    if first.line:
        return [each for each in rest if each.rides_with == first.id]
    return rest if rest and teams.of_member(desk.fleet.workspace, agent.id, agent.instance) else []


def as_typed(first: Message, others: list[Message]) -> tuple[Message, str]:
    """The message whose summary is typed, and the path of its note."""
    if not others:
        return first, first.note
    summary = f"{len(others) + 1} messages, all in the note. The first: {first.summary}"
    return replace(first, summary=summary), replace(first, id=f"{first.id}-all").note


def pack(desk: Desk, first: Message, others: list[Message]) -> list[Event]:
    if first.line or not others:
        return []
    workspace, parts = desk.fleet.workspace, []
    for each in (first, *others):
        heading = f"## {each.id} from {each.sender}" + (f", answering {each.reply_to}" if each.reply_to else "")
        parts += [heading, notes.text(workspace, each.id), *each.envelope_lines]
    notes.write(workspace, f"{first.id}-all", {"to": first.to}, encode("\n" + "\n\n".join(parts) + "\n"))
    return [bus.event("bundled", each.id, rides_with=first.id) for each in others]


def settle(desk: Desk, instance: str) -> None:
    """Give each rider the ending of the message that carried it."""
    events = []
    for rider in (each for each in desk.queues.queue(instance) if each.rides_with and not each.line):
        first = desk.store.find(rider.rides_with)
        if first and first.line and first.status in _ENDINGS:
            events.append(bus.event(_ENDINGS[first.status], rider.id, reason=first.reason or f"with {first.id}"))
    desk.record(*events)
