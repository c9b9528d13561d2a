"""Messages with a time limit. One fails at its time only on proof that its receiver cannot have it.

- The router ends one that no transport has begun on, and one that lies unread in a mailbox.
- A transport ends one that it has begun on, if it finds that the text never left. Otherwise it sees that one through.
- A command that prints such a message says so on the bus first, and the order of the two lines decides.
"""

from mesh_core.base import clock
from mesh_core.mail import events
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message


def is_overdue(message: Message, now: float) -> bool:
    """`now` is in seconds since the epoch."""
    return message.may_expire and message.expires <= clock.stamp(now)


def is_untouched(message: Message) -> bool:
    """Whether the bus alone proves that nothing was done for it. The keys for --fresh or --interrupt leave no event."""
    may_have_sent_keys = (message.fresh or message.interrupt) and not message.receiver.is_headless
    return bool(message.unread_by) or not (message.is_handed_over or may_have_sent_keys)


def why(message: Message) -> str:
    verb = "read" if message.unread_by else "taken"
    hold = f" ({message.reason.rstrip('.')})" if message.hold else ""
    return f"it expired at {clock.local(message.expires)}, before {message.to} had {verb} it{hold}"


def failure(message: Message) -> Event:
    return events.expired(message.id, why(message))
