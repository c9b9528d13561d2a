"""Noticing that a person has used an agent whose runtime sends no signals."""

from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail.queues import Queues


class PeopleWatch:
    def __init__(self, queues: Queues) -> None:
        self._queues = queues

    def observe(self, snapshot: FleetSnapshot) -> None:
        """Call this after a look at the whole fleet, and before anything is delivered."""
