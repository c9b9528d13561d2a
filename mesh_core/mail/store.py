"""Every message's present state, from the index of the bus."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mesh_core.base import bus
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.index import Index
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.link import Link
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.mail import fold, message_index, notes, packed_message, text_search
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import HELD, ID, QUEUED, Kind, Message, MessageStatus, describe
from mesh_core.mail.message_index import Lane, MessageIntake, Todo
from mesh_core.mail.usage import Usage

_MOST_UNADMITTED = 1000  # that a query gives; there may be any number
_PAGE = 500  # messages that are loaded at once, in a search
_ON_A_LINK = "(far_sender GLOB ?1 OR far_receiver GLOB ?1)"


def _instances(link: Link) -> str:
    return Endpoint.remote(link, "*").instance


def _was_given_to_a_model(message: Message) -> bool:
    has_a_model = bool(message.to_instance) and not message.receiver.is_mailbox
    return message.kind is Kind.REQUEST and message.via is not None and has_a_model


@dataclass(frozen=True)
class Filter:
    agent: str = ""
    status: str = ""
    since: str = ""
    until: str = ""
    text: str = ""
    aliases: tuple[str, ...] = ()  # other names of `agent`

    def condition(self) -> tuple[str, list[str]]:
        """For all but `text`, which is mostly in the notes."""
        tests = {
            "status = ?": self.status if self.status != HELD else "",
            "status = ? AND is_held": MessageStatus.PENDING if self.status == HELD else "",
            "sent >= ?": self.since,
            "sent < ?": self.until,
        }
        given = {test: value for test, value in tests.items() if value}
        names = [self.agent, *self.aliases] if self.agent else []
        by_name = [f"({' OR '.join('? IN (sender, receiver)' for _ in names)})"] if names else []
        return " AND ".join([*by_name, *given]) or "TRUE", [*names, *given.values()]


_EVERYTHING = Filter()


class MessageStore:
    """Queries see the bus as it was at the last `refresh`, or at the first query."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        meaning = fold.signature() + packed_message.COMMON_WORDS.decode()
        self.index = Index(workspace, message_index.TABLES, MessageIntake, meaning)
        self.refresh = self.index.refresh

    def record(self, *events: dict[str, object]) -> None:
        if events:
            bus.append(self.workspace, *events)
            self.refresh()

    def _select(self, where: str, *values: object) -> list[Message]:
        rows = self.index.rows(f"SELECT fields FROM messages WHERE {where}", *values)
        return [packed_message.unpack(fields) for (fields,) in rows]

    def _in_order(self, where: str, *values: object) -> list[Message]:
        return sorted(self._select(where, *values), key=lambda message: message.number)

    def find(self, message: str) -> Message | None:
        return next(iter(self._select("id = ?", message)), None) if ID.fullmatch(message) else None

    def get(self, message: str) -> Message:
        if found := self.find(message):
            return found
        recent = [other.id for other in self.latest(200)]
        raise MeshError(f"there is no message {message!r}.{suggest(message, recent)} agent-mesh log lists them.")

    def describe(self, message: Message) -> dict[str, Any]:
        return describe(message, self.find, lambda named: notes.place(self.workspace, named))

    def for_dispatcher(self) -> list[Message]:
        return self._in_order("todo = ?", Todo.DISPATCH)

    def active(self) -> list[Message]:
        """Queued mail, open requests and untold failures. Of a great many that wait for admission, only some."""
        admitted = self._select("todo IN (?, ?)", Todo.DISPATCH, Todo.ANSWER)
        waiting = [message for lane in Lane for message in self._select("lane = ? LIMIT ?", lane, _MOST_UNADMITTED)]
        return sorted([*admitted, *waiting], key=lambda message: message.number)

    def unadmitted_from(self, origin: Origin) -> list[Message]:
        return self._select("lane = ? AND source = ? LIMIT ?", Lane.POSTED, str(origin), _MOST_UNADMITTED)

    def has_unadmitted_reply(self, request: str) -> bool:
        return bool(self.index.rows("SELECT 1 FROM messages WHERE answers = ? LIMIT 1", request))

    def asked_of_a_person(self, sender: str) -> list[Message]:
        """The oldest of an outside sender's open requests to the operator, if it has any."""
        return self._select("todo = ? AND sender = ? ORDER BY number LIMIT 1", Todo.ANSWER, sender)

    def unread(self, instance: str = OPERATOR) -> list[Message]:
        """A mailbox's mail."""
        return self._in_order("unread_by = ?", instance)

    def newest_unread(self, most: int, instance: str = OPERATOR) -> list[Message]:
        """Oldest first."""
        return self._select("unread_by = ? ORDER BY number DESC LIMIT ?", instance, most)[::-1]

    def count_unread(self, instance: str = OPERATOR) -> int:
        return int(self.index.rows("SELECT count(*) FROM messages WHERE unread_by = ?", instance)[0][0])

    def mailboxes_with_mail(self) -> list[str]:
        """Their instances. It steps through the index, so a full mailbox costs no more than any other."""
        found = [""]
        while rows := self.index.rows(
            "SELECT unread_by FROM messages WHERE unread_by > ? ORDER BY 1 LIMIT 1", found[-1]
        ):
            found.append(rows[0][0])
        return found[1:]

    def overdue(self, now: str) -> list[Message]:
        """Those that may expire, and whose time is up."""
        return self._in_order("expires <= ?", now)

    def has_any_that_may_expire(self) -> bool:
        return bool(self.index.rows("SELECT 1 FROM messages WHERE expires IS NOT NULL LIMIT 1"))

    def queued(self) -> list[Message]:
        return [message for message in self.active() if message.status in QUEUED]

    def orphaned(self) -> list[Message]:
        maybe = self._in_order("todo IN (?, ?)", Todo.RESEND, Todo.DISPATCH)
        return [message for message in maybe if message.is_to_be_resent]

    def engaged(self) -> set[str]:
        """The instances that have queued mail or owe a reply."""
        self.refresh()
        return {message.to_instance for message in self.active() if message.is_open}

    def admitted_since(self, line: int) -> list[Message]:
        """Those that a later bus line has changed, but for any that still wait for admission."""
        return self._select("changed > ? AND lane IS NULL ORDER BY changed", line)

    def later_mail_to(self, name: str, line: int) -> list[Message]:
        """A receiver's messages that a later bus line has changed."""
        return self._select("changed > ? AND receiver = ?", line, name)

    def changed_since(self, line: int, wanted: Filter = _EVERYTHING) -> list[Message]:
        where, values = wanted.condition()
        changed = self._select(f"changed > ? AND {where} ORDER BY changed", line, *values)
        return [message for message in changed if text_search.holds(self.workspace, message, wanted.text)]

    def open_on(self, link: Link) -> list[Message]:
        """A link's mail, both ways, that is not done with."""
        admitted = self._select(f"todo IN (?2, ?3) AND {_ON_A_LINK}", _instances(link), Todo.DISPATCH, Todo.ANSWER)
        waiting = self.unadmitted_from(Origin(OriginKind.LINK, link.key))
        return sorted([*admitted, *waiting], key=lambda message: message.number)

    def changed_on(self, link: Link, line: int) -> list[Message]:
        return self._in_order(f"changed > ?2 AND {_ON_A_LINK}", _instances(link), line)

    def links_changed_since(self, line: int) -> set[Link]:
        query = "SELECT DISTINCT far_sender, far_receiver FROM messages WHERE changed > ?"
        instances = {instance for row in self.index.rows(query, line) for instance in row if instance}
        return {link for instance in instances if (link := Endpoint.stored("", instance).link)}

    def children(self, message: str) -> list[Message]:
        return self._in_order("parent = ?", message)

    def latest(self, count: int, wanted: Filter = _EVERYTHING) -> list[Message]:
        """The newest that pass the filter, oldest first."""
        where, values = wanted.condition()
        if not wanted.text:
            return self._select(f"{where} ORDER BY number DESC LIMIT ?", *values, count)[::-1]
        candidates = self.newest_first(wanted)
        found = (message for message in candidates if text_search.holds(self.workspace, message, wanted.text))
        return list(islice(found, count))[::-1]

    def newest_first(self, wanted: Filter = _EVERYTHING) -> Iterator[Message]:
        """All that meet the filter's condition, loaded as they are asked for."""
        (where, values), before = wanted.condition(), sys.maxsize
        while page := self._select(f"number < ? AND {where} ORDER BY number DESC LIMIT ?", before, *values, _PAGE):
            yield from page
            before = page[-1].number

    def count_sent(self, sender: str, receiver: str, since: str) -> int:
        """Of those that were accepted, replies aside."""
        query = "SELECT count(*) FROM messages WHERE is_counted AND sender = ? AND receiver = ? AND sent > ?"
        return int(self.index.rows(query, sender, receiver, since)[0][0])

    def wakers(self, chain: str) -> set[str]:
        """The notices of a chain that woke an agent which then sent another."""
        query = "SELECT DISTINCT woken_by FROM messages WHERE chain = ?"
        return {row[0] for row in self.index.rows(query, chain)}

    def usage_of(self, ids: Iterable[str]) -> dict[str, Usage | None]:
        """By message, in one query. None is for a request that an agent or a run was given, and has no report.

        Any other message without one is left out, since no model has worked on it.
        """
        messages = self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))
        return {message.id: message.usage for message in messages if message.usage or _was_given_to_a_model(message)}

    def answers(self, request: Message) -> list[Message]:
        """All that its receiver has replied, in order."""
        return list(filter(None, map(self.find, dict.fromkeys([*request.remarks, request.reply]))))

    def open_questions(self, request: Message) -> list[Message]:
        return [question for question in map(self.find, request.questions) if question and question.awaits_reply]

    def skipped(self, after: int = 0, most: int = 20) -> list[tuple[int, str]]:
        """The number of each bus line that could not be used, and why."""
        return self.index.rows("SELECT line, why FROM skipped WHERE line > ? ORDER BY line LIMIT ?", after, most)

    def last_skipped(self, most: int) -> list[tuple[int, str]]:
        """The newest first."""
        return self.index.rows("SELECT line, why FROM skipped ORDER BY line DESC LIMIT ?", most)

    def count_skipped(self, after: int = 0) -> int:
        return int(self.index.rows("SELECT count(*) FROM skipped WHERE line > ?", after)[0][0])
