"""Our mail for a remote: offering it, withdrawing it, and following the reports on it.

It keeps no cursor. On each connection, every message that may be open over there is offered or asked after again.
"""

import base64
import math
import time

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.fleet.link import Link, split_address
from mesh_core.link import identity, reports
from mesh_core.link.frames import LONGEST_FRAME, BadFrame, Check, Mail, Recall, Report
from mesh_core.link.source import Source
from mesh_core.link.wire import LinkDown, Wire
from mesh_core.mail import events, notes, notice_chains, person
from mesh_core.mail.endpoint import Via
from mesh_core.mail.events import Event
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.store import MessageStore

_SHORTEST_RETRY, _LONGEST_RETRY = 0.2, 60.0


class Outgoing:
    def __init__(self, store: MessageStore, link: Link, far_bus: str, source: Source) -> None:
        self._store, self._link, self._far_bus, self._source = store, link, far_bus, source
        # By id, for the messages that may be open over there:
        self._due: dict[str, None] = {}  # those that a frame is to be sent for, in order
        self._was_recalled: dict[str, bool] = {}  # for each that has had a frame: whether that was a recall
        self._reports: dict[str, Report] = {}
        self._deferred: dict[str, None] = {}  # to be offered again, at the next time
        self.retry_at = math.inf

    def see(self, message: Message) -> list[Event]:
        """Note a change of one of our messages. Its last report is applied again, in case a stale hold came after."""
        if not message.is_open_there:
            for table in (self._was_recalled, self._reports, self._deferred):
                table.pop(message.id, None)
            return []
        if message.far_bus != self._far_bus:
            return reports.lost(message, self._link)
        has_had_a_frame = message.id in self._was_recalled
        needs_a_recall = _is_withdrawn(message) and not self._was_recalled.get(message.id)
        if not has_had_a_frame or needs_a_recall:
            self._due[message.id] = None
        report = self._reports.get(message.id)
        return reports.news(message, report, self._link) if report else []

    def take(self, report: Report) -> list[Event]:
        message = self.own(report.ref)
        if not message:
            return []
        if message.is_open_there:
            self._reports[message.id] = report
        if message.is_open_there and report.retry_seconds:
            self._deferred[message.id] = None
            pause = min(max(report.retry_seconds, _SHORTEST_RETRY), _LONGEST_RETRY)
            self.retry_at = min(self.retry_at, time.monotonic() + pause)
        return reports.news(message, report, self._link)

    def own(self, ref: str) -> Message | None:
        """The message that a ref from the remote names, if we have sent it there."""
        named = identity.REF.fullmatch(ref)
        message = self._store.find(named["id"]) if named else None
        is_its_own = message and message.via is Via.LINK and message.receiver.link == self._link
        return message if message and is_its_own and identity.ref(message) == ref else None

    def send_next(self, wire: Wire) -> bool:
        """False if nothing is due."""
        if time.monotonic() >= self.retry_at:
            self._due, self._deferred, self.retry_at = self._deferred | self._due, {}, math.inf
        if not self._due:
            return False
        message_id = next(iter(self._due))
        del self._due[message_id]
        if (message := self._store.find(message_id)) and message.is_open_there:
            self._send(message, wire)
        return True

    def _send(self, message: Message, wire: Wire) -> None:
        ref = identity.ref(message)
        self._was_recalled[message.id] = _is_withdrawn(message)
        if _is_withdrawn(message):
            wire.send(Recall(ref))
        elif message.far_id:
            wire.send(Check(ref))
        else:
            self._offer(message, wire)

    def _offer(self, message: Message, wire: Wire) -> None:
        try:
            wire.send(self._mail(message))
        except LinkDown:
            raise
        except BadFrame:
            most = f"a link carries a text of under {LONGEST_FRAME * 3 // 4 >> 20} MiB. Send less"
            self._store.record(events.failed(message.id, f"it is too long for {self._link.name}: {most}."))
        except (MeshError, OSError) as error:
            self._store.record(events.failed(message.id, f"its note cannot be read: {error}"))

    def _mail(self, message: Message) -> Mail:
        store, workspace = self._store, self._store.workspace
        request = store.find(message.reply_to or message.about)
        is_an_answer = bool(message.reply_to) or message.is_question
        is_new_work = message.kind is Kind.REQUEST and not is_an_answer
        may_be_a_persons = message.by_person or message.origin.is_mesh  # a plan's step is marked if a person wrote it
        return Mail(
            identity.ref(message),
            message.kind,
            message.sender,
            (split_address(message.to) or (message.to,))[0],
            message.summary,
            base64.b64encode(notes.read(workspace, message.id, LONGEST_FRAME)).decode(),
            message.context,
            tuple(message.constraints),
            message.expected_output,
            answers=request.far_ref if request and is_an_answer else "",
            interrupts=identity.ref(request) if request and message.kind is Kind.INTERRUPT else "",
            task_chain=tuple(message.task_chain),
            depth=message.depth,
            wakes=notice_chains.length(message.chain, store) if message.chain else 0,
            expires_in=clock.seconds(message.expires) - time.time() if message.expires else None,
            source=self._source.describe() if is_new_work and not message.has_its_files else "",
            by_person=may_be_a_persons and person.has_mark(workspace, message.id),
            manual=message.manual,
            steer=message.steer,
            interrupt=message.interrupt,
            fresh=message.fresh,
            opens=message.opens,
            needs_verdict=message.needs_verdict,
            automatic=message.automatic,
            limited=message.limited,
            inferred=message.inferred,
        )


def _is_withdrawn(message: Message) -> bool:
    """Whether it has been cancelled here, or has ended here in another way, as when a plan's step times out."""
    return bool(message.cancelling) or not message.is_open
