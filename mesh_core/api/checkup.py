"""What `doctor` checks. It starts no fleet and no dispatcher, and a check that breaks is one more finding."""

import contextlib
import importlib.util
import os
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from mesh_core.api import (
    notification_checks,
    periodic_check,
    profile_checks,
    remote_checks,
    runtime_checks,
    shell_checks,
    system_checks,
)
from mesh_core.api.findings import Finding, Level
from mesh_core.api.handle import Mesh
from mesh_core.base import bus, git, installation, json_store, processes, programs, settings
from mesh_core.base.asking import ask
from mesh_core.base.errors import MeshError, NoFleet, NoTmux, suggest
from mesh_core.base.system import real_path
from mesh_core.base.tmux import Tmux
from mesh_core.base.workspace import BUS
from mesh_core.delivery.routes import route_to
from mesh_core.dispatch import lock
from mesh_core.fleet import addresses, configured_rows, joined, kinds, registry, relaunch, remotes, row_warnings, teams
from mesh_core.fleet import fleet as fleets
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.environment import commands_folder, user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import split_address
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.rules import ScreenRules
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work import schedules

_OLDEST_TMUX = (3, 2, "a")
_RECENT_SECONDS = 3600
_GET_TMUX = "install tmux 3.2a or later: apt install tmux, or brew install tmux"


@dataclass(frozen=True)
class Checkup:
    findings: tuple[Finding, ...]
    crontab: str | None  # a line that has the fleet checked, if its workspace and state folder can be used

    @property
    def is_healthy(self) -> bool:
        return all(finding.level is not Level.FAIL for finding in self.findings)


def examine(mesh: Mesh, with_trial: bool = False) -> Checkup:
    """`with_trial` also sends a notification."""
    root = _root(mesh)
    findings, path = [_tmux(root)], settings.config_path()
    try:
        chosen, runtimes = fleets.configure(mesh.catalog, config := fleets.read_config(root))
        findings.append(Finding("config", Level.OK, path if os.path.exists(path) else f"the defaults; no {path}"))
    except (MeshError, OSError) as error:
        findings.append(Finding("config", Level.FAIL, str(error), "correct it; the checks below use the defaults"))
        chosen, runtimes = fleets.configure(mesh.catalog, config := b"")
    default_fleet = mesh.catalog.default_fleet if chosen.default_fleet is None else chosen.default_fleet
    wanted = [chosen.profiles[name].runtime if name in chosen.profiles else name for name in default_fleet]
    findings += [*runtime_checks.examine(list(runtimes.values()), wanted, root), *_rows(mesh, chosen, runtimes), _mcp()]

    fleet = None
    with _reported(findings, "workspace", "run doctor in a project, as a user who may write the state folder"):
        loaded = fleets.load(mesh.workspace, mesh.catalog, mesh.socket, config)
        commands_folder(loaded)
        fleet = loaded
        findings += [Finding("workspace", Level.OK, fleet.workspace.root), *_installation(root), *_schedules(fleet)]
    if fleet:
        with _reported(findings, "profiles", "correct them in the config"):
            findings += _profiles(fleet)
        with _reported(findings, "socket", "see to that, or adopt another server with --socket"):
            findings += _fleet(fleet)
        with _reported(findings, "state", f"check the permissions of {fleet.workspace.private.path()}"):
            findings += _stored_state(fleet)
        with _reported(findings, "system", f"check the permissions of {fleet.workspace.private.path()}"):
            findings += system_checks.examine(fleet.workspace)
        with _reported(findings, "bus", "see to that; nothing is delivered until then"):
            findings.append(_bus(mesh))
        with _reported(findings, "reply", f"check the permissions of {fleet.workspace.private.path()}"):
            findings += [_reply_command(fleet), *shell_checks.examine(fleet)]
        with _reported(findings, "remotes", f"check the permissions of {fleet.workspace.private.path()}"):
            findings += remote_checks.examine(fleet)
        with _reported(findings, "notify", f"check the permissions of {fleet.workspace.private.path()}"):
            findings += notification_checks.send_trial(fleet) if with_trial else notification_checks.examine(fleet)
    return Checkup(tuple(findings), periodic_check.crontab_line(fleet, mesh) if fleet else None)


def _root(mesh: Mesh) -> str:
    """Empty if there is no workspace, which is a finding of its own."""
    try:
        return mesh.workspace.root
    except (MeshError, OSError):
        return ""


