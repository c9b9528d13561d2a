"""For how long an agent has been able to work on an attempt, which is what a step's time limit counts.

The time between two looks counts only if the agent could work at both. Looks are far apart when the dispatcher has been
suspended or its disk has stalled, and a step must not fail for time that it spent queued or at a dialog.
"""

from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.message import QUEUED, Message, MessageStatus
from mesh_core.mail.store import MessageStore


class AttemptClock:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._working_at: float | None = None  # the last look, if the agent could work then

    def read(self, attempt: Message, store: MessageStore, snapshot: FleetSnapshot) -> float:
        """The seconds so far, with this look counted."""
        now, can_work = snapshot.now.awake, _can_be_worked_on(attempt, store, snapshot)
        if can_work and self._working_at is not None:
            self._seconds += now - self._working_at
        self._working_at = now if can_work else None
        return self._seconds


def _can_be_worked_on(attempt: Message, store: MessageStore, snapshot: FleetSnapshot) -> bool:
    if attempt.status in QUEUED or attempt.hold.is_stalled or store.open_questions(attempt):
        return False
    # A dialog or a usage limit reaches the message, as its hold, only in a later round.
    agent = snapshot.agent(attempt.to_instance) if attempt.status is MessageStatus.DELIVERED else None
    return not (agent and Hold.of(agent.state).is_stalled)
