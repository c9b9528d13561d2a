"""The index's tables of messages, and how bus lines get into them.

A program may append a great many bare lines at once. So beyond the first few, a bare line is only listed in the
backlog, which is cheap. It becomes a message when its turn nears, or when an event names it.
"""

import sqlite3
from dataclasses import replace
from enum import StrEnum
from typing import Any

from mesh_core.base import bus
from mesh_core.base.index import Intake
from mesh_core.mail import bare_lines, packed_message
from mesh_core.mail.endpoint import is_on_a_link
from mesh_core.mail.events import EventName
from mesh_core.mail.fold import TRANSITIONS, fold
from mesh_core.mail.message import ID, Kind, Message

# `changed` is the bus line that last changed a message. `lane`, `source` and `answers` are set until it is admitted,
# and `expires` for as long as it may expire. `is_counted` is toward its sender's rate. `far_sender` and `far_receiver`
# are instances at the far end of a link. `fields` is the whole message, which no query can look into.
TABLES = """
    CREATE TABLE messages (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE, changed INTEGER, todo TEXT, unread_by TEXT, expires TEXT,
        sender TEXT, receiver TEXT, sent TEXT, is_counted INTEGER, parent TEXT, chain TEXT,
        woken_by TEXT, rides_with TEXT, far_sender TEXT, far_receiver TEXT, status TEXT, is_held INTEGER,
        lane TEXT, source TEXT, answers TEXT, fields BLOB
    );
    CREATE INDEX by_change ON messages (changed);
    CREATE INDEX by_todo ON messages (todo, sender) WHERE todo IS NOT NULL;
    CREATE INDEX by_unread ON messages (unread_by) WHERE unread_by IS NOT NULL;
    CREATE INDEX by_expiry ON messages (expires) WHERE expires IS NOT NULL;
    CREATE INDEX by_sender ON messages (sender, receiver, sent) WHERE is_counted;
    CREATE INDEX by_parent ON messages (parent) WHERE parent IS NOT NULL;
    CREATE INDEX by_chain ON messages (chain) WHERE chain IS NOT NULL;
    CREATE INDEX by_turn ON messages (lane, source, number) WHERE lane IS NOT NULL;
    CREATE INDEX by_unheld_turn ON messages (lane, source, number) WHERE lane IS NOT NULL AND NOT is_held;
    CREATE INDEX by_answer ON messages (answers) WHERE answers IS NOT NULL;
    CREATE TABLE backlog (source TEXT, number INTEGER, offset INTEGER, PRIMARY KEY (source, number)) WITHOUT ROWID;
"""
UNPACKED_AT_ONCE = 200  # bare lines
_MOST_UNWRITTEN = 100  # messages


class Todo(StrEnum):
    """Why an admitted message still needs someone."""

    DISPATCH = "dispatch"
    ANSWER = "answer"  # a request that only a person can do anything about
    RESEND = "resend"  # its receiver died


class Lane(StrEnum):
    """Each has its own share of a round, so that no number of bare lines delays what a command has posted."""

    POSTED = "posted"
    BARE = "bare"


def todo(message: Message) -> Todo | None:
    if message.is_unadmitted:
        return None
    if message.needs_dispatcher:
        return Todo.DISPATCH
    if message.active:
        return Todo.ANSWER
    return Todo.RESEND if message.is_to_be_resent else None


def source(message: Message) -> str:
    """Whose turn it waits for. Its sender is not settled until it is admitted."""
    return str(message.origin) or message.sender


