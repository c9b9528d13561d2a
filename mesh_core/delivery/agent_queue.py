"""Which of an agent's mail may move now, and why the rest may not. Pure, but for asking who is a person.

Mail that is set aside lets the rest pass, since what would free it may be behind it.
"""

from collections.abc import Sequence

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
    reason, hold = _why_not_yet(owed[0], agent)
    holds += hold_events(queue[first], reason, hold)
    later = queue[first + 1 :]
    unheld = (message for message in later if not _helps_to_answer(message) and message.hold is not hold)
    holds += [events.held(message.id, f"it is behind other mail: {reason}", hold) for message in unheld]
    return [*queue[:first], *filter(_helps_to_answer, later)], holds


def _ends_a_stop(message: Message, queues: Queues) -> bool:
    """A script has a person's rights, but one that gives a name of its own is not whoever pressed the key."""
    return message.sender.partition("@")[0] == OPERATOR and rights.is_a_persons(message, queues.store)


def _is_to_refresh(message: Message) -> bool:
    return message.fresh and not message.has_refreshed


def _helps_to_answer(message: Message) -> bool:
    """Anything but new work."""
    is_new_work = message.kind is Kind.REQUEST and not message.is_question and not message.is_urgent
    return not is_new_work and not _is_to_refresh(message)


def _why_not_yet(owed: Message, agent: Agent) -> tuple[str, Hold]:
    reason = f"{agent.id} owes a reply to {owed.id}, so its conversation is kept until then"
    if owed.stopped_by and agent.state is not State.BUSY:
        ways = f"To have it go on, send word with --no-reply; to give that up: agent-mesh cancel {owed.id}"
        return f"{reason}. That turn was stopped. {ways}", Hold.STOPPED
    if owed.hold.is_stalled:
        return f"{reason}. To give that up: agent-mesh cancel {owed.id}", owed.hold
    return reason, Hold.QUEUED
