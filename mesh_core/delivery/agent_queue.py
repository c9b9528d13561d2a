"""Which of an agent's mail may move now, and why the rest may not. Pure, but for asking who is a person.

Mail that is set aside lets the rest pass, since what would free it may be behind it.
"""

from collections.abc import Container, Sequence

from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.states import State
from mesh_core.mail import events, rights
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.events import Event
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import hold_events


def why_stopped(agent: Agent) -> str:
    return f"a person stopped {agent.id}; mail waits until they send it something, there or with mesh-send"


def movable(queue: Sequence[Message], agent: Agent, queues: Queues) -> tuple[Sequence[Message], list[Event]]:
    """What may move, in order, and the holds of the rest."""
    holds: list[Event] = []
    if agent.was_stopped:
        passing = {one.id for one in queue if one.is_handed_over or _ends_a_stop(one, queues)}
        unheld = (one for one in queue if one.id not in passing and one.hold is not Hold.STOPPED)
        holds += [events.held(message.id, why_stopped(agent), Hold.STOPPED) for message in unheld]
        queue = [message for message in queue if message.id in passing]
    first = next((number for number, message in enumerate(queue) if _is_to_refresh(message)), None)
    owed = queues.owed(agent.instance) if first is not None else []
    if first is None or not owed:
        return queue, holds
    awaited, later = _awaited_by(owed, queues), queue[first + 1 :]
    if queue[first].id in awaited:
        return queue[:first], [*holds, events.failed(queue[first].id, _why_never(owed[0], agent))]
    reason, hold = _why_not_yet(owed[0], agent)
    holds += hold_events(queue[first], reason, hold)
    passing = {message.id for message in later if _helps_to_answer(message, awaited)}
    unheld = (message for message in later if message.id not in passing and message.hold is not hold)
    holds += [events.held(message.id, f"it is behind other mail: {reason}", hold) for message in unheld]
    return [*queue[:first], *(message for message in later if message.id in passing)], holds


def _awaited_by(owed: Sequence[Message], queues: Queues) -> set[str]:
    """The requests that must be answered before these can be."""
    requests = [message for message in queues.all() if message.awaits_reply]
    awaited, unfollowed = set[str](), list(owed)
    while unfollowed:
        further = [one for one in _in_the_way_of(unfollowed.pop(), requests, queues) if one.id not in awaited]
        awaited.update(request.id for request in further)
        unfollowed += further
    return awaited


def _in_the_way_of(request: Message, requests: Sequence[Message], queues: Queues) -> list[Message]:
    if link := request.receiver.link:  # which of the remote's requests it has led to is not known here
        return [one for one in requests if one.origin.link == link and one.depth > request.depth]
    if request.owed:
        return [one for one in requests if one.parent == request.id]
    ahead = (one for one in queues.queue(request.to_instance) if one.number <= request.number)
    return queues.owed(request.to_instance) if any(map(_is_to_refresh, ahead)) else []


def _ends_a_stop(message: Message, queues: Queues) -> bool:
    """A script has a person's rights, but one that gives a name of its own is not whoever pressed the key."""
    return message.sender.partition("@")[0] == OPERATOR and rights.is_a_persons(message, queues.store)


def _is_to_refresh(message: Message) -> bool:
    return message.fresh and not message.has_refreshed


def _helps_to_answer(message: Message, awaited: Container[str]) -> bool:
    """Anything but new work, and such new work as the answer waits for."""
    is_new_work = message.kind is Kind.REQUEST and not message.is_question and not message.is_urgent
    return (not is_new_work or message.id in awaited) and not _is_to_refresh(message)


def _why_never(owed: Message, agent: Agent) -> str:
    return (
        f"{agent.id} keeps its conversation until it has answered {owed.id}, and that waits for this message. "
        f"Send it without --fresh, or to a new agent: mesh-open --new {agent.kind or agent.tool}."
    )


def _why_not_yet(owed: Message, agent: Agent) -> tuple[str, Hold]:
    reason = f"{agent.id} owes a reply to {owed.id}, so its conversation is kept until then"
    if owed.stopped_by and agent.state is not State.BUSY:
        ways = f"To have it go on, send word with --no-reply; to give that up: agent-mesh cancel {owed.id}"
        return f"{reason}. That turn was stopped. {ways}", Hold.STOPPED
    if owed.hold.is_stalled:
        return f"{reason}. To give that up: agent-mesh cancel {owed.id}", owed.hold
    return reason, Hold.QUEUED
