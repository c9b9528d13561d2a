"""The messages that wait for admission, a sender at a time. No query here costs more with a longer backlog."""

from collections.abc import Callable, Iterator
from itertools import islice

from mesh_core.base.index import Index
from mesh_core.mail import packed_message
from mesh_core.mail.message import Message
from mesh_core.mail.message_index import UNPACKED_AT_ONCE, Lane, MessageIntake

_SOURCES_A_TURN = 100


class Unadmitted:
    """Without `with_held`, a query leaves out the messages that are held until there is a fleet."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._last_unpacked: str | None = None  # the source

    def sources(self, lane: Lane, after: str | None, with_held: bool) -> list[str]:
        """Some of those that have mail waiting, in a circle that starts after one of them."""
        query = f"SELECT source FROM {_waiting(with_held)} AND source {{}} ? ORDER BY source LIMIT 1"
        return _in_a_circle(lambda test, source: self._index.rows(query.format(test), lane, source), after)

    def oldest(self, lane: Lane, source: str, most: int, with_held: bool) -> list[Message]:
        query = f"SELECT fields FROM {_waiting(with_held)} AND source = ? ORDER BY number LIMIT ?"
        return [packed_message.unpack(fields) for (fields,) in self._index.rows(query, lane, source, most)]

    def has_held(self) -> bool:
        return any(self._index.rows(f"SELECT 1 FROM {_waiting(True)} AND is_held LIMIT 1", lane) for lane in Lane)

    def unpack_backlog(self, with_held: bool) -> None:
        """Make messages of the next few bare lines of each sender that has none waiting."""
        query = "SELECT source FROM backlog WHERE source {} ? ORDER BY source LIMIT 1"
        sources = _in_a_circle(lambda test, source: self._index.rows(query.format(test), source), self._last_unpacked)
        self._last_unpacked = sources[-1] if sources else None
        if not (wanting := [source for source in sources if not self.oldest(Lane.BARE, source, 1, with_held)]):
            return

        def unpack(intake: MessageIntake) -> None:
            for source in wanting:
                intake.unpack(source, UNPACKED_AT_ONCE // len(wanting))

        self._index.change(unpack)

    def unpack_whole_backlog(self) -> None:
        while self._index.rows("SELECT 1 FROM backlog LIMIT 1"):
            self._index.change(MessageIntake.unpack_any)


def _waiting(with_held: bool) -> str:
    if with_held:
        return "messages INDEXED BY by_turn WHERE lane = ?"
    return "messages INDEXED BY by_unheld_turn WHERE lane = ? AND NOT is_held"


def _in_a_circle(first: Callable[[str, str], list[tuple[str]]], after: str | None) -> list[str]:
    """`first(test, source)` finds the least source that compares so with the given one."""

    def from_there(test: str, source: str) -> Iterator[str]:
        while rows := first(test, source):
            test, source = ">", rows[0][0]
            yield source

    later = list(islice(from_there(">", after), _SOURCES_A_TURN)) if after is not None else []
    from_the_start = islice(from_there(">=", ""), _SOURCES_A_TURN - len(later))
    return list(dict.fromkeys([*later, *from_the_start]))
