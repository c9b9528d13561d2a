"""What becomes of the mail of an agent that is proven dead, or that had joined and has left."""

from collections.abc import Sequence

from mesh_core.fleet import joined
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, notes
from mesh_core.mail.endpoint import Endpoint, Via
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import BusWriter, MeshMessage

_MOST_FORWARDED = 20  # in a round, since each is a note to write; the rest go in the next


def settle(to: Endpoint, mail: Sequence[Message], writer: BusWriter, snapshot: FleetSnapshot) -> None:
    ending, happened, forwarded = "has left" if to.is_joined else f"exited ({_cause(to, snapshot)})", [], 0
    for message in mail:
        reason = f"{message.to} {ending}"
        brings_an_outcome = message.kind is Kind.REPLY or (message.origin.is_mesh and bool(message.about))
        was_in_its_channel = message.status is MessageStatus.PENDING and message.via is Via.NATIVE
        if was_in_its_channel or (message.status is MessageStatus.NOTIFIED and not message.manual):
            happened.append(events.unconfirmed(message.id, f"{reason} as this was being submitted"))
        elif message.kind in (Kind.REMINDER, Kind.NUDGE, Kind.INTERRUPT):
            happened.append(events.cancelled(message.id, reason))
        elif brings_an_outcome:
            if (forwarded := forwarded + 1) > _MOST_FORWARDED:
                continue
            _forward(message, writer, snapshot)
            happened += [events.failed(message.id, f"{reason}; it went to operator"), events.told(message.id)]
        else:
            happened.append(events.failed(message.id, f"{reason} {_when(message)}", orphaned=not message.owner))
    writer.record(*happened)


def _when(message: Message) -> str:
    if message.status not in QUEUED:
        return "without replying"
    # A person may have submitted what was pasted.
    return "after the delivery of this had begun" if message.handed_over else "before it took this"


def forward_unread(store: MessageStore, writer: BusWriter, snapshot: FleetSnapshot) -> None:
    """The answers and notices in the mailbox of an agent that has left go to the operator. `settle` fails the rest."""
    for to in (Endpoint.stored("", instance) for instance in store.mailboxes_with_mail()):
        if to.is_joined and joined.has_left(store.workspace, to.name):
            unread = [message for message in store.unread(to.instance) if not message.awaits_reply]
            for message in unread[:_MOST_FORWARDED]:
                _forward(message, writer, snapshot)
                writer.record(events.read(message.id))


def _forward(message: Message, writer: BusWriter, snapshot: FleetSnapshot) -> None:
    ending = "left" if message.receiver.is_joined else "exited"
    summary = f"For {message.to}, which has {ending}, from {message.sender}: {message.summary}"
    text = notes.text(snapshot.fleet.workspace, message.id)
    writer.send(MeshMessage(f"forward {message.id}", summary, text, about=message.id))


def _cause(to: Endpoint, snapshot: FleetSnapshot) -> str:
    if agent := snapshot.agent(to.instance):
        return agent.reason
    if snapshot.view and snapshot.server == to.server:
        return "its pane is gone, or runs something else"
    return "its tmux server has ended"
