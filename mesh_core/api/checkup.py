"""The order of `doctor`'s checks. It starts no fleet and no dispatcher, and a check that breaks is one more finding."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from mesh_core.api import (
    config_checks,
    fleet_checks,
    installation_checks,
    notification_checks,
    periodic_check,
    remote_checks,
    runtime_checks,
    shell_checks,
    system_checks,
)
from mesh_core.api.findings import Finding, Level
from mesh_core.api.handle import Mesh
from mesh_core.base import settings
from mesh_core.base.errors import MeshError
from mesh_core.fleet import fleet as fleets
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet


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
    findings, path = [installation_checks.tmux(root)], settings.config_path()
    try:
        chosen, runtimes = fleets.configure(mesh.catalog, config := fleets.read_config(root))
        findings.append(Finding("config", Level.OK, path if os.path.exists(path) else f"the defaults; no {path}"))
    except (MeshError, OSError) as error:
        findings.append(Finding("config", Level.FAIL, str(error), "correct it; the checks below use the defaults"))
        chosen, runtimes = fleets.configure(mesh.catalog, config := b"")
    default_fleet = mesh.catalog.default_fleet if chosen.default_fleet is None else chosen.default_fleet
    wanted = [chosen.profiles[name].runtime if name in chosen.profiles else name for name in default_fleet]
    findings += runtime_checks.examine(list(runtimes.values()), wanted, root)
    findings += [*config_checks.rows(mesh, chosen, runtimes), installation_checks.mcp()]

    fleet = None
    with _reported(findings, "workspace", "run doctor in a project, as a user who may write the state folder"):
        loaded = fleets.load(mesh.workspace, mesh.catalog, mesh.socket, config)
        commands_folder(loaded)  # raises unless the state folder can be written
        fleet = loaded
        usable = Finding("workspace", Level.OK, fleet.workspace.root)
        findings += [usable, *installation_checks.location(root), *config_checks.schedules(fleet)]
    if not fleet:
        return Checkup(tuple(findings), crontab=None)
    findings += _of_the_workspace(mesh, fleet, with_trial)
    return Checkup(tuple(findings), periodic_check.crontab_line(fleet, mesh))


def _of_the_workspace(mesh: Mesh, fleet: Fleet, with_trial: bool) -> list[Finding]:
    findings, check_permissions = list[Finding](), f"check the permissions of {fleet.workspace.private.path()}"
    with _reported(findings, "profiles", "correct them in the config"):
        findings += config_checks.profiles(fleet)
    with _reported(findings, "socket", "see to that, or adopt another server with --socket"):
        findings += fleet_checks.running_fleet(fleet)
    with _reported(findings, "state", check_permissions):
        findings += fleet_checks.stored_state(fleet)
    with _reported(findings, "system", check_permissions):
        findings += system_checks.examine(fleet.workspace)
    with _reported(findings, "bus", "see to that; nothing is delivered until then"):
        findings.append(fleet_checks.bus_file(mesh))
    with _reported(findings, "reply", check_permissions):
        findings += [installation_checks.reply_command(fleet), *shell_checks.examine(fleet)]
    with _reported(findings, "remotes", check_permissions):
        findings += remote_checks.examine(fleet)
    with _reported(findings, "notify", check_permissions):
        findings += notification_checks.send_trial(fleet) if with_trial else notification_checks.examine(fleet)
    return findings


def _root(mesh: Mesh) -> str:
    """Empty if there is no workspace, which is a finding of its own."""
    try:
        return mesh.workspace.root
    except (MeshError, OSError):
        return ""


@contextlib.contextmanager
def _reported(findings: list[Finding], check: str, fix: str) -> Iterator[None]:
    """An error in the block becomes a failed finding, with this fix."""
    try:
        yield
    except (MeshError, OSError) as error:
        findings.append(Finding(check, Level.FAIL, str(error), fix))
