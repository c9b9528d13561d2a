"""Starting agents, ending them, and bringing them back."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mesh_core.api import dispatching, looking
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo
from mesh_core.base import bus
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.fleet import capacity, launch, relaunch
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.relaunch import Member
from mesh_core.work import restore

_START_SECONDS = 8  # long enough to report a crash; a slow start is better watched from inside


@dataclass(frozen=True)
class Opened:
    agent: AgentInfo
    reused: bool
    problem: str | None = None  # it waits for a person, and is the caller's once that is settled

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "Opened":
        return cls(AgentInfo.parse(document), document["reused"])

    def describe(self) -> dict[str, Any]:
        return self.agent.describe() | {"queued": 0, "reused": self.reused}


@dataclass(frozen=True)
class Started:
    restored: tuple[Member, ...]
    notices: tuple[str, ...]  # of what did not start


def open_agent(mesh: Mesh, tool: str, new: bool = False, flags: tuple[str, ...] = ()) -> Opened:
    """An idle agent of a runtime, or a new one. `flags` are for the runtime."""
    # A launched agent is known by its environment alone, so that naming another workspace changes nothing.
    if flags and (mesh.caller.origin.is_launched or not mesh.caller.is_operator):
        raise MeshError(
            "an agent may not pass launch flags, since they can switch approvals off or run any command; nothing was "
            f"opened. Drop them, or ask a person to run this, or to set runtimes.{tool}.flags in the config."
        )
    words = ["open", tool, *(["--new"] if new else []), *(["--", *flags] if flags else [])]
    return looking.here_or_relayed(mesh, lambda: _open(mesh, tool, new, flags), words, Opened.parse)


def _open(mesh: Mesh, tool: str, new: bool, flags: tuple[str, ...]) -> Opened:
    asked_at, fleet = time.time(), mesh.fleet
    runtime = fleet.runtime(tool)
    try:
        looking.look(mesh)  # from a sandbox, this is as far as we get
    except NoFleet:
        path = user_environment(fleet.workspace).get("PATH", "")
        launch.program(runtime, path, fleet.workspace.root)  # or no fleet is started
    request = capacity.Request(runtime, mesh.caller.mailbox, new, asked_at, flags)
    instance, reused = capacity.allocate(fleet, request, mesh.store.engaged)
    dispatching.start(mesh)
    problems = launch.wait_until_ready(fleet, [instance])
    if not (agent := discover(fleet).instance(instance)):
        raise MeshError(problems.get(instance, f"{tool} was closed as soon as it was ready."))
    return Opened(AgentInfo.of(agent), reused, problems.get(instance))


def close_agent(mesh: Mesh, address: str, force: bool = False) -> AgentInfo:
    agent = looking.find_agent(mesh, address)
    capacity.close(mesh.fleet, agent, force, mesh.store.engaged())
    bus.wake(mesh.workspace)
    return AgentInfo.of(agent)


def lost(mesh: Mesh) -> list[Member]:
    """The agents that a reboot or a killed server took."""
    return restore.lost(mesh.fleet)


def forget(mesh: Mesh, members: Sequence[Member]) -> None:
    relaunch.forget(mesh.workspace, [member.instance for member in members])


def start_fleet(mesh: Mesh, bring_back: Sequence[Member] = ()) -> Started:
    """Start what is missing of the fleet, its dispatcher and its default agents."""
    fleet = mesh.fleet
    restored = restore.restore(fleet, mesh.store, bring_back) if bring_back else restore.Restored()
    started, failures = capacity.top_up(fleet, fleet.default_tools)
    dispatching.start(mesh)
    unready = launch.wait_until_ready(fleet, started, _START_SECONDS)
    return Started(tuple(restored.members), (*restored.notices, *map(str, failures.values()), *unready.values()))
