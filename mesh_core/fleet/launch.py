"""Starting an agent in a pane, and waiting until it is ready."""

import os
import re
import shlex
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import command, find_program, set_pane_options
from mesh_core.fleet.agent import STARTUP_SECONDS, STAYS_IDLE_SECONDS, Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.panes import OPTIONS, last_lines
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.states import State

_SHOWN_LINES = 15


class NotInstalled(MeshError):
    pass


@dataclass(frozen=True)
class Launch:
    runtime: AgentSpec
    instance: str
    folder: str
    argv: tuple[str, ...]
    variables: tuple[str, ...]  # NAME=value


def program(runtime: AgentSpec, path: str) -> list[str]:
    """The runtime's command, with its program's full path."""
    name, *arguments = shlex.split(runtime.launch_command)
    name = os.path.expanduser(name)
    if (os.path.isabs(name) or "/" not in name) and (found := find_program(name, path)):
        return [found, *arguments]
    install = f"Install it ({runtime.install})" if runtime.install else "Install it"
    raise NotInstalled(
        f"{runtime.tool} is not installed: {name} is not on PATH. "
        f"{install}, or give its full path as runtimes.{runtime.tool}.launch_command in the config."
    )


def fill(templates: Sequence[str], values: dict[str, str]) -> tuple[str, ...]:
    """Replace each known `{placeholder}`. Other braces stay, and a value is never searched again."""
    return tuple(re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), each) for each in templates)


def placeholders(fleet: Fleet) -> dict[str, str]:
    return {"bin": commands_folder(fleet), "state": fleet.workspace.memory.path()}


def prepare(fleet: Fleet, runtime: AgentSpec, environment: dict[str, str]) -> Launch:
    """All that can go wrong before a pane is made."""
    instance, values, path = os.urandom(6).hex(), placeholders(fleet), environment.get("PATH", os.defpath)
    argv = (*program(runtime, path), *fill(runtime.mesh_flags, values), *runtime.flags)
    variables = (
        f"PATH={values['bin']}{os.pathsep}{path}",
        f"AGENT_MESH_WORKSPACE={fleet.workspace.root}",
        f"AGENT_MESH_INSTANCE={instance}",
        *fill(runtime.mesh_variables, values),
    )
    return Launch(runtime, instance, fleet.workspace.root, argv, variables)


def start(fleet: Fleet, pane: str, launch: Launch, ordinal: int, window: str = "", **options: str) -> None:
    """Replace a pane's placeholder with the agent, and stamp the pane, in one step.

    The shell replaces itself, so nothing is left to run a message once the agent ends. Until the agent
    is ready its pane outlives it, so that a crash can be read.
    """
    steps = (("cd", launch.folder), ("export", *launch.variables), ("exec", *launch.argv))
    stamps = dict.fromkeys(OPTIONS, "") | options
    stamps.update(instance=launch.instance, tool=launch.runtime.tool, ordinal=str(ordinal), launched=f"{time.time()}")
    fleet.tmux.run(
        command("set-option", "-p", "-t", pane, "remain-on-exit", "on"),
        command("respawn-pane", "-k", "-t", pane, "/bin/sh", "-c", " && ".join(map(shlex.join, steps))),
        *set_pane_options(pane, **stamps),
        command("set-option", "-p", "-F", "-t", pane, "@mesh_pid", "#{pane_pid}"),
        *([command("rename-window", "-t", pane, window)] if window else []),
        *([command("set-option", "-w", "-t", pane, "allow-rename", "off")] if window else []),
    )


def mark_ready(agent: Agent) -> list[str]:
    return set_pane_options(agent.pane.id, ready="1") + _close_on_exit(agent)


def _close_on_exit(agent: Agent) -> list[str]:
    return (
        [command("set-option", "-p", "-u", "-t", agent.pane.id, "remain-on-exit")] if agent.option("launched") else []
    )


def wait_until_ready(
    fleet: Fleet,
    instances: Collection[str],
    seconds: float = STARTUP_SECONDS,
    on_look: Callable[[View], None] | None = None,
    through_dialogs: bool = False,
) -> dict[str, str]:
    """Wait for agents together. Returns, by instance, what went wrong with each that is not ready.

    A crashed agent's pane is closed once it has been read. One that is stuck is left for a person.
    """
    deadline, pause = time.monotonic() + seconds, 0.05
    waiting, problems = set(instances), {}
    since: dict[str, tuple[State, float]] = {}
    view = None
    while waiting:
        view, now = discover(fleet, view), time.monotonic()
        if on_look:
            on_look(view)
        for token in sorted(waiting):
            agent = view.instance(token)
            if not agent:
                problems[token] = "the agent's pane was closed before it was ready."
            else:
                if token not in since or since[token][0] is not agent.state:
                    since[token] = agent.state, now
                steady = now - since[token][1] >= STAYS_IDLE_SECONDS
                stuck = agent.state in (State.LIMITED, State.FOREIGN) or (
                    agent.state is State.BLOCKED and not through_dialogs
                )
                if agent.alive and (agent.ready or (agent.state is State.IDLE and steady)):
                    fleet.tmux.run(*mark_ready(agent))
                elif agent.pane.flag("pane_dead") or (steady and (stuck or not agent.alive)) or now > deadline:
                    problems[token] = _give_up(fleet, agent, seconds)
                else:
                    continue
            waiting.remove(token)
        if waiting:
            time.sleep(pause)
            pause = min(pause * 1.3, 0.4)
    return problems


def _give_up(fleet: Fleet, agent: Agent, seconds: float) -> str:
    screen = last_lines(fleet.tmux, agent.pane.id, _SHOWN_LINES)
    if not agent.alive:
        if agent.option("launched"):
            fleet.tmux.run(command("kill-pane", "-t", agent.pane.id))
        return f"{agent.tool} exited while starting. Run it by hand to see more. Its last lines:\n{screen}"
    fleet.tmux.run(*_close_on_exit(agent))
    late = "" if agent.state in (State.BLOCKED, State.LIMITED) else f" after {seconds:.0f} s"
    return (
        f"{agent.id} is {agent.state}{late} ({agent.reason}). It is left running: enter the fleet with ta, "
        f"and see to window {agent.pane.formats['window_name']}. Its screen:\n{screen}"
    )
