"""Telling senders of their messages that failed. There may be many at once, as when a receiver dies.

A mailbox gets a notice for each, since programs find theirs by its `about`. For an agent, each notice is a turn, so
many failures share one.
"""

from collections.abc import Sequence

from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, receivers
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import Message
from mesh_core.mail.writer import BusWriter, MeshMessage

_MOST_FOR_AN_AGENT = 10  # notices at once
_MOST_IN_A_ROUND = 20  # for a mailbox; the rest stay untold until the next
_LIST_FAILED = "agent-mesh log --status failed"


def tell(failures: Sequence[Message], writer: BusWriter, snapshot: FleetSnapshot) -> None:
    instances = {message.from_instance for message in failures}
    endpoints = {instance: receivers.agent_or_mailbox(instance, snapshot) for instance in instances}
    by_sender: dict[Endpoint, list[Message]] = {}
    for message in failures:
        by_sender.setdefault(endpoints[message.from_instance], []).append(message)
    for sender, messages in by_sender.items():
        told = messages[:_MOST_IN_A_ROUND] if sender.is_mailbox else messages
        if sender.is_mailbox or len(told) <= _MOST_FOR_AN_AGENT:
            for message in told:
                writer.send(_of_one(message, sender))
        else:
            writer.send(_of_many(told, sender))
        writer.record(*(events.told(message.id) for message in told))


def _outcome(message: Message) -> str:
    return f"{message.id} to {message.to or 'its receiver'} is {message.status}: {message.reason}"


def _of_one(message: Message, sender: Endpoint) -> MeshMessage:
    options = "[--to ID]" if message.from_instance else "[--to ID] [--from ID]"
    options += " [--no-fresh]" if message.fresh else ""
    body = f"It said: {message.summary}\n\nTo send it again: agent-mesh resend {message.id} {options}"
    if message.is_bare and not message.accepted:
        body += f"\n\nMore of its sender's lines that are refused like this get no notice. See: {_LIST_FAILED}"
    return MeshMessage(f"lost {message.id}", _outcome(message), body, sender, about=message.id)


def _of_many(messages: Sequence[Message], sender: Endpoint) -> MeshMessage:
    first, last = messages[0], messages[-1]
    summary = f"{len(messages)} messages did not get through, and the note lists them. The first: {_outcome(first)}"
    advice = (
        "To send one again: agent-mesh resend MSG [--to ID]. For all whose receiver died: agent-mesh resend --orphaned"
    )
    body = "\n".join([advice, "", *(_outcome(message)[:300] for message in messages)])
    return MeshMessage(f"lost {first.id} to {last.id}", summary, body, sender, about=first.id)
