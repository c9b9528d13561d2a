"""Telling one dialog from the next. A person may answer one and leave, and the next be up before anybody looks."""

import re
from dataclasses import dataclass, replace

from mesh_core.base.tmux import TARGET, command
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State

_NO_WORD = re.compile(r"[\W_]")  # cursors and spinners move while a dialog stays
_DIGIT = re.compile(r"\d")
_DIALOG_LETTERS = 400  # at the end of a screen


@dataclass(frozen=True)
class _Shown:
    size: tuple[int, int]
    words: str
    blocked_since: float
    at: float  # by the epoch
    may_have_a_clock: bool = True  # until it has been seen to stand still

    def reads_as(self, earlier: "_Shown", with_digits: bool = True) -> bool:
        """Going to a window may resize it. The words then wrap anew, and more or fewer are seen above the dialog."""
        now, then = (shown.words if with_digits else _DIGIT.sub("", shown.words) for shown in (self, earlier))
        if self.size == earlier.size:
            return now == then
        return now.endswith(then[-_DIALOG_LETTERS:]) or then.endswith(now)

    def follows(self, earlier: "_Shown") -> bool:
        """Whether it is another dialog. A resized screen may be unknown for a moment, with no turn between."""
        has_had_a_turn = self.size == earlier.size and self.blocked_since != earlier.blocked_since
        return has_had_a_turn or not self.reads_as(earlier, with_digits=not earlier.may_have_a_clock)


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
            shown = _Shown(size, words, since, snapshot.now.epoch)
            stands_still = earlier is not None and shown.reads_as(earlier)
            self._shown[agent.instance] = replace(shown, may_have_a_clock=not stands_still)
            if earlier and shown.follows(earlier):
                changed[agent.instance] = earlier.at
        if not changed:
            return []
        keyed = snapshot.fleet.tmux.run(command("display-message", "-p", "-t", TARGET, "#{session_activity}")).strip()
        return [instance for instance, at in changed.items() if keyed.isdecimal() and int(keyed) >= int(at)]
