"""Handing out agents: reuse an idle one, or open a window.

Discovering, judging, numbering and creating happen under one lock. Waiting for an agent does not.
"""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import command, only_if
from mesh_core.fleet import kinds, launch, name_rules, names, relaunch
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.kinds import Kind
from mesh_core.fleet.panes import Pane, set_options
from mesh_core.fleet.states import State

_LOCK_SECONDS = 60
_HANDED_SECONDS = 10  # for the caller to send its first message


@dataclass(frozen=True)
class Request:
    kind: Kind
    caller: str = "operator"  # an instance, if an agent asks
    new: bool = False
    asked_at: float = field(default_factory=time.time)
    flags: tuple[str, ...] = ()  # for the runtime, after the config's
    name: str = ""  # for a new agent
    folder: str = ""  # from the workspace's root


@contextlib.contextmanager
def allocating(fleet: Fleet) -> Iterator[tuple[View, dict[str, str]]]:
    """The critical section, with a fresh view of a running fleet and the environment for new agents."""
    from filelock import FileLock, Timeout  # here, since the dispatcher only judges who is free

    from mesh_core.fleet import session

    environment = user_environment(fleet.workspace)
    fleet.workspace.private.make()
    lock = FileLock(fleet.workspace.private.path("allocation.lock"), fallback_to_soft=False)
    try:
        lock.acquire(timeout=_LOCK_SECONDS, poll_interval=0.02)
    except Timeout:
        raise MeshError(
            f"another command has held {lock.lock_file} for {_LOCK_SECONDS} s. End it, and retry."
        ) from None
    try:
        yield session.ensure(fleet, environment), environment
    finally:
        lock.release()


def allocate(fleet: Fleet, request: Request, engaged: Callable[[], Collection[str]]) -> tuple[str, bool]:
    """An instance for the caller, and whether it was reused. `engaged` gives those with mail or a reply owed."""
    with allocating(fleet) as (view, environment):
        handed = f"{time.time()} {request.caller}"
        if agent := reusable(view, request, engaged(), time.time()):
            fleet.tmux.run(*set_options(agent.pane.id, {"handed": handed}))
            return agent.instance, True
        if request.name:
            name_rules.refuse_if_taken(fleet, request.name, view.records)
        refuse_if_stuck(view, request.kind)
        prepared = launch.prepare(fleet, request.kind, environment, request.flags, folder=request.folder)
        return create(fleet, view, prepared, environment, handed, request.name), False


def reusable(view: View, request: Request, engaged: Collection[str], now: float) -> Agent | None:
    if request.new or request.name:
        return None
    for agent in view.agents:
        is_idle = agent.kind == request.kind.name and agent.state is State.IDLE and not agent.was_stopped
        is_taken = agent.instance == request.caller or agent.instance in engaged or bool(agent.option("team"))
        if is_idle and not is_taken and _has_the_flags(agent, request) and not _was_just_handed(agent, request, now):
            return agent
    return None


def _has_the_flags(agent: Agent, request: Request) -> bool:
    if not agent.option("launched"):  # its flags are unknown, so it serves only those who ask for none
        return not request.flags and not request.folder
    return agent.option("flags") == launch.choices_digest(request.kind, request.flags, request.folder)


def _was_just_handed(agent: Agent, request: Request, now: float) -> bool:
    """To another request. A caller that asks twice at once wants two agents; one that asks later wants the same."""
    when, _, caller = agent.pane.option("handed").partition(" ")
    handed_at = float(when or 0)
    to_another_request = caller != request.caller or handed_at > request.asked_at
    return to_another_request and now - handed_at < _HANDED_SECONDS


def _is_starting(agent: Agent) -> bool:
    return bool(agent.option("launched")) and not agent.option("ready")


def shares_account(agent: Agent, kind: Kind) -> bool:
    return agent.tool == kind.runtime.tool and agent.option("account") == kind.account


