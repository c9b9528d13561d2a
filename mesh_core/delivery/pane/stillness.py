"""Whether an agent that looks idle has also stopped drawing. One screen cannot always tell that a turn has ended.

- Only the rows above the box count, and not the times and durations in them.
- A few rows that keep changing while all others stay are a ticker, and then no longer count.
- It is kept only in memory: losing it can only lengthen a wait.
"""

import re
import socket

from mesh_core.fleet.agent import Agent
from mesh_core.fleet.screen.rules import Where
from mesh_core.fleet.snapshot import Instant
from mesh_core.fleet.states import State

BRIEF_SECONDS = 0.3  # where the screen is expected to show a turn; a spinner or a stream moves within this
LONG_SECONDS = 2.5  # where it may not; a stream may pause for this long
UNSIGNALLED_SECONDS = 10.0  # where a hook should have told of the turn's end
TICKER_SECONDS = 20.0
MOST_SECONDS = 600.0  # of looking idle; by then what moves is taken for an animation
_TICKER_ROWS = 3
_LAST_REPAINTS = 2  # a turn's end may take this many frames to draw
TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d)?")
_DURATION = re.compile(r"(\b\d+(\.\d+)? ?(ms|[hms])\b ?)+")


class Stillness:
    def __init__(self) -> None:
        self._rows: dict[int, str] | None = None  # None unless it looks idle
        self._idle_since = self._changed = self._moving_since = 0.0
        self._changes = 0  # in quick succession
        self._moving: set[int] = set()  # the rows that have changed since `_moving_since`
        self._tickers: set[int] = set()
        self._title_tells: bool | None = None  # whether it said so when the agent was last seen busy

    def observe(self, agent: Agent, now: float) -> None:
        screen = agent.pane.screen
        if not screen or agent.state is not State.IDLE:
            self._rows = None
            if screen and agent.state is State.BUSY and agent.reason in _busy_rules(agent):
                self._title_tells = any(re.search(sign, screen.pane_title) for sign in _title_signs(agent))
            return
        above = screen.rows()[: screen.cursor_y]
        rows = {number: _DURATION.sub("", TIME_OF_DAY.sub("", row)) for number, row in enumerate(above)}
        before, self._rows = self._rows, rows
        if before is None:
            self._idle_since = self._changed = self._moving_since = now
            self._changes, self._moving, self._tickers = 0, set(), set()
        elif moved := {row for row in {*rows, *before} if rows.get(row) != before.get(row)} - self._tickers:
            self._note(moved, now)

    def _note(self, moved: set[int], now: float) -> None:
        self._changes = self._changes + 1 if now - self._changed < LONG_SECONDS else 1
        self._changed = now
        if len(moved | self._moving) > _TICKER_ROWS:
            self._moving, self._moving_since = moved, now
        elif not moved <= self._moving:
            self._moving, self._moving_since = moved | self._moving, now
        elif now - self._moving_since >= TICKER_SECONDS:
            self._tickers = set(self._moving)

    @property
    def is_moving(self) -> bool:
        """More than the end of a turn would explain."""
        return self._changes > _LAST_REPAINTS

    def has_stopped(self, agent: Agent, now: Instant) -> bool:
        """Of an agent that has just been observed to look idle."""
        if _is_known_to_rest(agent, now.epoch) or now.awake - self._idle_since >= MOST_SECONDS:
            return True
        without_output = now.epoch - int(agent.pane.formats["window_activity"]) - 1  # tmux counts whole seconds
        return max(now.awake - self._changed, without_output) >= self._needed(agent)

    def _needed(self, agent: Agent) -> float:
        if not self._may_hide_a_turn(agent):
            return LONG_SECONDS if self.is_moving else BRIEF_SECONDS
        # Until they have spoken once, its hooks veto nothing.
        owes_its_first_signal = agent.option("hooks") and agent.option("entered") and not agent.option("turn")
        return UNSIGNALLED_SECONDS if owes_its_first_signal else LONG_SECONDS

    def _may_hide_a_turn(self, agent: Agent) -> bool:
        """By its rules' own word, or since they rely on a title that its settings or its tmux may have turned off."""
        if agent.runtime.screen.hides_turns:
            return True
        if not _title_signs(agent):
            return False
        if self._title_tells is not None:
            return not self._title_tells
        has_a_title = agent.pane.formats["pane_title"] not in ("", socket.gethostname())
        return not (has_a_title and agent.option("launched"))  # in a shell, the title may be the shell's


def _is_known_to_rest(agent: Agent, now: float) -> bool:
    """By its channel, by hooks that would have told of a turn's start, or by one that has just told of its end."""
    has_just_ended = now - float(agent.option("turn_ended") or 0) < LONG_SECONDS
    is_reported = agent.channel and agent.runtime.channel_reports_state
    return bool(is_reported or agent.option("tells_starts")) or has_just_ended


def _busy_rules(agent: Agent) -> list[str]:
    return [rule.name for rule in agent.runtime.screen.in_order() if rule.state is State.BUSY]


def _title_signs(agent: Agent) -> list[str]:
    rules = agent.runtime.screen.in_order()
    return [rule.pattern for rule in rules if rule.state is State.BUSY and rule.where is Where.TITLE]
