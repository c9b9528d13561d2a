"""What an interrupt and a new conversation by keys share: the pane's mark, the waits, and erasing our own text.

The mark is set in the same tmux step as the keys that it tells of, so a new dispatcher carries on from it.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

from mesh_core.base.tmux import only_if
from mesh_core.delivery import prompt_text
from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.delivery.pane import keys, typist
from mesh_core.delivery.pane.transport import TmuxStep
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.panes import set_options

SETTLE_SECONDS = 0.5  # for a screen to show all that a key has done
_ERASE_AGAIN_SECONDS = 0.2
_ERASE_SECONDS = 3.0  # for a stroke to shorten the text
_HELD_PAUSE = 0.2

WAIT = ControlStep(Progress.GOING, pause=0.05)


class Stage(StrEnum):
    NONE = ""
    # Of an interrupt:
    STOP = "stop"
    ERASE_LINE = "erase-line"
    STOPPED = "stopped"
    # Of a new conversation:
    PASTE = "paste"
    ENTER = "enter"
    ERASE_COMMAND = "erase-command"
    OVER = "over"


OF_FRESH = (Stage.PASTE, Stage.ENTER, Stage.ERASE_COMMAND, Stage.OVER)


@dataclass(frozen=True)
class Mark:
    message: str = ""
    stage: Stage = Stage.NONE
    count: int = 0  # of the strokes of this stage
    size: int = 0  # of the text that they are to remove: the conversation on the screen, or what is in the box

    @classmethod
    def of(cls, agent: Agent) -> "Mark":
        try:
            message, stage, count, size = agent.option("keyed").split()
            return cls(message, Stage(stage), int(count), int(size))
        except ValueError:
            return cls()

    def __str__(self) -> str:
        return f"{self.message} {self.stage} {self.count} {self.size}"

    def after(self, stage: Stage) -> "Mark":
        """With one more stroke of that stage."""
        return replace(self, stage=stage, count=self.count + 1 if stage is self.stage else 1)


@dataclass(frozen=True)
class Sight:
    """An agent at one look."""

    agent: Agent
    mark: Mark  # with no stage, if nothing has been sent for this message yet
    quiet: float  # seconds for which its state, its box and the pane's marks have not changed
    still: float  # and the rows above its box too
    now: float  # since the epoch


def send(sight: Sight, line: str, even_if_cancelled: bool = False) -> ControlStep:
    """Send keys, unless a person is at the keyboard or earlier ones have not been read."""
    agent = sight.agent
    if typist.person_is_typing(agent, sight.now):
        return held_by_typing(agent)
    if agent.unread_input:
        return not_reading(sight)
    hands_over = "" if even_if_cancelled else sight.mark.message
    return replace(WAIT, actions=[TmuxStep([line], hands_over, keys_for=agent.pid)])


def held(reason: str, hold: Hold) -> ControlStep:
    return ControlStep(Progress.GOING, reason, hold, pause=_HELD_PAUSE)


def held_by_typing(agent: Agent) -> ControlStep:
    return held(f"a person is typing in {agent.id}'s pane", Hold.TYPING)


def held_by_state(sight: Sight, more: str = "") -> ControlStep:
    if sight.quiet < typist.REPAINT_SECONDS:
        return WAIT
    return held(typist.why_held(sight.agent) + more, Hold.of(sight.agent.state))


def not_reading(sight: Sight) -> ControlStep:
    return WAIT if sight.quiet < SETTLE_SECONDS else held(f"{sight.agent.id} is not reading its terminal", Hold.BUSY)


def ended(sight: Sight, stage: Stage, progress: Progress, reason: str = "") -> ControlStep:
    """The last step, which marks that nothing of ours is left to tidy."""
    agent, mark = sight.agent, sight.mark.after(stage)
    line = only_if(agent.pane.id, {"@mesh_instance": agent.instance}, set_options(agent.pane.id, {"keyed": str(mark)}))
    return ControlStep(progress, reason, actions=[TmuxStep([line])])


def config_key(agent: Agent, name: str) -> str:
    return f"{name} under [runtimes.{agent.tool}.control_keys] in the config"


def erase(sight: Sight, text: str, stage: Stage) -> ControlStep | None:
    """A step towards removing our text from the box. None if that holds anything else, or the key does not work."""
    agent, mark, box = sight.agent, sight.mark, sight.agent.box or ""
    has_begun = mark.stage is stage
    if not box or not (prompt_text.box_starts(box, text) if has_begun else prompt_text.box_holds(box, text)):
        return None
    if has_begun and len(box) >= mark.size:
        return WAIT if sight.quiet < _ERASE_SECONDS or agent.unread_input else None
    if sight.quiet < _ERASE_AGAIN_SECONDS:
        return WAIT
    mark = replace(mark.after(stage), size=len(box))
    return send(sight, keys.press(agent, agent.runtime.control_keys.erase, str(mark)), even_if_cancelled=True)


def rows_above_the_cursor(agent: Agent) -> list[str]:
    screen = agent.pane.screen
    return screen.rows()[: screen.cursor_y] if screen else []
