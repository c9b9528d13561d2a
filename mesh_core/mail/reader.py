"""A command that prints mail, and whether its printing counts as delivery.

An agent's shell tool may stop watching a command and leave it running. What that command prints then reaches no
model. So its mail counts as delivered only if the agent is still watching; otherwise it is typed as well.

A command that waits holds a file open. The dispatcher removes that file when it sees the agent between turns, or
with commands in the background, and it looks before it admits anything.
"""

import glob
import os
import time
from collections.abc import Sequence

from mesh_core.base import bus
from mesh_core.base.files import Descriptor, Folder
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet.launch_options import expand_path
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.mail import events, expiry, waiting
from mesh_core.mail.endpoint import Via
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.outbox import TOOL_CALL_VARIABLE
from mesh_core.mail.store import MessageStore

_TOOL_CALL_SECONDS = 55.0  # an MCP client waits for every call, but commonly gives up after 60


def _folder(workspace: Workspace) -> Folder:
    return workspace.run / "mailboxes"


def _name(instance: str) -> str:
    return digest(instance)[:12]


def disown_waiters(workspace: Workspace, instances: Sequence[str]) -> None:
    """Whatever these agents have left waiting can no longer deliver their mail."""
    waiting = set(_folder(workspace).names()) if instances else set()
    for name in waiting.intersection(map(_name, instances)):
        _folder(workspace).remove(name)


class Reader:
    """`runtime` is that of the agent whose mailbox it is. With none, as for a person, it is always watched."""

    def __init__(self, store: MessageStore, mailbox: str, runtime: AgentSpec | None) -> None:
        self.mailbox, self._store, self._runtime = mailbox, store, runtime
        self._began = time.monotonic()
        self._file: Descriptor | None = None
        pattern = expand_path(runtime.transcript, os.environ) if runtime else ""
        self._transcripts = {path: os.path.getsize(path) for path in glob.glob(pattern)} if pattern else {}

    def __enter__(self) -> "Reader":
        """For as long as it waits."""
        if self._runtime:
            self._file = _folder(self._store.workspace).open(_name(self.mailbox), os.O_RDWR | os.O_CREAT)
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def is_watched(self) -> bool:
        if not self._runtime:
            return True
        was_disowned = self._file and not self._file.is_at(_folder(self._store.workspace).path(_name(self.mailbox)))
        if was_disowned or _was_left_by_its_shell():
            return False
        if self._transcripts:  # it stands still for as long as the model waits for a tool
            return all(
                os.path.exists(path) and os.path.getsize(path) == size for path, size in self._transcripts.items()
            )
        patience = _TOOL_CALL_SECONDS if TOOL_CALL_VARIABLE in os.environ else self._runtime.command_seconds
        return time.monotonic() - self._began < patience

    def mail(self) -> list[Message]:
        """What it has not seen, but for any whose time is up."""
        unseen = waiting.mail_for(self._store, self.mailbox)
        return [message for message in unseen if not expiry.is_overdue(message, time.time())]

    def claim(self, mail: Sequence[Message]) -> list[Message]:
        """Call this before printing, so that none expires afterwards. Returns those that had not just expired."""
        if not (timed := [message.id for message in mail if message.may_expire]):
            return list(mail)
        self._store.record(*map(events.printed, timed))
        return [message for message in mail if message.id not in timed or self._store.get(message.id).printed]

    def mark_seen(self, mail: Sequence[Message] = (), failures: Sequence[Message] = ()) -> None:
        """Call this only after printing, so that a reader that dies first loses nothing."""
        if self.is_watched():
            seen = [events.told(failure.id) for failure in failures if failure.untold]
            seen += [event for message in mail for event in _as_read(message)]
        else:
            seen = [events.printed(message.id) for message in mail]
        if seen:
            bus.append(self._store.workspace, *seen)
            bus.wake(self._store.workspace)


def _as_read(message: Message) -> list[dict[str, object]]:
    delivered = events.delivered(message.id, "its receiver read it with a command", Via.INBOX)
    read = events.read(message.id)
    return [delivered, read] if message.status is MessageStatus.PENDING else [read]


def _was_left_by_its_shell() -> bool:
    """After `command &`, the shell that led its session has ended."""
    leader = os.getsid(0)
    try:
        os.kill(leader or os.getpid(), 0)  # a sandbox may hide the leader
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return False