def refuse_if_stuck(view: View, kind: Kind) -> None:
    """Another window would only meet the same usage limit or start-up dialog."""
    for agent in view.agents:
        at_dialog = agent.state is State.BLOCKED and _is_starting(agent)
        if shares_account(agent, kind) and (agent.state is State.LIMITED or at_dialog):
            raise MeshError(
                f"{agent.id} is {agent.state} ({agent.reason}), so no other {agent.tool} was opened. See to it "
                f"(ta, window {agent.window_number}), close it (agent-mesh close {agent.id}), or use another runtime."
            )


def refuse_if_full(fleet: Fleet, view: View, more: int = 1) -> None:
    if sum(agent.alive for agent in view.agents) + more > (limit := fleet.settings.limits.agents):
        raise MeshError(
            f"the fleet may hold {limit} agents. Close one with agent-mesh close ID, or raise limits.agents."
        )


def create(
    fleet: Fleet, view: View, prepared: launch.Launch, environment: dict[str, str], handed: str = "", name: str = ""
) -> str:
    from mesh_core.fleet import session

    refuse_if_full(fleet, view)
    ordinal = names.lowest_free(agent.ordinal for agent in view.agents)
    if prepared.kind.profile and not name:
        name = kinds.next_name(prepared.kind.name, (agent.id for agent in view.agents if agent.alive))
    pane, window = session.new_window(fleet, environment), names.window_name(prepared.kind.runtime, ordinal)
    launch.start(fleet, pane, prepared, ordinal, window, name=name, handed=handed)
    return prepared.instance


def top_up(fleet: Fleet, tools: Sequence[str]) -> tuple[list[str], dict[str, MeshError]]:
    """Start the fleet, and each of these runtimes and profiles that has no agent. Returns the new instances, and by
    name why one could not be started."""
    started, problems = [], {}
    with allocating(fleet) as (view, environment):
        for tool in tools:
            kind = fleet.kind(tool)
            if sum(serves(agent, kind.name) for agent in view.agents) >= tools.count(tool):
                continue
            try:
                started.append(create(fleet, view, launch.prepare(fleet, kind, environment), environment))
                view = discover(fleet)
            except MeshError as error:
                problems[tool] = error
    return started, problems


def serves(agent: Agent, kind: str) -> bool:
    """Whether an agent counts as one of a runtime's or a profile's, as for the default fleet."""
    return agent.kind == kind and agent.alive and agent.state is not State.FOREIGN and not agent.option("team")


def close(fleet: Fleet, agent: Agent, force: bool, engaged: Collection[str]) -> None:
    if not force and agent.alive:
        if agent.state not in (State.IDLE, State.LIMITED) and not _is_starting(agent):
            raise MeshError(f"{agent.id} is {agent.state} ({agent.reason}), so it was not closed. --force closes it.")
        if agent.instance in engaged:
            raise MeshError(f"{agent.id} has mail or owes a reply, so it was not closed. --force closes it.")
    elif not force and not agent.pane.flag("pane_dead"):
        raise MeshError(f"{agent.id} has quit, and its pane is someone's shell. --force closes it.")
    fleet.tmux.run(*map(_kill, (agent.pane, *_own_helpers(fleet, agent))))
    relaunch.forget(fleet.workspace, [agent.instance])


def _own_helpers(fleet: Fleet, agent: Agent) -> list[Pane]:
    """An agent ends them itself, unless it has crashed or hangs. In a shared window, they may be another's."""
    if not agent.runtime.screen.helper_command:
        return []
    view = discover(fleet)
    neighbours = (other for other in view.agents if other.pane.position[0] == agent.pane.position[0])
    if any(other.tool == agent.tool and other.instance != agent.instance for other in neighbours):
        return []
    return [pane for pane in view.panes if pane.id in view.helpers.get(agent.instance, ())]


def _kill(pane: Pane) -> str:
    same = {name: pane.formats[name] for name in ("pid", "pane_pid")}
    return only_if(pane.id, same, [command("kill-pane", "-t", pane.id)])
