"""Waiting on messages, and finding a mailbox's mail."""

from collections.abc import Callable, Iterator, Sequence

from mesh_core.base import polling
from mesh_core.mail.endpoint import OPERATOR, Endpoint, Via
from mesh_core.mail.message import QUEUED, Kind, Message
from mesh_core.mail.store import MessageStore

_REVIVE_SECONDS = 0.5


def is_settled(message: Message) -> bool:
    """Delivered, refused or held: all that a plain `send` waits for."""
    return message.status not in QUEUED or bool(message.hold)


def is_finished(message: Message) -> bool:
    return message.status not in QUEUED and not message.awaits_reply


def is_stalled(message: Message) -> bool:
    return message.hold.is_stalled


def question(message: Message) -> str:
    """What a person is told of a request that waits for their answer."""
    whose = "your" if message.to_instance == OPERATOR else f"{message.to}'s"
    return f"{message.sender} waits for {whose} answer (mesh-reply {message.id} '...'): {message.summary[:200]}"


def watch(
    store: MessageStore, ids: Sequence[str], seconds: float, revive: Callable[[], object]
) -> Iterator[list[Message]]:
    """The messages as they are now, and again at each change of the bus, until the time is up."""
    line, revived = -1, 0.0
    for waited in polling.watch(seconds):
        store.refresh()
        if store.index.line != line:
            line = store.index.line
            yield [store.get(message) for message in ids]
        if waited < seconds and waited - revived > _REVIVE_SECONDS:
            revived = waited
            revive()


def mail_for(store: MessageStore, instance: str) -> list[Message]:
    """What a mailbox's owner has not seen. --manual text is for a person to pass on, so it is left out."""
    if Endpoint.stored("", instance).is_mailbox:
        return store.unread(instance)
    its_own = (message for message in store.for_dispatcher() if message.to_instance == instance)
    waiting = (message for message in its_own if message.status in QUEUED and not message.is_handed_over)
    return [message for message in waiting if _may_be_printed(message)]


def _may_be_printed(message: Message) -> bool:
    may_go_natively = message.steer and not message.hold  # at any moment, although its receiver is busy
    needs_its_transport = message.manual or message.fresh or message.interrupt or may_go_natively
    return not needs_its_transport and message.kind is not Kind.NUDGE


def is_being_steered(store: MessageStore, instance: str) -> bool:
    """Whether a message waits inside an agent's runtime for the running command to end."""
    its_own = (message for message in store.for_dispatcher() if message.to_instance == instance)
    return any(message.steer and message.status in QUEUED and message.via is Via.NATIVE for message in its_own)
