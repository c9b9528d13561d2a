"""What has been seen of one pane over time. It is only in memory: losing it can lengthen a wait, or leave a doubt."""

from dataclasses import dataclass, field

from mesh_core.delivery.pane import typist
from mesh_core.delivery.pane.stillness import Stillness
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.states import State
from mesh_core.mail.message import Message


@dataclass
class PaneTiming:
    changed: float  # when its state, its box or our marks last did
    resting_until: float  # it has just taken a prompt, and may not look busy yet
    keyed_before: int  # a person's last key, as it was known before the paste
    look_again: float = 0.0
    stillness: Stillness = field(default_factory=Stillness)
    _picture: object = None
    _mark: str = ""
    _saw_dialog: bool = False
    _saw_busy: bool = False
    _saw_key: bool = False
    _rows_before: set[str] | None = None  # above the box, at the last look before the paste

    @classmethod
    def first_seen(cls, agent: Agent, now: float) -> "PaneTiming":
        # An earlier dispatcher may have pressed Enter a moment ago.
        rest = agent.runtime.linger_seconds if agent.option("entered") else 0
        return cls(now, now + rest, agent.pane.keyed_at)

    def observe(self, message: Message, agent: Agent, now: float) -> typist.Watch:
        mark = typist.mark(message) if typist.was_pasted(message, agent) else ""
        picture = (agent.state, agent.box, mark, agent.pane.option("entered"))
        if picture != self._picture:
            self._picture, self.changed = picture, now
        quiet = now - self.changed

        rows = set(typist.above_the_cursor(agent))
        if not mark:
            self.keyed_before, self._saw_key, self._rows_before = agent.pane.keyed_at, False, rows
        elif agent.pane.keyed_at > self.keyed_before:
            self._saw_key = True

        if mark != self._mark or agent.box:  # only what follows the text's last showing in the box counts
            self._mark, self._saw_dialog, self._saw_busy = mark, False, False
        if _shows_a_dialog(agent) and quiet >= typist.REPAINT_SECONDS and not self._saw_busy:
            self._saw_dialog = True
        if agent.state is State.BUSY:
            self.resting_until = 0.0
            self._saw_busy = self._saw_busy or agent.box == ""
        return typist.Watch(
            quiet,
            saw_dialog=self._saw_dialog,
            saw_busy=self._saw_busy,
            saw_key=self._saw_key,
            may_have_scrolled=self._rows_before is None or not self._rows_before <= rows,
        )


def _shows_a_dialog(agent: Agent) -> bool:
    is_blocked_by_tmux = agent.pane.flag("pane_in_mode") or agent.pane.flag("pane_input_off")
    return agent.state is State.BLOCKED and agent.box is None and not is_blocked_by_tmux
