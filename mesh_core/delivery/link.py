"""Delivery to a remote. This only gives the intent, or says why mail waits: the link's process carries it from there.

A message gets its intent only while the link is up. So one that has none has not left, and can be cancelled at once.
"""

from collections.abc import Iterable, Sequence

from mesh_core.base import clock
from mesh_core.delivery.transport import Action, Decision, Presence
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.link import state
from mesh_core.link.state import LinkState
from mesh_core.mail import events
from mesh_core.mail.endpoint import Endpoint, Mode
from mesh_core.mail.events import Event
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import hold_events

_OUTAGE_SECONDS = 10.0  # a link that is back sooner ends nobody's wait
_UNREPORTED_SECONDS = 5.0
_PAUSE = 1.0


class LinkTransport:
    modes = frozenset(Mode)  # the far side judges
    is_immediate = True

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._down_since: dict[Link, float] = {}

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence:
        """Only the far side can prove a death, and it then fails the mail itself."""
        return Presence.ALIVE

    def begin_round(self, snapshot: FleetSnapshot) -> Iterable[Endpoint]:
        receivers = [to for to in self._queues.receivers() if to.is_remote]
        self._down_since = {
            link: at for link, at in self._down_since.items() if any(to.link == link for to in receivers)
        }
        return receivers

    def step(self, to: Endpoint, queue: Sequence[Message], snapshot: FleetSnapshot) -> Decision[Action]:
        link = to.link
        assert link
        now = state.as_configured(snapshot.fleet, link)
        if now.is_up:
            self._down_since.pop(link, None)
            queue = () if self._would_overtake(to, queue) else queue
            happened = [event for message in queue for event in _while_up(message, link, now, snapshot)]
        else:
            taken = [
                message for message in self._queues.to(to.instance) if message.is_open and message.status not in QUEUED
            ]
            happened = self._while_down([*queue, *taken], link, now, snapshot)
        return Decision(happened, look_again=snapshot.now.awake + _PAUSE)

    def perform(self, actions: Sequence[Action], fleet: Fleet) -> None:
        """It has none: dispatch/links.py starts and wakes the link's process."""

    def _would_overtake(self, to: Endpoint, queue: Sequence[Message]) -> bool:
        """A message that is being accepted comes alone. If earlier mail has yet to leave, they go together."""
        waiting = next((message for message in self._queues.queue(to.instance) if not message.is_handed_over), None)
        return waiting is not None and all(message.id != waiting.id for message in queue)

    def _while_down(self, mail: Sequence[Message], link: Link, now: LinkState, snapshot: FleetSnapshot) -> list[Event]:
        is_an_outage = snapshot.now.awake - self._down_since.setdefault(link, snapshot.now.awake) > _OUTAGE_SECONDS
        is_gone = not link.is_caller and link.name not in remotes.configured(snapshot.fleet)
        is_being_dialled = not (link.is_caller or now.error or is_gone)
        held = [one for one in mail if is_an_outage or not (one.is_handed_over or is_being_dialled)]
        # ssh's words may change at each dial, and a long queue must not flood the bus with them.
        news = (message for message in held if message is held[0] or message.hold is not Hold.UNREACHABLE)
        reasons = ((one, _why_gone(link, one) if is_gone else state.why_down(link, now)) for one in news)
        return [event for message, reason in reasons for event in hold_events(message, reason, Hold.UNREACHABLE)]


def _why_gone(link: Link, message: Message) -> str:
    give_up = f"agent-mesh cancel --force {message.id}"
    return f"{link.name} is no longer in the config. Put it back, or give this up: {give_up}"


def _while_up(message: Message, link: Link, now: LinkState, snapshot: FleetSnapshot) -> list[Event]:
    if not message.is_handed_over:
        return [events.leaving(message.id, now.bus)]
    waited = snapshot.now.epoch - max(clock.seconds(message.accepted), now.since)
    if not message.far_id and not message.hold and waited > _UNREPORTED_SECONDS:
        return [events.held(message.id, f"it has been sent, and {link.name} has not said that it has it", Hold.QUEUED)]
    return []
