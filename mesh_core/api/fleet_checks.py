"""What `doctor` checks of a workspace: its fleet, its dispatcher, its bus and its stored state."""

import os
import time

from mesh_core.api import (
    runtime_checks,
)
from mesh_core.api.findings import Finding, Level
from mesh_core.api.handle import Mesh
from mesh_core.base import bus, git, json_store, processes
from mesh_core.base.errors import NoFleet, NoTmux
from mesh_core.base.workspace import BUS
from mesh_core.delivery.routes import route_to
from mesh_core.dispatch import lock
from mesh_core.fleet import registry, relaunch, teams
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.states import State
from mesh_core.work import schedules

_RECENT_SECONDS = 3600
_FIXES = {
    State.UNKNOWN: "agent-mesh explain {id}",
    State.BLOCKED: "enter the fleet with agent-mesh attach, and see to {id} in window {window}",
    State.FOREIGN: "start {id} again inside this workspace",
    State.EXITED: "agent-mesh close --force {id}",
}


def running_fleet(fleet: Fleet) -> list[Finding]:
    try:
        view = discover(fleet)
    except NoTmux:
        return []  # already a finding
    except NoFleet:
        return [
            Finding(
                "socket", Level.NOTE, f"no fleet is running at {fleet.tmux.socket}", "start it with agent-mesh attach"
            ),
            Finding("dispatcher", Level.OK, "it starts with the fleet"),
        ]
    findings = [
        Finding("socket", Level.OK, f"{fleet.tmux.socket}, with {len(view.agents)} agent(s)"),
        _dispatcher(fleet),
    ]
    for agent in (agent for agent in view.agents if agent.state in _FIXES):
        detail = f"{agent.id} is {agent.state}: {agent.reason}"
        fix = _FIXES[agent.state].format(id=agent.id, window=agent.window_number)
        findings.append(Finding("agents", Level.WARN, detail, fix))
    for agent in (agent for agent in view.agents if agent.alive):
        route = route_to(agent, fleet.workspace)
        level = Level.NOTE if route.fix else Level.OK
        findings.append(Finding("delivery", level, f"{agent.id}: {route.via}; {route.reason}", route.fix))
    return findings + runtime_checks.hooks(view.agents)


def _dispatcher(fleet: Fleet) -> Finding:
    run = fleet.workspace.run
    if not bus.wake(fleet.workspace):
        return Finding("dispatcher", Level.WARN, "none is running, so queued mail waits", "mesh-status starts it")
    pid = run.read(lock.LOCK).strip()
    if pid.isdigit() and (process := processes.find(int(pid))) and process.stopped:
        return Finding("dispatcher", Level.FAIL, "it is stopped", f"kill -CONT {process.pid}")
    if lock.LOG in run.names() and time.time() - os.path.getmtime(run.path(lock.LOG)) < _RECENT_SECONDS:
        last = run.read(lock.LOG).decode(errors="replace").strip().rpartition("\n")[2]
        return Finding("dispatcher", Level.WARN, f"running; it logged: {last[:200]}", f"read {run.path(lock.LOG)}")
    return Finding("dispatcher", Level.OK, "running")


def bus_file(mesh: Mesh) -> Finding:
    workspace = mesh.workspace
    path = workspace.mesh.path(BUS)
    if doubt := git.refuse_tracked_bus(workspace):
        return Finding("bus", Level.WARN, f"{doubt}; mail goes on", "repair the repository; git status says more")
    nearest = next(filter(os.path.lexists, (path, workspace.mesh.path(), workspace.memory.path(), workspace.root)))
    if not os.access(nearest, os.W_OK):
        return Finding("bus", Level.FAIL, f"{nearest} cannot be written", "check its owner and permissions")
    if nearest != path:
        return Finding("bus", Level.OK, "no message has been sent yet")
    if count := mesh.store.count_skipped():
        [(line, why)] = mesh.store.skipped(most=1)
        detail = f"{count} line(s) cannot be used; the first is line {line}: {why}"
        return Finding("bus", Level.WARN, detail, f"they do no harm; if one in {path} was a message, send it again")
    return Finding("bus", Level.OK, f"{mesh.store.index.line} events, {len(mesh.store.queued())} queued")


def stored_state(fleet: Fleet) -> list[Finding]:
    """Other commands pass over a file that they cannot read, so this is where it shows."""
    workspace = fleet.workspace
    findings = [
        Finding("teams", Level.WARN, problem, f"see to that; only team {name} is held up")
        for name, problem in teams.unreadable(workspace).items()
    ]
    for file in (registry.file(workspace), relaunch.file(workspace), schedules.file(workspace)):
        try:
            file.read(strict=True)
        except json_store.NewerVersion as error:
            findings.append(Finding("state", Level.WARN, str(error), f"upgrade, or move {file.path} away"))
        except json_store.Damaged as error:
            findings.append(Finding("state", Level.WARN, str(error), "mend it, or leave it: it is read as empty"))
    return findings
