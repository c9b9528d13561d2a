"""An agent as discovery finds it, and how a pane is judged."""

import re
import time
from dataclasses import dataclass

from mesh_core.base import processes
from mesh_core.base.workspace import digest
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.reading import Reading, read_screen
from mesh_core.fleet.states import State

STARTUP_SECONDS = 60.0
STAYS_IDLE_SECONDS = 0.75  # a starting agent may draw its box, and then replace it with a dialog
TURN_IS_OPEN = "its hooks have not reported the end of its turn"  # as the reason of an agent that looks at rest
_STATUS_ROWS = 4  # above the cursor
_NO_AGENT_SHOWN = (State.UNKNOWN, State.EXITED, State.STARTING)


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

    @property
    def tool(self) -> str:
        return self.runtime.tool

    @property
    def alive(self) -> bool:
        return self.pid > 0

    @property
    def stamped(self) -> bool:
        """Whether the pane's options are about this instance, not an earlier one in the same pane."""
        return self.pane.option("instance") == self.instance

    def option(self, name: str) -> str:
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
    def background_on_screen(self) -> int:
        """How many commands it shows as running in the background."""
        screen, pattern = self.pane.screen, self.runtime.screen.background
        if not screen or not pattern:
            return 0
        near_the_box = "\n".join(screen.rows()[max(screen.cursor_y - _STATUS_ROWS, 0) :])
        found = re.search(pattern, near_the_box, re.MULTILINE)
        return 0 if not found else int(found[1]) if found.lastindex and found[1].isdecimal() else 1

    @property
    def background(self) -> tuple[str, ...]:
        """Its background work: by the ids that its last turn ended with, or else numbered, as its screen counts it."""
        return tuple(self.option("background").split() or map(str, range(min(self.background_on_screen, 100))))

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


def judge(pane: Pane, runtime: AgentSpec, ordinal: int, server: str, find: processes.Lookup) -> Agent:
    """The processes come first: a screen can outlive the agent that drew it. The id is given later."""
    instance = pane.option("instance")
    root = None if pane.flag("pane_dead") else find(int(pane.formats["pane_pid"]))
    front = root and (find(root.foreground) or root)
    owner = find(int(pane.option("pid"))) if root and pane.option("pid").isdecimal() else None
    if not owner or owner.is_prompt:
        owner = front if front and not front.is_prompt else None
        if owner or not instance:  # derived, so that racing discoveries agree
            instance = digest(f"{server} {pane.id} {owner and owner.pid}")[:12]

    def found(reading: Reading, unread: bool = False) -> Agent:
        pid = owner.pid if owner else 0
        return Agent("", runtime, ordinal, pane, instance, pid, reading.state, reading.reason, reading.box, unread)

    if not front or not owner:
        return found(Reading(State.EXITED, "its pane is at a shell prompt" if front else "its pane is dead", None))
    if owner.stopped or front.is_prompt:
        return found(Reading(State.BLOCKED, "it is suspended; run fg in its pane", None))
    if front.pid != owner.pid:
        return found(Reading(State.BLOCKED, f"{front.name} is in front of it", None))
    terminal = processes.terminal(pane.formats["pane_tty"])
    return found(_read(pane, runtime, terminal, stamped=instance == pane.option("instance")), terminal.unread)


def _read(pane: Pane, runtime: AgentSpec, terminal: processes.Terminal, stamped: bool) -> Reading:
    reading = read_screen(pane.screen, runtime.screen) if pane.screen else Reading(State.UNKNOWN, "not captured", None)
    if terminal.line_mode and reading.state in (State.IDLE, State.DRAFT):
        reading = Reading(State.UNKNOWN, "its box is on the screen, but nothing is reading keys", None)
    if reading.state in _NO_AGENT_SHOWN:
        age = time.time() - float(pane.option("launched") or 0)
        if stamped and not pane.option("ready") and age < STARTUP_SECONDS:
            return Reading(State.STARTING, "it has not drawn its input box yet", None)
        if reading.state is State.EXITED:  # its process still runs
            return Reading(State.UNKNOWN, reading.reason, None)
    if pane.flag("pane_in_mode"):
        return Reading(State.BLOCKED, "its pane is in copy mode; press q there", reading.box)
    if pane.flag("pane_input_off"):
        return Reading(State.BLOCKED, "its pane's input is off; turn it on with select-pane -e", reading.box)
    if stamped and _turn_is_open(pane, reading.state):
        return Reading(State.BUSY, TURN_IS_OPEN, reading.box)
    return reading


def _turn_is_open(pane: Pane, shown: State) -> bool:
    """Whether its signals veto a screen that looks at rest. `dispatch.open_turns` keeps the option."""
    word, _, answered = pane.option("turn").partition(" ")
    if word == "open":
        return shown in (State.IDLE, State.DRAFT)
    # A runtime that reports only a turn's end is in one from our Enter until then.
    pasted, entered = (pane.option(name).partition(".")[0] for name in ("pasted", "entered"))
    return word == "ended" and shown is State.IDLE and entered == pasted and pasted not in ("", answered)
