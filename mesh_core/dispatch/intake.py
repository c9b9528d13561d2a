"""Taking posted messages through admission."""

from collections.abc import Sequence

from mesh_core.base.errors import Unreachable
from mesh_core.dispatch.heartbeat import Heartbeat
from mesh_core.dispatch.router import Router
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import admission, events
from mesh_core.mail.admission import Refused
from mesh_core.mail.faults import Faults
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter, hold_events

_A_ROUND = 50


class Intake:
    def __init__(self, router: Router, heartbeat: Heartbeat, queues: Queues, writer: BusWriter, faults: Faults) -> None:
        self._faults = faults
        self._router, self._heartbeat, self._queues, self._writer = router, heartbeat, queues, writer

    def choose(self, snapshot: FleetSnapshot) -> list[Message]:
        """Bare lines wake nobody, and wait for their receiver's beat if it has one of its own."""

        def is_due(message: Message) -> bool:
            if message.hold:
                return bool(snapshot.view)
            has_own_beat = message.is_bare and snapshot.settings_of(message.to).heartbeat_seconds
            return not has_own_beat or self._heartbeat.falls_for(message.to, snapshot)

        return [message for message in self._queues.store.unadmitted() if is_due(message)][:_A_ROUND]

    def admit(self, posted: Sequence[Message], snapshot: FleetSnapshot) -> None:
        for message in posted:
            try:
                outcome = admission.admit(message, self._queues, snapshot, self._router.modes)
            except Unreachable as error:
                self._writer.record(*hold_events(message, str(snapshot.unseen or error), Hold.NO_FLEET))
                continue
            message = outcome.message
            if isinstance(outcome, Refused):
                if outcome.instead:
                    self._writer.send(outcome.instead)
                who = message.sender, message.from_instance, message.to
                self._writer.record(events.refused(message.id, outcome.reason, *who, is_told=bool(outcome.instead)))
            else:
                arrival = () if message.kind is Kind.PROGRESS else self._router.deliver_at_once(message, snapshot)
                self._writer.record(*outcome.events, *arrival)
