"""The environment that agents start in, and the mesh's commands on their PATH."""

import os
import pwd
import shlex
import subprocess

from mesh_core.base import fleet_file, programs
from mesh_core.base.background import Background
from mesh_core.base.files import encode
from mesh_core.base.installation import own_command
from mesh_core.base.programs import with_trusted_first
from mesh_core.base.tmux import environment_is_bare
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import profile_variables
from mesh_core.fleet.fleet import Fleet

# These say who the caller is. An agent that inherited them would pass for the caller.
_CALLER = (
    "TMUX",
    "TMUX_PANE",
    "AGENT_MESH_INSTANCE",
    "AGENT_MESH_CHANNEL",
    "AGENT_MESH_RUN",
    "AGENT_MESH_NAME",
    "AGENT_MESH_SIGNAL",
    "AGENT_MESH_PRIMER",
    "AGENT_MESH_RELAYED",
    "AGENT_MESH_WORKSPACE",
)
_LOGIN_SECONDS = 15

_login_shells: dict[str, Background[dict[str, str]]] = {}


def user_environment(workspace: Workspace) -> dict[str, str]:
    """The caller's own, or under cron what the user's login shell would give. That may take seconds."""
    if not environment_is_bare():
        return callers_environment(workspace)
    environment = _own_environment(workspace) | _login_shell(workspace).result()
    remembered_path = fleet_file.recall(workspace.private).path
    environment["PATH"] = os.pathsep.join(filter(None, (remembered_path, environment.get("PATH"))))
    return _for_an_agent(environment, workspace)


def is_ready(workspace: Workspace) -> bool:
    """Whether `user_environment` would return at once. If not, the dispatcher is woken when it would."""
    return not environment_is_bare() or _login_shell(workspace).has_ended


def callers_environment(workspace: Workspace) -> dict[str, str]:
    """With no login shell asked. A person's shell and PATH are remembered for cron."""
    environment = _own_environment(workspace)
    if not environment_is_bare() and "AGENT_MESH_INSTANCE" not in environment:
        fleet_file.remember(workspace, shell=environment.get("SHELL", ""), path=environment.get("PATH", ""))
    return _for_an_agent(environment, workspace)


def _own_environment(workspace: Workspace) -> dict[str, str]:
    environment = profile_variables.without_them(os.environ)
    if environment.get("SHELL"):
        environment["SHELL"] = _trusted_shell(environment["SHELL"], workspace)
    return environment


def _for_an_agent(environment: dict[str, str], workspace: Workspace) -> dict[str, str]:
    if "AGENT_MESH_INSTANCE" in environment or "AGENT_MESH_RUN" in environment:  # as from a sandbox, or by MCP
        environment = with_trusted_first(environment, workspace.root)
    locale = environment.get("LC_ALL") or environment.get("LC_CTYPE") or environment.get("LANG", "")
    if "utf" not in locale.lower():  # agents draw, and messages hold, more than ASCII
        environment.pop("LC_ALL", None)
        environment["LC_CTYPE"] = "C.UTF-8"
    return {name: value for name, value in environment.items() if name not in _CALLER}


def _trusted_shell(shell: str, workspace: Workspace) -> str:
    """A project's environment may bring a shell of its own, which tmux would run for every window."""
    found = programs.find_trusted(shell, os.environ.get("PATH", os.defpath), workspace.root)
    return found or _account_shell()


def _account_shell() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:  # a container's user may have no account
        return "/bin/sh"


def _login_shell(workspace: Workspace) -> Background[dict[str, str]]:
    """Each shell is asked once in a process's life."""
    shell = _trusted_shell(fleet_file.recall(workspace.private).shell, workspace)
    if shell not in _login_shells:
        _login_shells[shell] = Background(workspace, lambda: _login_environment(shell))
    return _login_shells[shell]


def _login_environment(shell: str) -> dict[str, str]:
    # Interactive too, since that is where most people set PATH. The mark parts us from what profiles print.
    mark = os.urandom(8).hex()
    try:
        printed = subprocess.run(
            [shell, "-l", "-i", "-c", f"printf {mark}; /usr/bin/env -0"],
            env={name: value for name, value in os.environ.items() if name != "LC_ALL"} | {"SHELL": shell},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            timeout=_LOGIN_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}  # the remembered PATH still finds the programs
    pairs = (entry.partition("=") for entry in os.fsdecode(printed).rpartition(mark)[2].split("\0"))
    return {name: value for name, equals, value in pairs if equals and name not in ("PWD", "OLDPWD", "SHLVL", "_")}


def commands_folder(fleet: Fleet) -> str:
    """A folder of the mesh's commands, tied to this workspace, that is safe to put on an agent's PATH.

    The installation's own folder is not: it would bring its `python` along.
    """
    folder = fleet.workspace.private / programs.COMMANDS
    for name, command in {"agent-mesh": "", **fleet.catalog.short_forms}.items():
        run = shlex.join(own_command(*command.split()))
        script = encode(f'#!/bin/sh\nAGENT_MESH_WORKSPACE={shlex.quote(fleet.workspace.root)} exec {run} "$@"\n')
        folder.write_if_different(name, script, 0o700)
    return folder.path()
