"""Every message's present state, from the index of the bus."""

import json
import sqlite3
from dataclasses import dataclass, replace
from typing import Any

from mesh_core.base import bus
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.index import Index, Intake
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.origin import Origin
from mesh_core.mail import bare_lines, notes
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.fold import FROM_TEXT, TRANSITIONS, fold
from mesh_core.mail.message import ID, QUEUED, Message, MessageStatus, describe

# `changed` is the bus line that last changed a message. `todo` lists the few that need someone.
_TABLES = """
    CREATE TABLE messages (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE, changed INTEGER, todo TEXT,
        sender TEXT, receiver TEXT, sent TEXT, parent TEXT, chain TEXT, status TEXT, fields TEXT
    );
    CREATE INDEX by_change ON messages (changed);
    CREATE INDEX by_todo ON messages (todo) WHERE todo IS NOT NULL;
    CREATE INDEX by_sender ON messages (sender, receiver, sent);
    CREATE INDEX by_parent ON messages (parent) WHERE parent IS NOT NULL;
    CREATE INDEX by_chain ON messages (chain) WHERE chain IS NOT NULL;
"""
_BLANK = vars(Message(""))
_MOST_HELD = 100


def _load(stored: str) -> Message:
    values = json.loads(stored)
    return Message(**values | {name: read(values[name]) for name, read in FROM_TEXT.items() if name in values})


def todo(message: Message) -> str | None:
    """Why a message still needs someone, if it does."""
    if message.active:
        return "unread and active" if _unread(message) else "active"
    return "unread" if _unread(message) else "orphaned" if message.orphaned and not message.resent else None


def _unread(message: Message) -> bool:
    return message.to_instance == OPERATOR and message.status is MessageStatus.DELIVERED and not message.read


