"""Stopping agents that keep waking each other with notices, which no hop limit counts.

A notice belongs to the chain of the notice that began its sender's turn. A chain is measured in such turns, not in
depth, so one that fans out is stopped as soon as a ring is.
"""

from dataclasses import replace

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import riders
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import MeshMessage

_LOOKS_IDLE_SECONDS = 2.0  # for which an agent may still look at rest after taking a prompt


class ChainStopped(MeshError):
    """Its sender gets no notice of the refusal, which would wake it and start the chain anew. The operator does."""

    def __init__(self, message: Message, chain: str, limit: int) -> None:
        super().__init__(
            f"agents have woken each other with notices {limit} times in a row (limits.notice_chain), so this one was "
            "not sent, and the operator has been told. A notice needs no answer: end your turn."
        )
        self.notice = MeshMessage(
            f"chain {chain}",
            f"Stopped a chain of notices: agents woke each other {limit} times (limits.notice_chain), starting with "
            f"{chain}. The last was from {message.sender} to {message.to}. See: agent-mesh log",
        )


def linked(message: Message, store: MessageStore, snapshot: FleetSnapshot) -> Message:
    """The message with its place in a chain. Raises ChainStopped at the limit."""
    wakes_an_agent = message.kind is Kind.NOTICE and not message.receiver.is_mailbox
    if not wakes_an_agent or not (waker := _waker(message, store, snapshot)):
        return message
    chain, limit = waker.chain or waker.id, snapshot.fleet.settings.limits.notice_chain
    if length(chain, store, waker.id) > limit:
        raise ChainStopped(message, chain, limit)
    return replace(message, woken_by=waker.id, chain=chain)


def length(chain: str, store: MessageStore, *more_wakers: str) -> int:
    """The turns that a chain has begun, with those on other machines before its first notice came here."""
    first = store.find(chain)
    return len(store.wakers(chain).union(more_wakers)) + (first.earlier_wakes if first else 0)


def _waker(message: Message, store: MessageStore, snapshot: FleetSnapshot) -> Message | None:
    """The notice that began the turn in which a message is sent, if one did."""
    agent = snapshot.agent(message.from_instance)
    prompt = store.find(agent.last_message) if agent else None
    if not prompt or _has_rested_since(prompt, snapshot):
        return None
    in_the_prompt = (prompt, *riders.of(prompt, store))
    notices = [notice for notice in in_the_prompt if notice.kind is Kind.NOTICE and not notice.origin.is_mesh]
    # Of several, the one with the longest chain, or any new notice in the same prompt would start a ring anew.
    lengths = {chain: length(chain, store) for chain in {notice.chain or notice.id for notice in notices}}
    return max(notices, key=lambda notice: lengths[notice.chain or notice.id], default=None)


def _has_rested_since(prompt: Message, snapshot: FleetSnapshot) -> bool:
    if prompt.status is not MessageStatus.DELIVERED:
        return False  # its turn has begun before we have seen that
    looks_busy_by = clock.seconds(prompt.updated) + _LOOKS_IDLE_SECONDS
    return snapshot.rested.get(prompt.to_instance, 0.0) > looks_busy_by
