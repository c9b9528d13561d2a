"""The dispatcher's copy of the accepted messages that still need it, by receiver, kept in step with the store."""

from collections.abc import Sequence
from typing import NamedTuple

from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import QUEUED, Kind, Message
from mesh_core.mail.store import MessageStore


class _Orders(NamedTuple):
    by_age: list[Message]  # all of it
    queue: list[Message]  # what is queued, in the order of delivery


class _Mail:
    """One receiver's. The orders are worked out once for each change, since a round asks for them often."""

    def __init__(self) -> None:
        self.by_id: dict[str, Message] = {}
        self._orders: _Orders | None = None

    def put(self, message: Message) -> None:
        self.by_id[message.id], self._orders = message, None

    def drop(self, message: str) -> None:
        del self.by_id[message]
        self._orders = None

    def orders(self) -> _Orders:
        if self._orders is None:
            by_age = sorted(self.by_id.values(), key=lambda message: message.number)
            queued = (message for message in by_age if message.status in QUEUED)
            self._orders = _Orders(by_age, sorted(queued, key=_turn))
        return self._orders


def _turn(message: Message) -> int:
    """What has been begun is finished first. A nudge past a usage limit is next, since the rest wait on that."""
    if message.is_handed_over:
        return 0
    if message.has_refreshed:
        return 1
    if message.kind is Kind.NUDGE:
        return 2
    return 3 if message.is_urgent else 4


class Queues:
    def __init__(self, store: MessageStore) -> None:
        self.store = store
        self._mail: dict[str, _Mail] = {}  # by the receiver's instance
        self._messages: dict[str, Message] = {}  # the same, by id
        self._untold: dict[str, Message] = {}
        self._line, self._generation = 0, -1

    def refresh(self) -> None:
        self.store.refresh()
        index = self.store.index
        if self._generation != index.generation:
            self._mail, self._messages, self._untold = {}, {}, {}
            changed = self.store.for_dispatcher()
        else:
            changed = self.store.admitted_since(self._line) if index.line != self._line else []
        self._line, self._generation = index.line, index.generation
        for message in changed:
            self._file(message)

    def _file(self, message: Message) -> None:
        self._untold.pop(message.id, None)
        if before := self._messages.pop(message.id, None):
            self._mail[before.to_instance].drop(message.id)
            if not self._mail[before.to_instance].by_id:
                del self._mail[before.to_instance]
        if message.untold:
            self._untold[message.id] = message
        elif message.needs_dispatcher:
            self._messages[message.id] = message
            self._mail.setdefault(message.to_instance, _Mail()).put(message)

    def __contains__(self, message: object) -> bool:
        return message in self._messages

    def get(self, message: str) -> Message | None:
        return self._messages.get(message)

    def is_open(self, message: str) -> bool:
        """Whether it is queued, or waits for its reply."""
        found = self.get(message) or self.store.find(message)
        return found is not None and found.active

    def all(self) -> list[Message]:
        return list(self._messages.values())

    def receivers(self) -> list[Endpoint]:
        return [self.to(instance)[0].receiver for instance in self._mail]

    def to(self, instance: str) -> Sequence[Message]:
        """Queued mail and open requests, oldest first."""
        return self._mail[instance].orders().by_age if instance in self._mail else ()

    def queue(self, instance: str) -> Sequence[Message]:
        """In the order of delivery."""
        return self._mail[instance].orders().queue if instance in self._mail else ()

    def owed(self, instance: str) -> list[Message]:
        return [message for message in self.to(instance) if message.owed]

    def untold(self) -> list[Message]:
        """Failures that their senders have not heard of."""
        return sorted(self._untold.values(), key=lambda message: message.number)
