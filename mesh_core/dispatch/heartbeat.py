"""Heartbeats: when each agent's unannounced work is picked up."""

import math

from mesh_core.fleet.snapshot import FleetSnapshot


class Heartbeat:
    def __init__(self) -> None:
        self._last: dict[float, float] = {}  # by interval
        self._beating: set[float] = set()

    def advance(self, snapshot: FleetSnapshot) -> bool:
        """Start a round. True if any beat falls in it."""
        settings, now = snapshot.fleet.settings, snapshot.now.awake
        intervals = {agent.heartbeat_seconds or settings.heartbeat_seconds for agent in settings.agents.values()}
        last = {interval: self._last.get(interval, -math.inf) for interval in (settings.heartbeat_seconds, *intervals)}
        self._beating = {interval for interval, at in last.items() if now - at >= interval}
        self._last = last | dict.fromkeys(self._beating, now)
        return bool(self._beating)

    def next_at(self) -> float:
        return min((last + interval for interval, last in self._last.items()), default=0.0)

    def falls_for(self, address: str, snapshot: FleetSnapshot) -> bool:
        own = snapshot.settings_of(address).heartbeat_seconds
        return (own or snapshot.fleet.settings.heartbeat_seconds) in self._beating