class _Intake(Intake):
    """A message's events mostly come close together, so its row is written once for them all."""

    def __init__(self, database: sqlite3.Connection) -> None:
        super().__init__(database)
        self._held: dict[str, tuple[Message, int]] = {}  # each with the line that last changed it

    def take(self, event: dict[str, Any], number: int, offset: int) -> None:
        is_bare = "event" not in event
        event = bare_lines.as_event(event, number) if is_bare else event
        name, about = event["event"], event.get("id")
        if not isinstance(name, str) or not isinstance(about, str):
            raise ValueError("an event needs a name and an id")
        if name != "message" and name not in TRANSITIONS:
            return  # about something other than a message
        if not ID.fullmatch(about):
            raise ValueError("the id is not a message's")
        before = self._held[about][0] if about in self._held else self._stored(about)
        after = fold(before, event, number)
        if after and after is not before:
            self._held[about] = replace(after, bare_offset=offset) if is_bare else after, number
        if len(self._held) >= _MOST_HELD:
            self.store()

    def _stored(self, message: str) -> Message | None:
        row = self.database.execute("SELECT fields FROM messages WHERE id = ?", (message,)).fetchone()
        return _load(row[0]) if row else None

    def store(self) -> None:
        rows = (_row(*each) for each in self._held.values())
        self.database.executemany("INSERT OR REPLACE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._held = {}


def _row(message: Message, changed: int) -> tuple[object, ...]:
    values = {key: value for key, value in vars(message).items() if value != _BLANK[key] or key in ("kind", "status")}
    return (
        *(message.number, message.id, changed, todo(message), message.sender, message.to),
        *(
            message.sent,
            message.parent or None,
            message.chain or None,
            message.status.value,
            json.dumps(values, default=str),
        ),
    )


@dataclass(frozen=True)
class Filter:
    agent: str = ""
    status: str = ""
    since: str = ""
    until: str = ""

    def condition(self) -> tuple[str, list[str]]:
        tests = {
            "? IN (sender, receiver)": self.agent,
            "status = ?": self.status,
            "sent >= ?": self.since,
            "sent < ?": self.until,
        }
        given = {test: value for test, value in tests.items() if value}
        return " AND ".join(given) or "TRUE", list(given.values())


_EVERYTHING = Filter()


class MessageStore:
    """Queries see the bus as it was at the last `refresh`, or at the first query."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.index = Index(workspace, _TABLES, _Intake, fold="")
        self.refresh = self.index.refresh

    def record(self, *events: dict[str, object]) -> None:
        if events:
            bus.append(self.workspace, *events)
            self.refresh()

    def _select(self, where: str, *values: object) -> list[Message]:
        return [_load(row[0]) for row in self.index.rows(f"SELECT fields FROM messages WHERE {where}", *values)]

    def _with_todo(self, *needs: str) -> list[Message]:
        found = self._select(f"todo IN ({', '.join('?' * len(needs))})", *needs)
        return sorted(found, key=lambda message: message.number)

    def find(self, message: str) -> Message | None:
        return next(iter(self._select("id = ?", message)), None) if ID.fullmatch(message) else None

    def get(self, message: str) -> Message:
        if found := self.find(message):
            return found
        recent = [each.id for each in self.latest(200)]
        raise MeshError(f"there is no message {message!r}.{suggest(message, recent)} agent-mesh log lists them.")

    def describe(self, message: Message) -> dict[str, Any]:
        return describe(message, self.find, lambda each: notes.place(self.workspace, each))

    def active(self) -> list[Message]:
        return self._with_todo("active", "unread and active")

    def unadmitted(self) -> list[Message]:
        return [message for message in self.active() if message.is_unadmitted]

    def unadmitted_from(self, origin: Origin) -> list[Message]:
        return [message for message in self.unadmitted() if message.origin == origin]

    def has_unadmitted_reply(self, request: str) -> bool:
        return any(message.reply_to == request for message in self.unadmitted())

    def unread(self) -> list[Message]:
        """The operator's mail."""
        return self._with_todo("unread", "unread and active")

    def count_unread(self) -> int:
        query = "SELECT count(*) FROM messages WHERE todo IN ('unread', 'unread and active')"
        return int(self.index.rows(query)[0][0])

    def queued(self) -> list[Message]:
        return [message for message in self.active() if message.status in QUEUED]

    def orphaned(self) -> list[Message]:
        return [each for each in self._with_todo("orphaned", "active") if each.orphaned and not each.resent]

    def engaged(self) -> set[str]:
        """The instances that have queued mail or owe a reply."""
        self.refresh()
        return {each.to_instance for each in self.active() if each.status in QUEUED or each.awaits_reply}

    def changed_since(self, line: int, wanted: Filter = _EVERYTHING) -> list[Message]:
        where, values = wanted.condition()
        return self._select(f"changed > ? AND {where} ORDER BY changed", line, *values)

    def children(self, message: str) -> list[Message]:
        return sorted(self._select("parent = ?", message), key=lambda child: child.number)

    def latest(self, count: int, wanted: Filter = _EVERYTHING) -> list[Message]:
        """The newest that pass the filter, oldest first."""
        where, values = wanted.condition()
        return self._select(f"{where} ORDER BY number DESC LIMIT ?", *values, count)[::-1]

    def count_sent(self, sender: str, receiver: str, since: str) -> int:
        """Of those that were accepted, replies aside."""
        query = "SELECT count(*) FROM messages WHERE sender = ? AND receiver = ? AND sent > ?"
        query += " AND json_extract(fields, '$.depth') AND json_extract(fields, '$.kind') NOT IN ('reply', 'progress')"
        return int(self.index.rows(query, sender, receiver, since)[0][0])

    def wakers(self, chain: str) -> set[str]:
        """The notices of a chain that woke an agent which then sent another."""
        query = "SELECT DISTINCT json_extract(fields, '$.woken_by') FROM messages WHERE chain = ?"
        return {row[0] for row in self.index.rows(query, chain)}

    def answers(self, request: Message) -> list[Message]:
        """All that its receiver has replied, in order."""
        return [each for each in map(self.find, dict.fromkeys([*request.remarks, request.reply])) if each]

    def open_questions(self, request: Message) -> list[Message]:
        return [each for each in map(self.find, request.questions) if each and each.awaits_reply]

    def skipped(self, after: int = 0, most: int = 20) -> list[tuple[int, str]]:
        """The number of each bus line that could not be used, and why."""
        return self.index.rows("SELECT line, why FROM skipped WHERE line > ? ORDER BY line LIMIT ?", after, most)

    def count_skipped(self) -> int:
        return int(self.index.rows("SELECT count(*) FROM skipped")[0][0])
