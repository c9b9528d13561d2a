"""Heartbeats: when each agent's unannounced work is picked up."""

import math
import time

from mesh_core.mail.desk import Desk


class Heartbeat:
    def __init__(self) -> None:
        self._last: dict[float, float] = {}  # by interval
        self._beating: set[float] = set()

    def advance(self, desk: Desk) -> bool:
        """Start a round. True if any beat falls in it."""
        settings, now = desk.fleet.settings, time.monotonic()
        intervals = {
            settings.heartbeat_seconds,
            *(each.heartbeat_seconds for each in settings.agents.values()),
        }
        self._beating = {each for each in intervals if each and now - self._last.get(each, -math.inf) >= each}
        self._last = {each: now if each in self._beating else self._last[each] for each in intervals if each}
        return bool(self._beating)

    def next_at(self) -> float:
        return min((last + interval for interval, last in self._last.items()), default=0.0)

    def falls_for(self, desk: Desk, address: str) -> bool:
        own = desk.settings_of(address).heartbeat_seconds
        return (own or desk.fleet.settings.heartbeat_seconds) in self._beating
