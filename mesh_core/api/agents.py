"""Starting agents, ending them, and bringing them back."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mesh_core.api import dispatching, installation_checks, looking
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo
from mesh_core.api.person import is_a_person
from mesh_core.base import bus, programs
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.fleet import (
    addresses,
    capacity,
    launch,
    moved_sessions,
    name_rules,
    relaunch,
    row_warnings,
    runtime_program,
    start_up,
    working_folder,
)
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.relaunch import Member
from mesh_core.work import restore

_START_SECONDS = 8  # long enough to report a crash; a slow start is better watched from inside
_STOP_SECONDS = 20


@dataclass(frozen=True)
class Opened:
    agent: AgentInfo
    reused: bool
    problem: str | None = None  # it waits for a person, and is the caller's once that is settled
    warning: str | None = None  # of its runtime's row, for the first of its agents

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "Opened":
        return cls(AgentInfo.parse(document), document["reused"], warning=document.get("warning"))

    def describe(self) -> dict[str, Any]:
        return self.agent.describe() | {"queued": 0, "reused": self.reused, "warning": self.warning}


@dataclass(frozen=True)
class Closed:
    agent: AgentInfo
    warning: str | None  # of work that may go on

    def describe(self) -> dict[str, Any]:
        return self.agent.describe() | {"closed": True, "warning": self.warning}


@dataclass(frozen=True)
class Started:
    restored: tuple[Member, ...]
    notices: tuple[str, ...]  # of what did not start


def open_agent(
    mesh: Mesh, tool: str, new: bool = False, flags: tuple[str, ...] = (), *, name: str = "", folder: str = ""
) -> Opened:
    """An idle agent of a runtime or a profile, or a new one. `flags` are for the runtime.

    One with a `name` is always new. A relative `folder` starts from the caller's own.
    """
    # A launched agent is known by its environment alone, so that naming another workspace changes nothing.
    if flags and (mesh.caller.origin.is_launched or not mesh.caller.is_operator):
        table = "profiles" if addresses.pick(tool, mesh.fleet.settings.profiles) else "runtimes"
        raise MeshError(
            "an agent may not pass launch flags, since they can switch approvals off or run any command; nothing was "
            f"opened. Drop them, or ask a person to run this, or to set {table}.{tool}.flags in the config."
        )
    if folder and not is_a_person(mesh):
        raise MeshError(
            "only a person may give --folder, since it moves the agent's sandbox; nothing was opened. "
            "Drop it, or ask a person to run this, or to add a profile with that folder to the config."
        )
    if name:
        name_rules.refuse_if_taken(mesh.fleet, name, [])  # who is running is looked at under the lock
    words = ["open", tool, *(["--new"] if new else []), *(["--name", name] if name else [])]
    words += [*(["--folder", folder] if folder else []), *(["--", *flags] if flags else [])]
    return looking.here_or_relayed(mesh, lambda: _open(mesh, tool, new, flags, name, folder), words, Opened.parse)


def _from_the_root(mesh: Mesh, folder: str) -> str:
    """A folder that the caller gives, as a path from the workspace's root."""
    real = working_folder.checked(mesh.workspace, os.path.abspath(os.path.expanduser(folder)))
    return os.path.join(os.curdir, os.path.relpath(real, mesh.workspace.root))  # its name may start with `~`


def _open(mesh: Mesh, tool: str, new: bool, flags: tuple[str, ...], name: str, folder: str) -> Opened:
    asked_at, fleet = time.time(), mesh.fleet
    kind, folder = fleet.kind(tool), folder and _from_the_root(mesh, folder)
    try:
        looking.look(mesh)  # from a sandbox, this is as far as we get
    except NoFleet:
        launch.check(fleet, kind, user_environment(fleet.workspace), flags, folder)  # or no fleet is started
    request = capacity.Request(kind, mesh.caller.mailbox, new, asked_at, flags, name, folder)
    instance, reused = capacity.allocate(fleet, request, mesh.store.engaged)
    dispatching.start(mesh)
    problems = start_up.wait_until_ready(fleet, [instance])
    view = discover(fleet)
    if not (agent := view.instance(instance)):
        raise MeshError(problems.get(instance, f"{tool} was closed as soon as it was ready."))
    of_its_runtime = [other for other in view.agents if other.alive and other.tool == agent.tool]
    is_first = not reused and len(of_its_runtime) == 1
    warning = row_warnings.at_launch(kind.runtime) if is_first else None
    return Opened(
        AgentInfo.of(agent), reused, problems.get(instance), warning or installation_checks.mcp_warning(agent.pid)
    )


def works_elsewhere(mesh: Mesh, opened: Opened) -> bool:
    """Whether a person in a subfolder has been given an agent at the workspace's root."""
    here, root = Path.cwd(), Path(mesh.workspace.root)
    return opened.agent.cwd == str(root) and root in here.parents and is_a_person(mesh)


def close_agent(mesh: Mesh, address: str, force: bool = False) -> Closed:
    agent = looking.find_agent(mesh, address)
    session = moved_sessions.session_of(agent.runtime, agent.pid)  # read now, since its record goes with the process
    capacity.close(mesh.fleet, agent, force, mesh.store.engaged())
    bus.wake(mesh.workspace)
    return Closed(AgentInfo.of(agent), _end_moved_session(mesh, agent, session))


def _end_moved_session(mesh: Mesh, agent: Agent, session: str | None) -> str | None:
    """Stop a session that the agent had moved to the background. Returns a warning of what may go on."""
    moves = agent.runtime.moves
    was_kept_in_its_pane = session == "" or (session is None and bool(agent.option("launched")))
    if not moves or was_kept_in_its_pane:
        return None
    see = f"See: {moves.list_command}"
    if session is None:
        return f"If {agent.id} had a session in the background, that goes on. {see}"
    if not _has_run(mesh, agent, launch.fill(moves.stop_flags, {"session": session})):
        return f"Its session {session} had moved to the background, could not be stopped, and goes on. {see}"
    return f"Its session {session} had moved to the background, and was stopped. Any others there go on. {see}"


def _has_run(mesh: Mesh, agent: Agent, flags: Sequence[str]) -> bool:
    environment, root = user_environment(mesh.workspace), mesh.workspace.root
    environment["PATH"] = programs.trusted_path(environment.get("PATH", ""), root)
    try:
        argv = [*runtime_program.command(agent.runtime, environment["PATH"], root), *flags]
        subprocess.run(
            argv, env=environment, cwd="/", input=b"", capture_output=True, check=True, timeout=_STOP_SECONDS
        )
    except (MeshError, OSError, subprocess.SubprocessError):
        return False
    return True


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
    unready = start_up.wait_until_ready(fleet, started, _START_SECONDS)
    running = discover(fleet).agents if started else ()
    rows = {agent.tool: agent.runtime for agent in running if agent.instance in started}
    warnings = filter(None, map(row_warnings.at_launch, rows.values()))
    notices = (*restored.notices, *map(str, failures.values()), *unready.values(), *warnings)
    return Started(tuple(restored.members), notices)
