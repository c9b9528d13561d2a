"""What becomes of the mail of an agent that is proven dead."""

from collections.abc import Sequence

from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, notes
from mesh_core.mail.endpoint import Endpoint, Via
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.writer import BusWriter, MeshMessage

_MOST_FORWARDED = 20  # in a round, since each is a note to write; the rest go in the next


def settle(to: Endpoint, mail: Sequence[Message], writer: BusWriter, snapshot: FleetSnapshot) -> None:
    cause, happened, forwarded = _cause(to, snapshot), [], 0
    for message in mail:
        reason = f"{message.to} exited ({cause})"
        brings_an_outcome = message.kind is Kind.REPLY or (message.origin.is_mesh and bool(message.about))
        was_in_its_channel = message.status is MessageStatus.PENDING and message.via is Via.NATIVE
        if was_in_its_channel or (message.status is MessageStatus.NOTIFIED and not message.manual):
            happened.append(events.unconfirmed(message.id, f"{reason} as this was being submitted"))
        elif message.kind in (Kind.REMINDER, Kind.NUDGE, Kind.INTERRUPT):
            happened.append(events.cancelled(message.id, reason))
        elif brings_an_outcome:
            if (forwarded := forwarded + 1) > _MOST_FORWARDED:
                continue
            summary = f"For {message.to}, which has exited, from {message.sender}: {message.summary}"
            text = notes.text(snapshot.fleet.workspace, message.id)
            writer.send(MeshMessage(f"forward {message.id}", summary, text, about=message.id))
            happened += [events.failed(message.id, f"{reason}; it went to operator"), events.told(message.id)]
        else:
            when = "before it took this" if message.status in QUEUED else "without replying"
            happened.append(events.failed(message.id, f"{reason} {when}", orphaned=not message.owner))
    writer.record(*happened)


def _cause(to: Endpoint, snapshot: FleetSnapshot) -> str:
    if agent := snapshot.agent(to.instance):
        return agent.reason
    if snapshot.view and snapshot.server == to.server:
        return "its pane is gone, or runs something else"
    return "its tmux server has ended"
