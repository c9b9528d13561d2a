"""A remote's mail for this side: posting what this bus lacks, and reporting how each message stands.

A copy's id comes from the link and the message's ref, so a repeat is known, and a remote can name no mail but its own.
"""

import time
from collections import deque
from dataclasses import dataclass, replace

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link
from mesh_core.link import copies, identity, reports
from mesh_core.link.answering import Answering
from mesh_core.link.frames import Check, Mail, Recall, Report
from mesh_core.link.wire import Wire
from mesh_core.mail import events, notes, person, rollback
from mesh_core.mail.events import Event
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore

_OPENING_SECONDS = 0.5  # between offers of a message whose agent is being opened
_MOST_DEFERRED = 10_000  # of any more, the order is not kept
_RECENT_MESSAGES = 200


class _Later(Exception):
    """The message is not taken yet. It waits on its sender's bus."""

    def __init__(self, reason: str, hold: Hold, seconds: float) -> None:
        self.reason, self.hold, self.seconds = reason, hold, seconds


@dataclass(frozen=True)
class _Deferred:
    receiver: str  # in folded case
    seconds: float  # after which the remote was told to offer it again


class Incoming:
    def __init__(self, store: MessageStore, link: Link, grant: Grant, wire: Wire, answering: Answering) -> None:
        self._store, self._workspace, self._link, self._grant = store, store.workspace, link, grant
        self._wire, self._answering = wire, answering
        self._dealt_with = rollback.recently_dealt_with(store.workspace)
        self._reported: dict[str, Report] = {}  # by id, of the open messages
        self._deferred: dict[str, _Deferred] = {}  # by ref, in the order in which they came
        recent = (
            message
            for message in store.latest(_RECENT_MESSAGES)
            if message.origin.link == link and not message.reply_to
        )
        self._taken_at = deque(clock.seconds(message.sent) for message in recent)

    def report(self, copy: Message, was_asked: bool = False) -> None:
        report = reports.of(copy, self._store)
        if report and (was_asked or report != self._reported.get(copy.id)):
            self._wire.send(report)
        if report and not report.is_final:
            self._reported[copy.id] = report
        else:
            self._reported.pop(copy.id, None)

    def check(self, frame: Check) -> None:
        if copy := self._copy(frame.ref):
            self.report(copy, was_asked=True)
        else:
            self._report_missing(frame.ref)

    def recall(self, frame: Recall) -> None:
        self._stop_deferring(frame.ref)
        if (copy := self._copy(frame.ref)) and (copy.is_open or copy.status is MessageStatus.UNCONFIRMED):
            self._store.record(events.cancelled(copy.id, f"{self._link.name} withdrew it"))
        self.check(Check(frame.ref))

    def take(self, mail: Mail, answered: Message | None, fleet: Fleet) -> None:
        """`answered` is our request that it says that it answers, if we did send that to this remote."""
        if self._copy(mail.ref) or identity.copy_id(self._link, mail.ref) in self._dealt_with:
            self.check(Check(mail.ref))
            return
        try:
            self._post(mail, answered, fleet)
        except _Later as later:
            if mail.ref in self._deferred or len(self._deferred) < _MOST_DEFERRED:
                self._deferred[mail.ref] = _Deferred(mail.to.casefold(), later.seconds)
            waits = Report(mail.ref, MessageStatus.PENDING, reason=later.reason, hold=later.hold)
            self._wire.send(replace(waits, retry_seconds=later.seconds))
            return
        except MeshError as error:
            self._wire.send(Report(mail.ref[:100], MessageStatus.FAILED, reason=str(error), is_final=True))
        self._stop_deferring(mail.ref)

    def _copy(self, ref: str) -> Message | None:
        return self._store.find(identity.copy_id(self._link, ref))

    def _report_missing(self, ref: str) -> None:
        was_here = identity.copy_id(self._link, ref) in self._dealt_with
        self._wire.send(Report(ref[:100], reports.ERASED if was_here else reports.UNKNOWN, is_final=True))

    def _stop_deferring(self, ref: str) -> None:
        self._deferred.pop(ref, None)
        self._answering.forget_own(ref)

    def _post(self, mail: Mail, answered: Message | None, fleet: Fleet) -> None:
        if not identity.REF.fullmatch(mail.ref):
            raise MeshError("it has no id.")
        posted = copies.event(mail, self._link, self._grant, answered)
        text = copies.text(mail, self._link, fleet.settings.limits.body_bytes)
        has_expired = mail.expires_in is not None and mail.expires_in <= 0  # admission refuses it
        is_awaited = answered and answered.is_open and mail.kind in (Kind.REPLY, Kind.PROGRESS)
        if not is_awaited:
            self._defer_behind_earlier_mail(mail)
            self._defer_if_too_fast(fleet.settings.limits.messages_per_minute)
            needs_a_free_agent = mail.opens and not mail.answers and fleet.means_a_kind(mail.to)
            if needs_a_free_agent and not has_expired:
                posted |= self._opened_for(mail)
            self._taken_at.append(time.time())
        copy_id = str(posted["id"])
        notes.write(self._workspace, copy_id, {"from": posted["from"], "untrusted": mail.manual}, text)
        if mail.by_person and self._grant.has_shell and not mail.answers:
            person.leave_mark(self._workspace, copy_id)
        self._store.record(posted)

    def _defer_behind_earlier_mail(self, mail: Mail) -> None:
        for_its_receiver = (ref for ref, deferred in self._deferred.items() if deferred.receiver == mail.to.casefold())
        first = next(for_its_receiver, mail.ref)
        if first != mail.ref:
            raise _Later(f"it is behind other mail for {mail.to}", Hold.QUEUED, self._deferred[first].seconds)

    def _defer_if_too_fast(self, most: int) -> None:
        """A backlog is let in slowly, not refused. The limit is for the whole remote, which can make up senders."""
        while self._taken_at and self._taken_at[0] < time.time() - 60:
            self._taken_at.popleft()
        if len(self._taken_at) >= most and not self._grant.has_shell:
            reason = f"it takes {most} messages a minute from {self._link.name} (limits.messages_per_minute)"
            raise _Later(reason, Hold.QUEUED, self._taken_at[0] + 60.1 - time.time())

    def _opened_for(self, mail: Mail) -> Event:
        """The route to a free agent of that runtime or profile."""
        if not (answer := self._answering.own_question(mail.ref, "open", {"tool": mail.to})):
            raise _Later(f"an agent is being opened for {mail.to}", Hold.STARTING, _OPENING_SECONDS)
        if answer.status:
            raise MeshError(str(answer.document.get("error")))
        return {"to": answer.document["id"], "to_instance": answer.document["instance"]}
