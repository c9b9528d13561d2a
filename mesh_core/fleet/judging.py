"""From a pane's processes, screen, options and channel to the state of the agent in it."""

import re
import time
from dataclasses import replace

from mesh_core.base import processes
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import moved_sessions
from mesh_core.fleet.agent import STARTUP_SECONDS, TURN_IS_OPEN, Agent
from mesh_core.fleet.channel import Channel, Report
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.runtime import AgentSpec, ChannelWiring, Delivery
from mesh_core.fleet.screen.reading import Reading, read_screen
from mesh_core.fleet.states import State

_NO_AGENT_SHOWN = (State.UNKNOWN, State.EXITED, State.STARTING)


def judge(pane: Pane, runtime: AgentSpec, ordinal: int, server: str, workspace: Workspace) -> Agent:
    """The processes come first: a screen can outlive the agent that drew it. The id is given later."""
    root = None if pane.flag("pane_dead") else processes.find(int(pane.formats["pane_pid"]))
    front = (processes.find(root.foreground) or root) if root else None  # the process that gets the pane's keys
    owner, instance = _owner(pane, front, server)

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
    stamped = instance == pane.option("instance")
    has_channel = stamped and pane.option("channel") and runtime.delivery is Delivery.NATIVE
    report = Channel.of(workspace, instance).report() if has_channel else None
    shown = _read(pane, runtime, terminal, stamped)
    if report and not moved_sessions.session_of(runtime, owner.pid):  # the plugin stays behind, with no session
        if runtime.channel and not runtime.channel.reports_state:
            shown = _with_its_signals(shown, pane)
            return replace(found(_in_its_mode(shown, runtime.channel), terminal.unread), channel=report, shown=shown)
        return replace(found(_as_reported(report, shown, runtime), terminal.unread), channel=report, shown=shown)
    return found(_with_its_signals(shown, pane) if stamped else shown, terminal.unread)


def _with_its_signals(shown: Reading, pane: Pane) -> Reading:
    return Reading(State.BUSY, TURN_IS_OPEN, shown.box) if _turn_is_open(pane, shown) else shown


def _in_its_mode(shown: Reading, wiring: ChannelWiring) -> Reading:
    """A channel passes a draft, but not a box that would run its text, as a shell mode does."""
    if shown.state is State.DRAFT and wiring.other_mode and re.match(wiring.other_mode, shown.box or ""):
        return Reading(State.BLOCKED, "its input box is in another mode; press Esc there", shown.box)
    return shown


def _as_reported(report: Report, shown: Reading, runtime: AgentSpec) -> Reading:
    """The runtime's own word. The screen adds only what that leaves out: a draft, and what is drawn around the box."""
    state, reason = report.state, report.reason or f"{runtime.tool} says so"
    misses_dialogs = not (runtime.channel and runtime.channel.reports_dialogs)
    is_in_the_way = shown.state in (State.BLOCKED, State.LIMITED) and shown.stops_channels
    is_beside_an_idle_box = state is State.IDLE and shown.box is not None
    if is_in_the_way and (misses_dialogs or is_beside_an_idle_box):
        is_an_old_limit = shown.state is State.LIMITED and state is not State.IDLE  # its notice stays on the screen
        return Reading(state, reason, shown.box) if is_an_old_limit else shown
    has_draft = report.has_draft if shown.box is None else bool(shown.box.strip())  # padding looks like typed spaces
    if state is State.IDLE and has_draft:
        return Reading(State.DRAFT, "text in the input box", shown.box)
    return Reading(state, reason, shown.box)


def _owner(pane: Pane, front: processes.Process | None, server: str) -> tuple[processes.Process | None, str]:
    """The agent's process, if it runs, and its instance."""
    stamped_instance, stamped_pid = pane.option("instance"), pane.option("pid")
    stamped_process = processes.find(int(stamped_pid)) if front and stamped_pid.isdecimal() else None
    if stamped_process and not stamped_process.is_prompt:
        return stamped_process, stamped_instance
    newcomer = front if front and not front.is_prompt else None
    if stamped_instance and not newcomer:
        return None, stamped_instance  # it has ended, and nothing has taken its place
    pid = newcomer.pid if newcomer else None
    return newcomer, digest(f"{server} {pane.id} {pid}")[:12]  # derived, so that racing discoveries agree


def _read(pane: Pane, runtime: AgentSpec, terminal: processes.Terminal, stamped: bool) -> Reading:
    reading = read_screen(pane.screen, runtime.screen) if pane.screen else Reading(State.UNKNOWN, "not captured", None)
    if terminal.line_mode and reading.state in (State.IDLE, State.DRAFT):
        reading = Reading(State.UNKNOWN, "its box is on the screen, but nothing is reading keys", None)
    if reading.state in _NO_AGENT_SHOWN:
        age = time.time() - float(pane.option("launched") or 0)
        is_starting = stamped and not pane.option("ready") and age < STARTUP_SECONDS
        if is_starting:
            return Reading(State.STARTING, "it has not drawn its input box yet", None)
        if reading.state is State.EXITED:  # its process still runs
            return Reading(State.UNKNOWN, reading.reason, None)
    if pane.flag("pane_in_mode"):
        return Reading(State.BLOCKED, "its pane is in copy mode; press q there", reading.box, stops_channels=False)
    if pane.flag("pane_input_off"):
        reason = "its pane's input is off; turn it on with select-pane -e"
        return Reading(State.BLOCKED, reason, reading.box, stops_channels=False)
    return reading


def _turn_is_open(pane: Pane, shown: Reading) -> bool:
    """Whether its signals veto a screen that looks at rest. `dispatch.open_turns` keeps the option."""
    word, _, answered = pane.option("turn").partition(" ")
    if word == "open":
        may_be_at_rest = shown.state is State.UNKNOWN and shown.box is not None
        return may_be_at_rest or shown.state in (State.IDLE, State.DRAFT)
    # A runtime that reports only a turn's end is in one from our Enter until then.
    pasted, entered = pane.option("pasted").partition(".")[0], pane.option("entered").partition(".")[0]
    was_submitted = bool(pasted) and entered == pasted
    return word == "ended" and shown.state is State.IDLE and was_submitted and pasted != answered
