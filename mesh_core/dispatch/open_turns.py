"""Keeping on each pane whether its agent's signals say that a turn is open, which vetoes an idle-looking screen.

A runtime may send no signal when its turn is interrupted. A working agent's screen keeps moving, so a turn is taken to
have been interrupted once the screen both looks at rest and has stopped changing.
"""

import re
from dataclasses import dataclass

from mesh_core.base.tmux import only_if
from mesh_core.delivery import prompt_text
from mesh_core.delivery.pane.stillness import TIME_OF_DAY, UNSIGNALLED_SECONDS
from mesh_core.fleet import participation
from mesh_core.fleet.agent import TURN_IS_OPEN, Agent
from mesh_core.fleet.panes import Option, set_options
from mesh_core.fleet.registry import Record
from mesh_core.fleet.signals import Turn
from mesh_core.fleet.snapshot import FleetSnapshot, Instant

_STILL_WITH_A_SIGN_SECONDS = 3.0  # the screen says that it was cut short, or it stopped at a person's key
_LOOK_SECONDS = 0.4


def mark_pane(record: Record, pasted: str, signal: Turn) -> list[str]:
    """The tmux step that notes one signal, if it says anything of a turn. `pasted` is the pane's last message."""
    about = prompt_text.message_in(signal.prompts[0]) if signal.prompts else ""
    options: dict[Option, str]
    if signal.is_open:
        options = {"turn": "open", "tells_starts": "1"}
    elif signal.aside and not about:
        return []
    elif signal.answer is not None and signal.prompts:  # such a runtime says nothing when a turn begins
        options = {"turn": f"ended {about or pasted}"}
    elif signal.answer is not None or signal.conversation:
        options = {"turn": ""}
    else:
        return []
    if signal.answer is not None and not signal.aside:
        options["turn_ended"] = str(signal.at)
    if signal.prompts and not about:
        options |= participation.in_its_pane(pasted)
    elif signal.reopens:
        options |= participation.with_no_prompt(pasted)
    if signal.background is not None:
        options["background"] = " ".join(signal.background)
    return [only_if(record.pane, {"@mesh_instance": record.instance}, set_options(record.pane, options))]


@dataclass(frozen=True)
class _Stillness:
    picture: object
    since: float
    looked: float


class Interrupts:
    def __init__(self) -> None:
        self._still: dict[str, _Stillness] = {}  # by instance

    @property
    def due(self) -> dict[str, float]:
        """When to look again at each agent whose screen is vetoed."""
        return {instance: still.looked + _LOOK_SECONDS for instance, still in self._still.items()}

    def notice(self, snapshot: FleetSnapshot) -> set[str]:
        """End the turns that were interrupted, and return their agents' instances."""
        vetoed = [agent for agent in snapshot.agents if agent.reason == TURN_IS_OPEN]
        self._still = {agent.instance: self._still[agent.instance] for agent in vetoed if agent.instance in self._still}
        interrupted = [
            agent for agent in vetoed if agent.instance in snapshot.fresh and self._has_stopped(agent, snapshot.now)
        ]
        for agent in interrupted:
            ended = f"ended {agent.pasted}" if agent.option("turn").startswith("ended") else ""
            snapshot.fleet.tmux.run(*set_options(agent.pane.id, {"turn": ended}))
        return {agent.instance for agent in interrupted}

    def _has_stopped(self, agent: Agent, at: Instant) -> bool:
        now, picture, before = at.awake, _picture(agent), self._still.get(agent.instance)
        since = before.since if before and before.picture == picture else now
        self._still[agent.instance] = _Stillness(picture, since, now)
        still_for = now - since
        stopped_at_a_key = abs(at.epoch - still_for - agent.pane.keyed_at) < 2  # tmux counts whole seconds
        has_a_sign = stopped_at_a_key or _says_it_stopped(agent)
        return still_for >= (_STILL_WITH_A_SIGN_SECONDS if has_a_sign else UNSIGNALLED_SECONDS)


def _says_it_stopped(agent: Agent) -> bool:
    screen, pattern = agent.pane.screen, agent.runtime.screen.stopped
    above_the_box = "\n".join(screen.rows()[: max(screen.cursor_y - 1, 0)]) if screen else ""
    return bool(pattern and re.search(pattern, above_the_box, re.MULTILINE))


def _picture(agent: Agent) -> object:
    """Without what is under the box, where a user's own status line may tick, and without any clock."""
    screen = agent.pane.screen
    shown = "\n".join((screen.pane_title, *screen.rows()[: screen.cursor_y])) if screen else ""
    return TIME_OF_DAY.sub("", shown), agent.pane.option("entered")
