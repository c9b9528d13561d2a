"""An agent as discovery finds it."""

import re
from dataclasses import dataclass, replace

from mesh_core.fleet.channel import Report
from mesh_core.fleet.panes import Option, Pane
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.reading import Reading
from mesh_core.fleet.states import State

STARTUP_SECONDS = 60.0
STAYS_IDLE_SECONDS = 0.75  # a starting agent may draw its box, and then replace it with a dialog
TURN_IS_OPEN = "its hooks have not reported the end of its turn"  # as the reason of an agent that looks at rest
_MOST_BACKGROUND = 100
_STATUS_ROWS = 4  # above the cursor


@dataclass(frozen=True)
class Agent:
    id: str
    runtime: AgentSpec
    ordinal: int
    pane: Pane
    instance: str  # names move; this token stays with one running process
    pid: int  # 0 once that process has ended
    state: State
    reason: str
    box: str | None = None  # the text in its input box, if one is shown
    unread_input: bool = False
    channel: Report | None = None  # if it has one that is ready; then the state is the runtime's own
    shown: Reading | None = None  # and this is what its screen says
    profile: str = ""  # that it stands for: not once that has been edited, nor if it has a name of its own

    @property
    def tool(self) -> str:
        return self.runtime.tool

    @property
    def is_named(self) -> bool:
        """Whether it was opened with a name or from a profile. Then it is not just any agent of its runtime."""
        return bool(self.option("profile") or (self.option("name") and not self.option("team")))

    @property
    def kind(self) -> str:
        """The runtime or the profile whose work it may be given. Empty if it gets only what is sent to itself."""
        return self.profile if self.is_named else self.tool

    @property
    def window_number(self) -> int:
        """As tmux's keys take it. The number in the window's name is the ordinal, which may differ."""
        return self.pane.position[0]

    @property
    def alive(self) -> bool:
        return self.pid > 0

    @property
    def for_typing(self) -> "Agent":
        """The same agent, at rest only if its screen shows that too, since keys go to whatever is on show."""
        if not self.shown or self.state not in (State.IDLE, State.DRAFT, State.BUSY):
            return self
        if self.state is State.BUSY and self.shown.state is not State.BLOCKED:
            return self
        return replace(self, state=self.shown.state, reason=self.shown.reason)

    @property
    def was_stopped(self) -> bool:
        """By a person, so that it takes mail from nobody else."""
        return bool(self.channel and self.channel.stopped)

    @property
    def stamped(self) -> bool:
        """Whether the pane's options are about this instance, not an earlier one in the same pane."""
        return self.pane.option("instance") == self.instance

    def option(self, name: Option) -> str:
        return self.pane.option(name) if self.stamped else ""

    @property
    def recognised(self) -> bool:
        """Known to be an agent, not just some program in an agent's window."""
        return self.stamped or self.box is not None

    def is_ready(self, now: float) -> bool:
        """Past its start-up: marked so, or idle in a window that has been still for a while. `now` is by the epoch."""
        still = now - int(self.pane.formats["window_activity"]) > 1 + STAYS_IDLE_SECONDS
        return bool(self.option("ready")) or (self.state is State.IDLE and still)

    @property
    def pasted(self) -> str:
        """The id of the last message that was pasted into it."""
        return self.pane.option("pasted").partition(".")[0]

    @property
    def last_message(self) -> str:
        """The id of the last message that began a turn, however it was handed over."""
        return self.channel.message if self.channel else self.pasted

    @property
    def last_handed(self) -> str:
        """Differs after each prompt from the mesh, even one that was pasted again."""
        return self.channel.message if self.channel else self.pane.option("pasted")

    @property
    def background_on_screen(self) -> int:
        """How many commands it shows as running in the background."""
        screen, pattern = self.pane.screen, self.runtime.screen.background
        if not screen or not pattern:
            return 0
        near_the_box = "\n".join(screen.rows()[max(screen.cursor_y - _STATUS_ROWS, 0) :])
        found = re.search(pattern, near_the_box, re.MULTILINE)
        if not found:
            return 0
        shows_a_count = found.lastindex and found[1].isdecimal()
        return int(found[1]) if shows_a_count else 1

    @property
    def background(self) -> tuple[str, ...]:
        """Its background work: by the ids that its last turn ended with, or else numbered, as its screen counts it."""
        if reported := self.option("background").split():
            return tuple(reported)
        return tuple(str(number) for number in range(min(self.background_on_screen, _MOST_BACKGROUND)))

    def describe(self) -> dict[str, object]:
        window, pane = self.pane.position
        return {
            "id": self.id,
            "tool": self.tool,
            "ordinal": self.ordinal,
            "window": self.pane.formats["window_name"],
            "target": f"agents:{window}.{pane}",
            "pane": self.pane.id,
            "cwd": self.pane.cwd,
            "state": self.state,
            "reason": self.reason,
            "instance": self.instance,
        }
