"""Looking at the fleet, without letting a stopped tmux server cost every round its time-out."""

import contextlib
from collections.abc import Collection
from dataclasses import replace

from mesh_core.base.background import Background
from mesh_core.base.errors import NoAnswer, Unreachable
from mesh_core.base.tmux import Tmux, command
from mesh_core.fleet.snapshot import FleetSnapshot, look


class Lookout:
    def __init__(self) -> None:
        self._probe: Background[bool] | None = None

    def look(self, before: FleetSnapshot, only: Collection[str] | None = None) -> FleetSnapshot:
        """Once the server has failed to answer, it is asked only on a thread, until it does."""
        if isinstance(before.unseen, NoAnswer) and not self._has_answered(before):
            return replace(before.having_seen(None, before.now), unseen=before.unseen)
        return look(before, only)

    def _has_answered(self, snapshot: FleetSnapshot) -> bool:
        if self._probe and self._probe.has_ended:
            probe, self._probe = self._probe, None
            if probe.result():
                return True
        if not self._probe:
            self._probe = Background(snapshot.fleet.workspace, lambda: _answers(snapshot.fleet.tmux))
        return False


def _answers(tmux: Tmux) -> bool:
    with contextlib.suppress(Unreachable):  # any other trouble shows at once, and the next look reports it
        try:
            tmux.run(command("list-sessions"))
        except NoAnswer:
            return False
    return True
