"""Taking posted messages through admission. Senders take turns, and a round spends only so long on it."""

import time
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from mesh_core.base import clock
from mesh_core.base.errors import Unreachable
from mesh_core.dispatch.heartbeat import Heartbeat
from mesh_core.dispatch.refusals import RefusalNotices
from mesh_core.dispatch.router import Router
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import admission, events, faults, message_index
from mesh_core.mail.admission import Accepted, Refused
from mesh_core.mail.events import Event
from mesh_core.mail.faults import Faults
from mesh_core.mail.limits import LONGEST_NAME
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.message_index import Lane
from mesh_core.mail.queues import Queues
from mesh_core.mail.unadmitted import Unadmitted
from mesh_core.mail.writer import BusWriter, hold_events

# For each lane, in a round:
_MOST_MESSAGES = 200
_MOST_SECONDS = 0.05
_IN_BUS_ORDER = 10  # so many at a time, whatever they take. With no more waiting, none overtakes another.
_LONGEST_REASON = 2000

Chosen = Mapping[Lane, Sequence[Message]]


class Intake:
    def __init__(self, router: Router, heartbeat: Heartbeat, queues: Queues, writer: BusWriter, faults: Faults) -> None:
        self._router, self._heartbeat, self._queues, self._writer = router, heartbeat, queues, writer
        self._faults = faults
        self._unadmitted = Unadmitted(queues.store.index)
        self._refusals = {lane: RefusalNotices(lane, writer) for lane in Lane}
        self._last_served: dict[Lane, str] = {}  # the source

    def choose(self, snapshot: FleetSnapshot, most: int = _MOST_MESSAGES) -> Chosen:
        """What to admit next: a message from each sender in turn. Empty if nothing is due."""
        self._unadmitted.unpack_backlog(with_held=bool(snapshot.view))
        chosen = {lane: self._in_turns(lane, most, snapshot) for lane in Lane}
        if not snapshot.view:
            chosen[Lane.POSTED] += self._overdue_and_held(snapshot)[:most]
        return {lane: messages for lane, messages in chosen.items() if messages}

    def _overdue_and_held(self, snapshot: FleetSnapshot) -> list[Message]:
        """Mail that waits for a fleet has no turn until there is one, and must be refused in time all the same."""
        overdue = self._queues.store.overdue(clock.stamp(snapshot.now.epoch))
        return [message for message in overdue if message.is_unadmitted and message.hold]

    def has_mail(self, snapshot: FleetSnapshot) -> bool:
        return bool(self.choose(snapshot, most=1))

    def has_held_mail(self) -> bool:
        """Such mail is left out of what is chosen while the fleet cannot be seen."""
        return self._unadmitted.has_held()

    def _in_turns(self, lane: Lane, most: int, snapshot: FleetSnapshot) -> list[Message]:
        sources = self._unadmitted.sources(lane, self._last_served.get(lane), with_held=bool(snapshot.view))
        share = max(most // max(len(sources), 1), 1)
        by_source = (self._due(lane, source, share, snapshot) for source in sources)
        chosen = [message for turn in zip_longest(*by_source) for message in turn if message]
        if sources and not chosen:
            self._last_served[lane] = sources[-1]
        return chosen

    def _due(self, lane: Lane, source: str, share: int, snapshot: FleetSnapshot) -> list[Message]:
        """Bare lines wake nobody, and wait for their receiver's beat if it has one of its own."""
        has_own_beats = any(agent.heartbeat_seconds for agent in snapshot.fleet.settings.agents.values())
        if lane is not Lane.BARE or not has_own_beats:
            return self._unadmitted.oldest(lane, source, share, with_held=bool(snapshot.view))

        def is_due(message: Message) -> bool:
            has_own_beat = snapshot.settings_of(message.to).heartbeat_seconds
            return bool(message.hold) or not has_own_beat or self._heartbeat.falls_for(message.to, snapshot)

        waiting = self._unadmitted.oldest(lane, source, _MOST_MESSAGES, with_held=bool(snapshot.view))
        return list(filter(is_due, waiting))[:share]

    def admit(self, chosen: Chosen, snapshot: FleetSnapshot) -> None:
        for lane, messages in chosen.items():
            deadline, unrecorded = time.monotonic() + _MOST_SECONDS, list[Event]()
            try:
                for start in range(0, len(messages), _IN_BUS_ORDER):
                    group = messages[start : start + _IN_BUS_ORDER]
                    self._last_served[lane] = message_index.source(group[-1])
                    for message in sorted(group, key=lambda message: message.number):
                        self._admit_one(lane, message, unrecorded, snapshot)
                    if time.monotonic() > deadline:
                        break
            finally:
                self._writer.record(*unrecorded)

    def _admit_one(self, lane: Lane, message: Message, unrecorded: list[Event], snapshot: FleetSnapshot) -> None:
        """An acceptance is recorded at once, since later decisions depend on it. The rest share one write."""
        try:
            outcome = self._decide(message, snapshot)
        except Unreachable as error:
            unrecorded += hold_events(message, str(snapshot.unseen or error), Hold.NO_FLEET)
            return
        message = outcome.message
        if isinstance(outcome, Refused):
            is_told = self._refusals[lane].is_covered(outcome, snapshot.now.awake)
            names = (name[:LONGEST_NAME] for name in (message.sender, message.from_instance, message.to))
            sender, from_instance, to = names
            reason = outcome.reason[:_LONGEST_REASON]
            unrecorded.append(events.refused(message.id, reason, sender, from_instance, to, is_told))
        else:
            needs_no_transport = message.kind is Kind.PROGRESS and not message.receiver.is_remote
            arrival = () if needs_no_transport else self._router.deliver_at_once(message, snapshot)
            self._writer.record(*outcome.events, *arrival)

    def _decide(self, message: Message, snapshot: FleetSnapshot) -> Accepted | Refused:
        """A message that cannot be judged is refused, or it would stop all that its sender posts after it."""
        try:
            return admission.admit(message, self._queues, snapshot, self._router.modes)
        except (Unreachable, OSError):
            raise  # not this message's fault: it is tried again
        except Exception as error:
            self._faults.report("the admission of mail", error)
            return Refused(message, f"the dispatcher could not judge it: {faults.in_words(error)}")
