"""Delivery to a mailbox, the operator's or a joined agent's, where mail stays until a command reads it."""

from collections.abc import Iterable, Sequence

from mesh_core.delivery.transport import Action, Decision, Presence
from mesh_core.fleet import joined
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, replies
from mesh_core.mail.endpoint import Endpoint, Mode, Via
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore
from mesh_core.mail.verdict import FAIL


class MailboxTransport:
    modes = frozenset({Mode.QUEUE})
    is_immediate = True  # whoever sees a request closed must find its reply in the mailbox

    def __init__(self, store: MessageStore) -> None:
        self._store = store

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence:
        has_left = to.is_joined and joined.has_left(self._store.workspace, to.name)
        return Presence.DEAD if has_left else Presence.ALIVE

    def begin_round(self, snapshot: FleetSnapshot) -> Iterable[Endpoint]:
        return ()

    def step(self, to: Endpoint, queue: Sequence[Message], snapshot: FleetSnapshot) -> Decision[Action]:
        return Decision([event for message in queue for event in self._arrival(message)])

    def perform(self, actions: Sequence[Action], fleet: Fleet) -> None:
        """It has none: the mailbox is a view of the bus."""

    def _arrival(self, message: Message) -> list[Event]:
        """A plan or a schedule reads its own answers, so those are not left unread for a person."""
        whose = f"{message.to}'s " if message.receiver.is_joined else ""
        request, where = self._store.find(message.reply_to), f"it is in {whose}mesh-inbox"
        if request and message.to_instance != request.from_instance and not request.owner:
            where = f"{request.sender} has gone, so it is in the operator's mesh-inbox"
        unread = [events.delivered(message.id, where, Via.INBOX)]
        if not request or not request.owner:
            return unread
        if replies.leaves_step_open(message, request):
            reason = f"it says neither DONE nor FAIL, so {request.id} stays open"
            return [events.delivered(message.id, reason, Via.INBOX), events.read(message.id)]
        is_a_late_fail = bool(request.reply) and message.verdict == FAIL and not message.by_person
        if is_a_late_fail:
            return unread  # the plan may have gone on from the earlier reply
        return [events.delivered(message.id, via=Via.INBOX), events.read(message.id)]
