"""How far the interrupt or the new conversation that a message asks for has got, by a channel or by keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from mesh_core.delivery.transport import Action
from mesh_core.fleet.holds import Hold


class Progress(Enum):
    GOING = auto()  # with a hold, if it has to wait for something
    DONE = auto()
    NEEDLESS = auto()  # there was no turn to stop
    FAILED = auto()


@dataclass(frozen=True)
class ControlStep:
    progress: Progress
    reason: str = ""  # why it is held or has failed; after an interrupt, what may still be running
    hold: Hold = Hold.NONE
    actions: Sequence[Action] = ()
    pause: float = 0.0  # until the next step
