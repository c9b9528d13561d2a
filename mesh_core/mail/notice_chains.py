"""Stopping agents that keep waking each other with notices, which no hop limit counts.

A notice belongs to the chain of the notice that began its sender's turn. A chain is measured in such turns, not in
depth, so one that fans out is stopped as soon as a ring is.
"""

from dataclasses import replace

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.mail.desk import Desk
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import Kind, Message, MessageStatus

_LOOKS_IDLE_SECONDS = 2.0  # for which an agent may still look at rest after taking a prompt


class ChainStopped(MeshError):
    pass


def linked(message: Message, desk: Desk) -> Message:
    """The message with its place in a chain. Raises ChainStopped, and tells the operator, at the limit."""
    if message.kind is not Kind.NOTICE or message.to_instance == OPERATOR or not (waker := _waker(message, desk)):
        return message
    chain, limit = waker.chain or waker.id, desk.fleet.settings.limits.notice_chain
    if len(desk.store.wakers(chain) | {waker.id}) <= limit:
        return replace(message, woken_by=waker.id, chain=chain)
    desk.send(
        f"chain {chain}",
        f"Stopped a chain of notices: agents woke each other {limit} times (limits.notice_chain), starting with "
        f"{chain}. The last was from {message.sender} to {message.to}. See: agent-mesh log",
    )
    raise ChainStopped(
        f"agents have woken each other with notices {limit} times in a row (limits.notice_chain), so this one was "
        "not sent, and the operator has been told. A notice needs no answer: end your turn."
    )


def _waker(message: Message, desk: Desk) -> Message | None:
    """The notice that began the turn in which a message is sent, if one did."""
    agent = desk.view and desk.view.instance(message.from_instance)
    prompt = agent and desk.store.find(agent.pasted)
    if not prompt or prompt.kind is not Kind.NOTICE or prompt.origin.is_mesh:
        return None
    if prompt.status is not MessageStatus.DELIVERED:
        return prompt  # its turn has begun before we have seen that
    has_rested_since = desk.rested.get(message.from_instance, 0.0) > clock.seconds(prompt.updated) + _LOOKS_IDLE_SECONDS
    return None if has_rested_since else prompt
