"""From a pane's processes, screen and options to the state of the agent in it."""

import time

from mesh_core.base import processes
from mesh_core.base.workspace import digest
from mesh_core.fleet.agent import STARTUP_SECONDS, TURN_IS_OPEN, Agent
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.reading import Reading, read_screen
from mesh_core.fleet.states import State

_NO_AGENT_SHOWN = (State.UNKNOWN, State.EXITED, State.STARTING)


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
