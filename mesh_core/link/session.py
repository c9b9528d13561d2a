"""One connection, from the greetings until it ends. Both ends run this, and only their grants differ.

- Like a command, it only appends to the bus and wakes the dispatcher, which admits, refuses and delivers.
- It keeps nothing that matters in memory, so it may be killed at any moment.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mesh_core.base import bus
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.link.answering import Answering
from mesh_core.link.asking import Asking
from mesh_core.link.frames import Answer, Ask, Check, Frame, Hello, Mail, Part, Recall, Report
from mesh_core.link.incoming import Incoming
from mesh_core.link.outgoing import Outgoing
from mesh_core.link.source import Source
from mesh_core.link.state import Owner
from mesh_core.link.wire import Wire
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore

_ANSWER_POLL_SECONDS = 0.02
_ROUND_SECONDS = 0.05  # for a backlog, so that pings and our own mail go on
_FLUSH_SECONDS = 2.0


class Outdated(Exception):
    """The bus, or what the link was made from, has changed. The next connection begins from what is so now."""


@dataclass(frozen=True)
class Side:
    """What a link's process has of its own workspace."""

    store: MessageStore
    fleet: Callable[[], Fleet]  # with the config as it is now
    start_dispatcher: Callable[[], None]
    features: tuple[str, ...]  # the questions that it answers
    answer_command: Sequence[str]


class Session:
    def __init__(self, side: Side, link: Link, grant: Grant, owner: Owner, wire: Wire, far: Hello) -> None:
        """The store must be as it was when `identity.of_bus` read it for the greeting."""
        self._side, self._store, self._link, self._owner, self._wire = side, side.store, link, owner, wire
        self._far, workspace = far, side.store.workspace
        self._answering = Answering(workspace, link, grant, side.answer_command)
        self._asking = Asking(workspace, link, far)
        self._outgoing = Outgoing(side.store, link, far.bus, Source(workspace))
        self._incoming = Incoming(side.store, link, grant, wire, self._answering)
        self._streams: deque[Iterator[Frame]] = deque()
        self._line, self._generation = side.store.index.line, side.store.index.generation  # as far as it is followed

    def run(self, is_current: Callable[[], bool], dispatcher_pipe: int | None = None) -> None:
        """Raises LinkDown, BadFrame or Outdated when the connection ends. Returns if the dispatcher closes its pipe."""
        self._owner.has_connected(self._far)
        try:
            self._serve(is_current, dispatcher_pipe)
        finally:
            self._answering.close()
            self._owner.has_dropped()

    def _serve(self, is_current: Callable[[], bool], dispatcher_pipe: int | None) -> None:
        listener, is_woken = self._owner.listener, True
        watched = [number for number in (listener.descriptor, dispatcher_pipe) if number is not None]
        if open_mail := self._store.open_on(self._link):
            self._see_all(open_mail)
            self._wake_dispatcher()
        while self._owner.is_in_place:
            if not is_current():
                raise Outdated
            if is_woken or self._wire.has_news:
                self._round()
            self._send()
            pause = min(self._outgoing.retry_at - time.monotonic(), listener.longest_sleep)
            ready = self._wire.wait(_ANSWER_POLL_SECONDS if self._answering.is_busy else pause, watched)
            if dispatcher_pipe in ready:
                self._round()
                self._asking.hand_on()
                self._wire.flush(_FLUSH_SECONDS)
                return
            is_woken = listener.was_woken()

    def _round(self) -> None:
        self._follow_the_bus()
        self._streams += self._asking.new_streams()
        line, until = self._store.index.line, time.monotonic() + _ROUND_SECONDS
        while time.monotonic() < until and (frame := self._wire.take()):
            self._take(frame)
        if self._store.index.line != line:
            self._wake_dispatcher()
            self._follow_the_bus()

    def _wake_dispatcher(self) -> None:
        if not bus.wake(self._store.workspace):
            self._side.start_dispatcher()

    def _follow_the_bus(self) -> None:
        self._store.refresh()
        index = self._store.index
        if index.generation != self._generation:  # the bus may have been erased, or put back
            raise Outdated
        line, self._line = self._line, index.line
        if line != index.line:
            self._see_all(self._store.changed_on(self._link, line))

    def _see_all(self, changed: Sequence[Message]) -> None:
        if happened := [event for message in changed for event in self._see(message)]:
            self._store.record(*happened)
            self._wake_dispatcher()

    def _see(self, message: Message) -> list[Event]:
        if message.origin.link == self._link:
            self._incoming.report(message)
            return []
        if (request := self._store.find(message.reply_to)) and request.origin.link == self._link:
            self._incoming.report(request)
        return self._outgoing.see(message)

    def _take(self, frame: Frame) -> None:
        match frame:
            case Mail():
                self._incoming.take(frame, self._outgoing.own(frame.answers), self._side.fleet())
            case Check():
                self._incoming.check(frame)
            case Recall():
                self._incoming.recall(frame)
            case Report():
                self._store.record(*self._outgoing.take(frame))
            case Ask():
                self._answering.take(frame)
            case Answer():
                self._asking.take(frame)
            case Part():
                (self._asking if frame.is_of_answer else self._answering).take_part(frame)

    def _send(self) -> None:
        """Mail goes first, and the files take turns."""
        self._streams += self._answering.new_streams()
        line = self._store.index.line
        while self._wire.has_room and (self._outgoing.send_next(self._wire) or self._send_from_a_stream()):
            pass
        if self._store.index.line != line:
            self._wake_dispatcher()

    def _send_from_a_stream(self) -> bool:
        if not self._streams:
            return False
        if frame := next(stream := self._streams.popleft(), None):
            self._wire.send(frame)
            self._streams.append(stream)
        return True