@contextlib.contextmanager
def _reported(findings: list[Finding], check: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (MeshError, OSError) as error:
        findings.append(Finding(check, Level.FAIL, str(error), fix))


def _tmux(root: str) -> Finding:
    try:
        program = Tmux("", root=root).program
    except NoTmux:
        why = programs.passed_over("tmux", os.environ.get("PATH", "")) or "it is not on PATH"
        return Finding("tmux", Level.FAIL, why, _GET_TMUX)
    worked, text = ask([program, "-V"], root)
    version = re.search(r"(\d+)\.(\d+)([a-z]?)", text)
    if not worked or (version and (int(version[1]), int(version[2]), version[3]) < _OLDEST_TMUX):
        return Finding("tmux", Level.FAIL, f"{program}: {text}", _GET_TMUX)
    return Finding("tmux", Level.OK, text)


def _rows(mesh: Mesh, chosen: settings.Settings, runtimes: dict[str, AgentSpec]) -> list[Finding]:
    """A row that has a one-shot form and no input box is for headless agents alone."""
    rows = (runtimes[tool] for tool in chosen.runtimes)
    in_panes = (row for row in rows if row.screen != ScreenRules() or not row.headless_flags)
    warnings = {row.tool: row_warnings.of(row) for row in in_panes}
    findings = [Finding(tool, Level.WARN, *warning) for tool, warning in warnings.items() if warning]
    for tool, (how, fix) in configured_rows.displaced(mesh.catalog.rows, chosen, runtimes).items():
        findings.append(Finding(tool, Level.NOTE, f"the built-in {tool} is left out, since {how}", fix))
    return findings


def _mcp() -> Finding:
    if importlib.util.find_spec("mcp"):
        return Finding("mcp", Level.OK, "the SDK is installed")
    return Finding("mcp", Level.NOTE, "the SDK is not installed; a read-only Codex needs it", installation.GET_MCP)


def _installation(root: str) -> list[Finding]:
    if not any(programs.passes_through(path, root) for path in (sys.executable, installation.PACKAGE)):
        return []
    detail = "agent-mesh is installed in this workspace, so a sandboxed agent can change code that runs outside"
    return [Finding("installation", Level.WARN, detail, "install it outside the project, as pipx does")]


def _profiles(fleet: Fleet) -> list[Finding]:
    """The config is for every project, so a profile that does not fit this one is no failure."""
    return [
        Finding("profiles", Level.WARN, f"{name}: {problem}", f"see to that, or correct profiles.{name} in the config")
        if problem
        else Finding("profiles", Level.OK, f"{name} can be opened here")
        for name, problem in profile_checks.problems(fleet).items()
    ]


def _schedules(fleet: Fleet) -> list[Finding]:
    """Otherwise a misspelt target shows only when it is first due."""
    workers = (worker.id for team in teams.running(fleet.workspace) for worker in team.workers)
    known, findings = [OPERATOR, *fleet.settings.headless, *workers, *joined.names(fleet.workspace)], []
    known += [record.id for record in registry.load(fleet.workspace) if record.present]
    for name, schedule in fleet.settings.schedules.items():
        if split_address(schedule.to):
            findings += _remote_receiver(fleet, name, schedule)
            continue
        is_named = addresses.pick(schedule.to, known) or kinds.profile_at(schedule.to, fleet.settings.profiles)
        if not is_named and not addresses.could_be_agent(schedule.to, fleet.runtimes):
            detail = f"no agent is called {schedule.to!r}.{suggest(schedule.to, known)}"
            findings.append(Finding("schedules", Level.WARN, detail, f"correct schedules.{name}.to in the config"))
    return findings


def _remote_receiver(fleet: Fleet, name: str, schedule: settings.Schedule) -> list[Finding]:
    """Only the remote knows its agents. A schedule of another project may name a remote that is for that one."""
    if schedule.workspace and real_path(os.path.expanduser(schedule.workspace)) != fleet.workspace.root:
        return []
    try:
        remotes.resolve(fleet, schedule.to)
    except MeshError as error:
        return [Finding("schedules", Level.WARN, str(error), f"correct schedules.{name}.to in the config")]
    return []


def _stored_state(fleet: Fleet) -> list[Finding]:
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


def _fleet(fleet: Fleet) -> list[Finding]:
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
    fixes = {
        State.UNKNOWN: "agent-mesh explain {}",
        State.BLOCKED: "enter the fleet with agent-mesh attach, and see to {} in window {}",
        State.FOREIGN: "start {} again inside this workspace",
        State.EXITED: "agent-mesh close --force {}",
    }
    for agent in (agent for agent in view.agents if agent.state in fixes):
        detail = f"{agent.id} is {agent.state}: {agent.reason}"
        findings.append(Finding("agents", Level.WARN, detail, fixes[agent.state].format(agent.id, agent.window_number)))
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


def _bus(mesh: Mesh) -> Finding:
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


def _reply_command(fleet: Fleet) -> Finding:
    """Try it as a launched agent's shell tool would: through the user's shell, whose start-up files may set PATH."""
    folder, environment = commands_folder(fleet), user_environment(fleet.workspace)
    path, shell = environment.get("PATH", os.defpath), environment.get("SHELL") or "/bin/sh"
    root = fleet.workspace.root
    worked, text = ask([os.path.join(folder, "mesh-reply"), "--help"], root, environment)
    if not worked:
        return Finding(
            "reply", Level.FAIL, f"{folder}/mesh-reply: {text}", "set XDG_STATE_HOME to where programs can run"
        )
    if not ask([shell, "-c", "mesh-reply --help"], root, environment | {"PATH": f"{folder}{os.pathsep}{path}"})[0]:
        fix = "have them add to $PATH rather than replace it, or set resets_path = true for each runtime"
        return Finding("reply", Level.FAIL, f"{shell}'s start-up files take mesh-reply off an agent's PATH", fix)
    if not programs.find_program("mesh-send", path):
        detail = "every agent can reply, but one that you start outside the fleet will not find mesh-send"
        return Finding("reply", Level.WARN, detail, "put the folder of agent-mesh on PATH, as pipx ensurepath does")
    return Finding("reply", Level.OK, "agents can find and run mesh-reply")
