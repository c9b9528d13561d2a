"""Telling one dialog from the next. A person may answer one and leave, and the next be up before anybody looks."""

import re
from dataclasses import dataclass

from mesh_core.base.tmux import TARGET, command
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State

_NO_LETTER = re.compile(r"[\W\d_]")  # cursors, spinners and clocks move while a dialog stays


@dataclass(frozen=True)
class _Shown:
    size: tuple[int, int]
    letters: str
    at: float  # by the epoch


class DialogWatch:
    def __init__(self) -> None:
        self._shown: dict[str, _Shown] = {}  # by instance

    def moved_on(self, snapshot: FleetSnapshot) -> list[str]:
        """The instances that are blocked as before, but by other words, after a person has pressed a key."""
        before = self._shown
        self._shown = {agent.instance: shown for agent in snapshot.agents if (shown := _dialog(agent, snapshot))}
        changed = {
            instance: earlier.at
            for instance, shown in self._shown.items()
            if (earlier := before.get(instance)) and earlier.size == shown.size and earlier.letters != shown.letters
        }
        if not changed:
            return []
        keyed = snapshot.fleet.tmux.run(command("display-message", "-p", "-t", TARGET, "#{session_activity}")).strip()
        return [instance for instance, at in changed.items() if keyed.isdecimal() and int(keyed) >= int(at)]


def _dialog(agent: Agent, snapshot: FleetSnapshot) -> _Shown | None:
    if agent.state is not State.BLOCKED or not (screen := agent.pane.screen):
        return None
    return _Shown((screen.width, screen.height), _NO_LETTER.sub("", "".join(screen.rows())), snapshot.now.epoch)
