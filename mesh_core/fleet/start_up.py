"""Waiting until agents that have been launched are ready."""

import time
from collections.abc import Callable, Collection

from mesh_core.base import polling
from mesh_core.base.tmux import command
from mesh_core.fleet import accepted_flags, added_flags
from mesh_core.fleet.agent import STARTUP_SECONDS, STAYS_IDLE_SECONDS, Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.panes import last_lines, set_options
from mesh_core.fleet.states import State

_SHOWN_LINES = 15
_SEARCHED_LINES = 500
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 0.4  # each look runs tmux, while the agents need the processor


def mark_ready(agent: Agent) -> list[str]:
    return set_options(agent.pane.id, {"ready": "1"}) + _close_on_exit(agent)


def _close_on_exit(agent: Agent) -> list[str]:
    if not agent.option("launched"):
        return []
    return [command("set-option", "-p", "-u", "-t", agent.pane.id, "remain-on-exit")]


def wait_until_ready(
    fleet: Fleet,
    instances: Collection[str],
    seconds: float = STARTUP_SECONDS,
    on_look: Callable[[View], None] | None = None,
    through_dialogs: bool = False,
    all_or_none: bool = False,
) -> dict[str, str]:
    """Wait for agents together. Returns, by instance, what went wrong with each that is not ready.

    A crashed agent's pane is closed once it has been read. One that is stuck is left for a person.
    With `all_or_none`, the first problem ends the wait, and the caller closes every pane.
    """
    waiting, problems = set(instances), dict[str, str]()
    if not waiting:
        return problems
    since: dict[str, tuple[State, float]] = {}  # by instance: its state, and when that was first seen
    view = None
    for waited in polling.watch(seconds, _LONGEST_PAUSE, _SHORTEST_PAUSE):
        view, now = discover(fleet, view), time.monotonic()
        if on_look:
            on_look(view)
        for instance in sorted(waiting):
            if not (agent := view.instance(instance)):
                problems[instance] = "the agent's pane was closed before it was ready."
                continue
            if instance not in since or since[instance][0] is not agent.state:
                since[instance] = agent.state, now
            is_steady = now - since[instance][1] >= STAYS_IDLE_SECONDS
            if _has_started(agent, is_steady):
                fleet.tmux.run(*mark_ready(agent))
                waiting.remove(instance)
            elif _cannot_start(agent, is_steady, through_dialogs) or waited >= seconds:
                problems[instance] = _give_up(fleet, agent, seconds, left=not all_or_none)
        waiting -= problems.keys()
        if not waiting or (all_or_none and problems):
            break
    return problems


def _has_started(agent: Agent, is_steady: bool) -> bool:
    stays_idle = is_steady and agent.state is State.IDLE
    return agent.alive and (stays_idle or agent.is_ready(time.time()))


def _cannot_start(agent: Agent, is_steady: bool, through_dialogs: bool) -> bool:
    if agent.pane.flag("pane_dead"):
        return True
    a_person_may_answer = through_dialogs and agent.state is State.BLOCKED
    is_stuck = Hold.of(agent.state).is_stalled and not a_person_may_answer
    return is_steady and (is_stuck or not agent.alive)


def _about_added_flags(fleet: Fleet, agent: Agent) -> str:
    """Empty unless it has refused one. A whole page of help may follow the refusal."""
    added = fleet.tmux.run(command("show-options", "-pqv", "-t", agent.pane.id, f"@mesh_{added_flags.OPTION}")).split()
    refused = accepted_flags.refused_in(last_lines(fleet.tmux, agent.pane.id, _SEARCHED_LINES), added)
    if not refused:
        return ""
    accepted_flags.forget_acceptance(refused)
    fix = added_flags.fix(agent.runtime, refused)
    return f"This release does not accept {', '.join(refused)}, which the mesh added. To go on, {fix}."


def _give_up(fleet: Fleet, agent: Agent, seconds: float, left: bool) -> str:
    screen = last_lines(fleet.tmux, agent.pane.id, _SHOWN_LINES)
    if not agent.alive:
        advice = "Run it by hand to see more."
        if agent.option("launched"):
            advice = _about_added_flags(fleet, agent) or advice
            fleet.tmux.run(command("kill-pane", "-t", agent.pane.id))
        return f"{agent.tool} exited while starting. {advice} Its last lines:\n{screen}"
    fleet.tmux.run(*_close_on_exit(agent))
    if not left:
        return f"it was still {agent.state} ({agent.reason}). Its screen:\n{screen}"
    late = "" if agent.state in (State.BLOCKED, State.LIMITED) else f" after {seconds:.0f} s"
    return (
        f"{agent.id} is {agent.state}{late} ({agent.reason}). It is left running: enter the fleet with ta, "
        f"and see to window {agent.window_number}. Its screen:\n{screen}"
    )
