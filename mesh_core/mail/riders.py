"""Answers and notices may go to an agent in another message's prompt. That one is their carrier, and they ride."""

from mesh_core.mail import packed_message
from mesh_core.mail.endpoint import Mode
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.store import MessageStore

# A rider was posted after its carrier, and before the carrier's last event. So the search does not grow with the bus.
_QUERY = """
    SELECT fields FROM messages
    WHERE number > ?1 AND number <= (SELECT changed FROM messages WHERE number = ?1) AND rides_with = ?2
    ORDER BY number
"""


def may_share_a_prompt(message: Message) -> bool:
    return message.kind in (Kind.NOTICE, Kind.REPLY) and message.modes == {Mode.QUEUE} and not message.expires


def of(carrier: Message, store: MessageStore) -> list[Message]:
    """Those that ride with it, or did. Oldest first."""
    if not may_share_a_prompt(carrier):
        return []
    found = (packed_message.unpack(row[0]) for row in store.index.rows(_QUERY, carrier.number, carrier.id))
    return [rider for rider in found if rider.to_instance == carrier.to_instance and rider.via in (None, carrier.via)]
