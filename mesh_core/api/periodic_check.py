"""How to have the system check the fleet every ten minutes."""

import os
import plistlib
import shlex
from dataclasses import dataclass

from mesh_core.api.handle import Mesh
from mesh_core.base import programs, system
from mesh_core.base.tmux import socket_path
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet

_UNKNOWN_TO_CRON = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR")
_MINUTES = 10


@dataclass(frozen=True)
class LaunchdJob:
    path: str  # where to save it
    plist: str
    load: str  # the command that has launchd take it


def crontab_line(fleet: Fleet, mesh: Mesh) -> str | None:
    """None for a path with a newline, which no crontab can hold."""
    commands_folder(fleet)
    variables = [f"{name}={value}" for name, value in _variables().items()]
    words = [*(["/usr/bin/env", *variables] if variables else []), *_smoke(mesh)]
    command = shlex.join(words).replace("%", r"\%")  # cron ends the command at a bare one
    return None if "\n" in command else f"*/{_MINUTES} * * * * {command}"


def launchd_job(mesh: Mesh) -> LaunchdJob | None:
    """Unlike cron's, it runs in the desktop session, so it may start a fleet. None where there is no launchd."""
    if not system.HAS_LAUNCHD:
        return None
    label, log = f"agent-mesh.{mesh.workspace.key}", mesh.workspace.private.path("smoke.log")
    job = {
        "Label": label,
        "ProgramArguments": _smoke(mesh),
        "EnvironmentVariables": _variables(),
        "StartInterval": _MINUTES * 60,
        "LimitLoadToSessionType": "Aqua",
        "AbandonProcessGroup": True,  # what it starts outlives it
        "ProcessType": "Interactive",  # and is not throttled
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    try:
        plist = plistlib.dumps(job, sort_keys=False).decode()
    except ValueError:  # a path has a character that XML cannot hold
        return None
    path = os.path.expanduser(f"~/Library/LaunchAgents/{label}.plist")
    return LaunchdJob(path, plist, shlex.join(["launchctl", "bootstrap", f"gui/{os.getuid()}", path]))


def _variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _UNKNOWN_TO_CRON if os.environ.get(name)}


def _smoke(mesh: Mesh) -> list[str]:
    program = (mesh.workspace.private / programs.COMMANDS).path("mesh-smoke")
    words = [program, "--quiet", "--grace", str(_MINUTES * 60), "--workspace", mesh.workspace.root]
    socket = mesh.socket or os.environ.get("AGENT_MESH_SOCKET")
    return [*words, "--socket", socket_path(socket)] if socket else words
