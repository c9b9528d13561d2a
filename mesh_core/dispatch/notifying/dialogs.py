"""Telling one dialog from the next. A person may answer one and leave, and the next be up before anybody looks."""

import re
from dataclasses import dataclass

from mesh_core.base.tmux import TARGET, command
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State

_NO_WORD = re.compile(r"[\W_]")  # cursors and spinners move while a dialog stays
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class _Shown:
    size: tuple[int, int]
    words: str
    blocked_since: float
    at: float  # by the epoch
    may_have_a_clock: bool  # its words were not the same at the look before

    def differs_from(self, earlier: "_Shown") -> bool:
        if self.size != earlier.size:  # it has only been drawn again
            return False
        if self.blocked_since != earlier.blocked_since:
            return True
        if earlier.may_have_a_clock:
            return _DIGIT.sub("", self.words) != _DIGIT.sub("", earlier.words)
        return self.words != earlier.words


class DialogWatch:
    def __init__(self) -> None:
        self._shown: dict[str, _Shown] = {}  # by instance

    def moved_on(self, snapshot: FleetSnapshot) -> list[str]:
        """The instances that are blocked as at the last look, but anew, after a person has pressed a key."""
        before, self._shown, changed = self._shown, {}, {}
        for agent in snapshot.agents:
            if agent.state is not State.BLOCKED or not (screen := agent.pane.screen):
                continue
            earlier, words = before.get(agent.instance), _NO_WORD.sub("", "".join(screen.rows()))
            size, since = (screen.width, screen.height), snapshot.since[agent.instance][1]
            shown = _Shown(size, words, since, snapshot.now.epoch, not earlier or earlier.words != words)
            self._shown[agent.instance] = shown
            if earlier and shown.differs_from(earlier):
                changed[agent.instance] = earlier.at
        if not changed:
            return []
        keyed = snapshot.fleet.tmux.run(command("display-message", "-p", "-t", TARGET, "#{session_activity}")).strip()
        return [instance for instance, at in changed.items() if keyed.isdecimal() and int(keyed) >= int(at)]
