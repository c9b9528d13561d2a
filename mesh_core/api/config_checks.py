"""What `doctor` checks of a config that can be read: its runtimes' rows, its profiles and its schedules."""

import os

from mesh_core.api.findings import Finding, Level
from mesh_core.api.handle import Mesh
from mesh_core.base import settings
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.system import real_path
from mesh_core.fleet import addresses, configured_rows, joined, kinds, launch, registry, remotes, row_warnings, teams
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import split_address
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.rules import ScreenRules
from mesh_core.mail.endpoint import OPERATOR


def rows(mesh: Mesh, chosen: settings.Settings, runtimes: dict[str, AgentSpec]) -> list[Finding]:
    """A row that has a one-shot form and no input box is for headless agents alone, so it lacks nothing."""
    configured = (runtimes[tool] for tool in chosen.runtimes)
    in_panes = (row for row in configured if row.screen != ScreenRules() or not row.headless_flags)
    warnings = {row.tool: row_warnings.of(row) for row in in_panes}
    findings = [Finding(tool, Level.WARN, *warning) for tool, warning in warnings.items() if warning]
    for tool, (how, fix) in configured_rows.displaced(mesh.catalog.rows, chosen, runtimes).items():
        findings.append(Finding(tool, Level.NOTE, f"the built-in {tool} is left out, since {how}", fix))
    return findings


def profiles(fleet: Fleet) -> list[Finding]:
    return [_profile(fleet, name) for name in fleet.settings.profiles]


def _profile(fleet: Fleet, name: str) -> Finding:
    """The config is for every project, so a profile that does not fit this one is no failure."""
    try:
        launch.check(fleet, fleet.kind(name), user_environment(fleet.workspace))
    except MeshError as error:
        fix = f"see to that, or correct profiles.{name} in the config"
        return Finding("profiles", Level.WARN, f"{name}: {error}", fix)
    return Finding("profiles", Level.OK, f"{name} can be opened here")


def schedules(fleet: Fleet) -> list[Finding]:
    """Without this, a misspelt receiver would show only when its schedule is first due."""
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
