"""Gives each receiver's mail to its transport, one step a round.

The order is always the same: record the intent, check again for a cancel, act. An error holds only the receiver
that it came from, which is tried again a moment later.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mesh_core.base import clock
from mesh_core.base.errors import Unreachable
from mesh_core.delivery.transport import Action, Decision, Presence, Transport
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import expiry
from mesh_core.mail import faults as mail_faults
from mesh_core.mail.endpoint import Endpoint, EndpointKind
from mesh_core.mail.events import Event
from mesh_core.mail.faults import Faults
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, hold_events

Transports = Mapping[EndpointKind, Transport[Any]]


class Router:
    def __init__(
        self,
        transports: Transports,
        queues: Queues,
        writer: BusWriter,
        faults: Faults,
        is_in_charge: Callable[[], bool],
    ) -> None:
        self._transports, self._queues, self._writer, self._faults = transports, queues, writer, faults
        self._is_in_charge = is_in_charge  # false once another dispatcher has taken over
        self._look_again: dict[str, float] = {}  # by instance
        self._retry_at: dict[str, float] = {}  # by instance, after an error
        self.modes = {kind: transport.modes for kind, transport in transports.items()}
        self.has_work_in_hand = False  # something is being followed, such as a run, or a message's time limit

    @property
    def due(self) -> dict[str, float]:
        """When each receiver with queued mail needs its next step."""
        wanted = self._look_again | self._retry_at
        return {instance: at for instance, at in wanted.items() if self._queues.queue(instance)}

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence:
        return self._transports[to.kind].presence(to, snapshot)

    def deliver_at_once(self, message: Message, snapshot: FleetSnapshot) -> Sequence[Event]:
        """For a message that is being accepted: its delivery, if its transport needs no round for that."""
        transport = self._transports[message.receiver.kind]
        return transport.step(message.receiver, [message], snapshot).events if transport.is_immediate else ()

    def deliver(self, snapshot: FleetSnapshot) -> None:
        self._expire(snapshot)
        self._retry_at = {instance: at for instance, at in self._retry_at.items() if at > snapshot.now.awake}
        decisions = {to: self._decide(to, snapshot) for to in self._receivers(snapshot)}
        self._look_again = {to.instance: at for to, made in decisions.items() if (at := made.look_again) is not None}
        self._writer.record(*(event for decision in decisions.values() for event in decision.events))
        for message in (message for decision in decisions.values() for message in decision.messages):
            self._writer.send(message)
        for kind in self._transports:
            self._act(kind, {to: made.actions for to, made in decisions.items() if to.kind is kind}, snapshot)

    def _expire(self, snapshot: FleetSnapshot) -> None:
        """Admission refuses those that it has not accepted."""
        overdue = self._queues.store.overdue(clock.stamp(snapshot.now.epoch))
        self._writer.record(*(expiry.failure(one) for one in overdue if one.accepted and expiry.is_untouched(one)))

    def _receivers(self, snapshot: FleetSnapshot) -> list[Endpoint]:
        in_hand: list[Endpoint] = []
        for kind, transport in self._transports.items():
            with self._faults.contained(f"mail for every {kind} receiver"):
                in_hand += transport.begin_round(snapshot)
        is_following = any(to.instance not in self._retry_at for to in in_hand)
        self.has_work_in_hand = is_following or self._queues.store.has_any_that_may_expire()
        with_mail = (to for to in self._queues.receivers() if self._queues.queue(to.instance))
        by_instance = {to.instance: to for to in (*with_mail, *in_hand)}
        return [to for instance, to in by_instance.items() if instance not in self._retry_at]

    def _decide(self, to: Endpoint, snapshot: FleetSnapshot) -> Decision[Any]:
        transport = self._transports[to.kind]
        try:
            if transport.presence(to, snapshot) is not Presence.ALIVE:
                return Decision()  # `follow_up` fails or holds its mail
            return transport.step(to, self._queues.queue(to.instance), snapshot)
        except Exception as error:
            return Decision(self._hold_for_fault(to, error, snapshot))

    def _act(self, kind: EndpointKind, planned: Mapping[Endpoint, Sequence[Action]], snapshot: FleetSnapshot) -> None:
        wanted = [action for actions in planned.values() for action in actions if self._is_still_wanted(action)]
        if not wanted or not self._is_in_charge():
            return
        try:
            self._transports[kind].perform(wanted, snapshot.fleet)
        except Unreachable as error:
            self._faults.report("the fleet", error)  # the next look meets this too, and holds the mail
        except Exception as error:
            involved = (to for to, actions in planned.items() if actions)
            self._writer.record(*(event for to in involved for event in self._hold_for_fault(to, error, snapshot)))

    def _is_still_wanted(self, action: Action) -> bool:
        """A message that was cancelled or read before our intent reached the bus must not be handed over."""
        if not action.hands_over:
            return True
        message = self._queues.get(action.hands_over)
        return message is not None and message.status in QUEUED

    def _hold_for_fault(self, to: Endpoint, error: Exception, snapshot: FleetSnapshot) -> list[Event]:
        self._faults.report(f"mail for {to.name}", error)
        self._retry_at[to.instance] = snapshot.now.awake + mail_faults.RETRY_SECONDS
        reason = f"the dispatcher cannot deliver to {to.name}: {mail_faults.in_words(error)}"
        unheld = (message for message in self._queues.queue(to.instance) if message.hold is not Hold.FAULT)
        return [event for message in unheld for event in hold_events(message, reason, Hold.FAULT)]