class MessageIntake(Intake):
    """A message's events mostly come close together, so its row is written once for them all."""

    def __init__(self, database: sqlite3.Connection) -> None:
        super().__init__(database)
        self._unwritten: dict[str, tuple[Message, int]] = {}  # each with the line that last changed it
        self._backlog: list[tuple[str, int, int]] = []  # likewise not written yet
        self._bare_lines = 0

    def take(self, event: dict[str, Any], number: int, offset: int) -> None:
        if "event" not in event:
            self._take_bare(event, number, offset)
            return
        name, about = event["event"], event.get("id")
        if not isinstance(name, str) or not isinstance(about, str):
            raise ValueError("an event needs a name and an id")
        if name != EventName.MESSAGE and name not in TRANSITIONS:
            return  # about something other than a message
        if not ID.fullmatch(about):
            raise ValueError("the id is not a message's")
        before = self._find(about)
        while not before and name != EventName.MESSAGE and self.unpack_any():
            before = self._find(about)
        after = fold(before, event, number)
        if after and after is not before:
            self._put(after, number)

    def _take_bare(self, record: dict[str, Any], number: int, offset: int) -> None:
        sender = bare_lines.checked_sender(record)
        self._bare_lines += 1
        is_among_the_first = self._bare_lines <= UNPACKED_AT_ONCE
        if is_among_the_first and not self._query("SELECT 1 FROM backlog WHERE source = ? LIMIT 1", sender):
            self._put_bare(record, number, offset)
        else:
            self._backlog.append((sender, number, offset))

    def unpack(self, sender: str, most: int) -> None:
        """Make messages of a sender's oldest lines in the backlog."""
        self._unpack(self._query("SELECT * FROM backlog WHERE source = ? ORDER BY number LIMIT ?", sender, most))

    def unpack_any(self) -> bool:
        """False if the backlog is empty."""
        self._write_backlog()
        rows = self._query("SELECT * FROM backlog ORDER BY source, number LIMIT ?", UNPACKED_AT_ONCE)
        self._unpack(rows)
        return bool(rows)

    def _unpack(self, rows: list[tuple[str, int, int]]) -> None:
        for _, number, offset in rows:
            try:
                record = bus.parse(self.line_at(offset))
                bare_lines.checked_sender(record)
                self._put_bare(record, number, offset)
            except ValueError as why:  # the bus has been edited since
                self.skip(number, why)
        self.database.executemany("DELETE FROM backlog WHERE source = ? AND number = ?", (row[:2] for row in rows))

    def _put_bare(self, record: dict[str, Any], number: int, offset: int) -> None:
        event = bare_lines.as_event(record, number)
        if not self._find(event["id"]) and (message := fold(None, event, number)):
            self._put(replace(message, bare_offset=offset), number)

    def _find(self, message: str) -> Message | None:
        if message in self._unwritten:
            return self._unwritten[message][0]
        rows = self._query("SELECT fields FROM messages WHERE id = ?", message)
        return packed_message.unpack(rows[0][0]) if rows else None

    def _put(self, message: Message, changed: int) -> None:
        self._unwritten[message.id] = message, changed
        if len(self._unwritten) >= _MOST_UNWRITTEN:
            self._write_messages()

    def _query(self, query: str, *values: object) -> list[Any]:
        return self.database.execute(query, values).fetchall()

    def store(self) -> None:
        self._write_messages()
        self._write_backlog()

    def _write_messages(self) -> None:
        rows = (_row(message, changed) for message, changed in self._unwritten.values())
        self.database.executemany(_WRITE_ROW, rows)
        self._unwritten = {}

    def _write_backlog(self) -> None:
        self.database.executemany("INSERT INTO backlog VALUES (?, ?, ?)", self._backlog)
        self._backlog = []


def _row(message: Message, changed: int) -> dict[str, object]:
    is_an_answer = message.kind in (Kind.REPLY, Kind.PROGRESS)
    waits = message.is_unadmitted
    lane = Lane.BARE if message.is_bare else Lane.POSTED
    return {
        "number": message.number,
        "id": message.id,
        "changed": changed,
        "todo": todo(message),
        "unread_by": message.unread_by or None,
        "expires": message.expires if message.may_expire else None,
        "sender": message.sender,
        "receiver": message.to,
        "sent": message.sent,
        "is_counted": message.depth > 0 and bool(message.accepted) and not is_an_answer,
        "parent": message.parent or None,
        "chain": message.chain or None,
        "woken_by": message.woken_by or None,
        "rides_with": message.rides_with or None,
        "far_sender": message.from_instance if is_on_a_link(message.from_instance) else None,
        "far_receiver": message.to_instance if is_on_a_link(message.to_instance) else None,
        "status": message.status,
        "is_held": bool(message.hold),
        "lane": lane if waits else None,
        "source": source(message) if waits else None,
        "answers": message.reply_to if waits and message.reply_to else None,
        "fields": packed_message.pack(message),
    }


_WRITE_ROW = f"INSERT OR REPLACE INTO messages VALUES ({', '.join(f':{name}' for name in _row(Message(''), 0))})"
