"""The dispatcher's copy of the messages that still need it, kept in step with the store."""

from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore

# Piles beside the receivers' instances. The fold lets no lone surrogate through, so no event can name these.
_UNADMITTED, _UNTOLD = "\ud800unadmitted", "\ud800untold"


class Queues:
    def __init__(self, store: MessageStore) -> None:
        self._store = store
        self._piles: dict[str, dict[str, Message]] = {}
        self._pile_of: dict[str, str] = {}
        self._line, self._generation = 0, -1

    def refresh(self) -> None:
        self._store.refresh()
        index = self._store.index
        if self._generation != index.generation:
            self._piles, self._pile_of = {}, {}
            changed = self._store.active()
        else:
            changed = self._store.changed_since(self._line) if index.line != self._line else []
        self._line, self._generation = index.line, index.generation
        for message in changed:
            self._file(message)

    def _file(self, message: Message) -> None:
        if (before := self._pile_of.pop(message.id, None)) is not None:
            del self._piles[before][message.id]
            if not self._piles[before]:
                del self._piles[before]
        if message.active:
            pile = _UNTOLD if message.untold else message.to_instance if message.accepted else _UNADMITTED
            self._piles.setdefault(pile, {})[message.id] = message
            self._pile_of[message.id] = pile

    def get(self, message: str) -> Message | None:
        pile = self._pile_of.get(message)
        return None if pile is None else self._piles[pile][message]

    def all(self) -> list[Message]:
        return [message for pile in self._piles.values() for message in pile.values()]

    def to(self, instance: str) -> list[Message]:
        """Queued mail and open requests, oldest first."""
        return sorted(self._piles.get(instance, {}).values(), key=lambda message: message.number)

    def receivers(self) -> list[str]:
        return [pile for pile in self._piles if pile not in (_UNADMITTED, _UNTOLD)]

    def unadmitted(self) -> list[Message]:
        return [message for message in self.to(_UNADMITTED) if message.status is MessageStatus.PENDING]

    def untold(self) -> list[Message]:
        return self.to(_UNTOLD)

    def queue(self, instance: str) -> list[Message]:
        """In the order of delivery: what is being typed, a nudge past a usage limit, then the oldest."""
        waiting = (message for message in self.to(instance) if message.status in QUEUED)
        return sorted(waiting, key=lambda message: (not message.line, message.kind is not Kind.NUDGE))

    def owed(self, instance: str) -> list[Message]:
        return [message for message in self.to(instance) if message.owed]
