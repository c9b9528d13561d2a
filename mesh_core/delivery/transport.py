"""The seam: what the router asks of each way to deliver.

A transport decides and acts apart. `step` changes neither the bus nor the receiver, and takes its time from the
snapshot. The router records what it decided, checks that the message is still wanted, and only then calls `perform`.
So the intent is on the bus before anything is done, and a transport must be able to carry on from it after a crash.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.endpoint import Endpoint, Mode
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message
from mesh_core.mail.writer import MeshMessage


class Presence(Enum):
    ALIVE = auto()
    DEAD = auto()  # on proof; its mail fails
    UNSEEN = auto()  # its mail is held


class Action(Protocol):
    @property
    def hands_over(self) -> str:
        """The id of the message that it hands over, if any. It is dropped if that has left the queue."""


A = TypeVar("A", bound=Action)


@dataclass(frozen=True)
class Decision(Generic[A]):
    """What is to be done for one receiver in one round."""

    events: Sequence[Event] = ()
    messages: Sequence[MeshMessage] = ()  # for the mesh to send, such as a run's reply
    actions: Sequence[A] = ()
    look_again: float | None = None  # when its queue needs another step, on the snapshot's `awake` clock


class Transport(Protocol[A]):
    modes: frozenset[Mode]
    is_immediate: bool  # its steps have only events, which are written together with a message's acceptance

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence: ...

    def begin_round(self, snapshot: FleetSnapshot) -> Iterable[Endpoint]:
        """Returns the receivers that need a step even if no mail is queued for them."""

    def step(self, to: Endpoint, queue: Sequence[Message], snapshot: FleetSnapshot) -> Decision[A]:
        """`queue` is in the order of delivery. An error here holds only this receiver."""

    def perform(self, actions: Sequence[A], fleet: Fleet) -> None:
        """The actions of all its receivers. It never waits for one of them."""
